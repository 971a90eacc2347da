"""The base of the panel's sections: their buttons, menus and dialogs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QInputDialog,
    QMenu,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.widgets.session.session import Session

Action = Callable[[], Any]
Entries = dict[str, Action]
"""Those of a menu, by title."""
PRIMARY = "QPushButton:enabled { background: #2f6fde; color: white; font-weight: bold; }"
_PRESSED = "QPushButton:checked { background: #2f6fde; color: white; }"


class PanelSection(QWidget):
    """A column of controls. It changes the project, and shows it again after every change."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.workspace, self.canvas = session.workspace, session.canvas
        self.browser, self.live_count = session.browser, session.live_count
        self.tools: dict[str, QPushButton] = {}
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(5)

    @property
    def project(self) -> Project:
        return self.workspace.project

    def add(self, *widgets: QWidget, stretch: bool = True) -> None:
        """Lay out the controls. From then on the section follows the project."""
        for widget in widgets:
            self._column.addWidget(widget)
        if stretch:
            self._column.addStretch()
        self.workspace.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        for tool, button in self.tools.items():
            button.setChecked(tool == self.canvas.tool)
        self.refresh()

    def refresh(self) -> None:
        """Show the state of the project and of the image."""

    def slot(self, action: Action) -> Callable[..., None]:
        """What a signal calls: the action's errors become sentences."""
        return lambda *_: self.workspace.attempt(action)

    def _command(self, action: Action) -> Callable[..., None]:
        """As `slot`, for a new wish of the user. The message about the last one goes."""

        def carry_out() -> None:
            self.workspace.say("")
            action()

        return self.slot(carry_out)

    def button(self, text: str, action: Action, tooltip: str, style: str = "") -> QPushButton:
        button = QPushButton(text, toolTip=tooltip, styleSheet=style)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # keys stay with the image
        button.clicked.connect(self._command(action))
        return button

    def toggle(self, text: str, action: Action, tooltip: str) -> QPushButton:
        button = self.button(text, action, tooltip, _PRESSED)
        button.setCheckable(True)
        return button

    def tool(self, text: str, tool: str, tooltip: str) -> QPushButton:
        """A button that gives the mouse to a tool, and takes it back."""

        def switch() -> None:
            self.canvas.shown_image()
            self.canvas.choose_tool("" if self.canvas.tool == tool else tool)

        self.tools[tool] = self.toggle(text, switch, tooltip)
        return self.tools[tool]

    def menu(self, text: str, entries: Callable[[], Entries], tooltip: str) -> QPushButton:
        """A button with a menu, which is filled whenever it opens."""
        no_arrow = "QPushButton::menu-indicator { width: 0; }"
        button = self.button(f"{text} ▾", lambda: None, tooltip, no_arrow)
        menu = QMenu(button)

        def fill() -> None:
            menu.clear()
            for title, action in entries().items():
                menu.addAction(title.replace("&", "&&")).triggered.connect(self._command(action))

        menu.aboutToShow.connect(self.slot(fill))
        button.setMenu(menu)
        return button

    def chooser(self, action: Action, tooltip: str, items: Sequence[str] = ()) -> QComboBox:
        box = QComboBox(toolTip=tooltip)
        box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        box.addItems(items)
        box.activated.connect(lambda _: self.setFocus())  # keys go on to the image
        box.activated.connect(self.slot(action))
        return box

    def number(
        self, action: Callable[[float], Any], tooltip: str, if_zero: str, **properties: Any
    ) -> QDoubleSpinBox:
        """A field for a number, which says `if_zero` in the place of 0. See `show_number`."""
        box = QDoubleSpinBox(
            toolTip=tooltip, specialValueText=if_zero, keyboardTracking=False, **properties
        )
        box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        box.valueChanged.connect(self.slot(lambda: action(box.value())))
        return box

    # Dialogs. Each calls its action with the answer, unless the user cancels.

    def _image_folder(self) -> Path | None:
        source = self.project.source or next(iter(self.project.files()), None)
        return source if source is None or source.is_dir() else source.parent

    def ask_to_open(self, title: str, kinds: str, action: Callable[[str], Any]) -> None:
        start = str(self._image_folder() or "")
        if path := QFileDialog.getOpenFileName(self, title, start, f"{kinds};;All files (*)")[0]:
            action(path)

    def ask_for_folder(self, title: str, action: Callable[[str], Any]) -> None:
        if path := QFileDialog.getExistingDirectory(self, title, str(self._image_folder() or "")):
            action(path)

    def ask_to_save(self, title: str, name: str, suffix: str, action: Callable[[str], Any]) -> None:
        images = self._image_folder()
        start = images.parent if images else Path.home()  # results do not belong among the images
        dialog = QFileDialog(self, title, str(start), f"*{suffix}", defaultSuffix=suffix[1:])
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.selectFile(name.replace("/", " ") + suffix)
        if not dialog.exec():
            return
        path = dialog.selectedFiles()[0]
        if not path.lower().endswith((suffix, f"{suffix}f")):  # .tiff is as good as .tif
            path += suffix
            if Path(path).exists():  # the dialog has not asked about this file
                raise InputError(f"{path} exists. Choose it by its full name to replace it.")
        action(path)

    def ask_for_name(self, title: str, old: str, action: Callable[[str], Any]) -> None:
        name, accepted = QInputDialog.getText(self, title, "New name:", text=old)
        if accepted:
            action(name)


def show_number(box: QDoubleSpinBox, value: float | None) -> None:
    """Set a `number` without calling its action. What the user is typing stays."""
    if round(value or 0, box.decimals()) != box.value():
        box.blockSignals(True)
        box.setValue(value or 0)
        box.blockSignals(False)
