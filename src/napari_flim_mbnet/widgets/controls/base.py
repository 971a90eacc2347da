"""The base of the panel's parts, and the small things that they are made of."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.widgets.session import Session

PRIMARY = "QPushButton:enabled { background: #2f6fde; color: white; font-weight: bold; }"
_PRESSED = "QPushButton:checked { background: #2f6fde; color: white; }"


class PanelSection(QWidget):
    """A column of controls on a session. Actions take paths, and buttons ask for those paths."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.tools: dict[str, QPushButton] = {}
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(5)
        session.changed.connect(self._refresh)

    def add(self, *widgets: QWidget, stretch: bool = True) -> None:
        for widget in widgets:
            self._column.addWidget(widget)
        if stretch:
            self._column.addStretch()
        self._refresh()

    def _refresh(self) -> None:
        for tool, button in self.tools.items():
            button.setChecked(tool == self.session.tool)
        self.refresh()

    def refresh(self) -> None:
        """Show the session's state."""

    def slot(self, action: Callable[[], Any]) -> Callable[..., None]:
        """What a signal calls: the action's errors become sentences."""
        return lambda *_: self.session.attempt(action)

    def button(
        self, text: str, action: Callable[[], Any], tooltip: str, style: str = ""
    ) -> QPushButton:
        # Keys stay with the image.
        button = QPushButton(
            text, toolTip=tooltip, styleSheet=style, focusPolicy=Qt.FocusPolicy.TabFocus
        )
        button.clicked.connect(self.slot(action))
        return button

    def toggle(self, text: str, action: Callable[[], Any], tooltip: str) -> QPushButton:
        button = self.button(text, action, tooltip, _PRESSED)
        button.setCheckable(True)
        return button

    def tool(self, text: str, tool: str, tooltip: str) -> QPushButton:
        """A button that gives the mouse to a tool, and takes it back."""

        def take_up() -> None:
            self.session.shown()
            self.session.take_up("" if self.session.tool == tool else tool)

        self.tools[tool] = self.toggle(text, take_up, tooltip)
        return self.tools[tool]

    def menu(
        self, text: str, entries: Callable[[], dict[str, Callable[[], Any]]], tooltip: str
    ) -> QPushButton:
        """A button with a menu, which is filled whenever it opens."""
        button = self.button(
            f"{text} ▾", lambda: None, tooltip, "QPushButton::menu-indicator { width: 0; }"
        )
        menu = QMenu(button)

        def fill() -> None:
            menu.clear()
            for title, action in entries().items():
                menu.addAction(title.replace("&", "&&")).triggered.connect(self.slot(action))

        menu.aboutToShow.connect(self.slot(fill))
        button.setMenu(menu)
        return button

    def chooser(
        self, action: Callable[[], Any], tooltip: str, items: Sequence[str] = ()
    ) -> QComboBox:
        box = QComboBox(toolTip=tooltip)
        box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        box.addItems(items)
        box.activated.connect(lambda _: self.setFocus())  # keys go on to the image
        box.activated.connect(self.slot(action))
        return box

    def _home(self) -> str:
        source = self.session.work.source
        return str(source if source and source.is_dir() else source.parent if source else "")

    def ask_to_open(self, title: str, kinds: str, action: Callable[[str], Any]) -> None:
        if path := QFileDialog.getOpenFileName(
            self, title, self._home(), f"{kinds};;All files (*)"
        )[0]:
            action(path)

    def ask_for_folder(self, title: str, action: Callable[[str], Any]) -> None:
        if path := QFileDialog.getExistingDirectory(self, title, self._home()):
            action(path)

    def ask_to_save(self, title: str, name: str, suffix: str, action: Callable[[str], Any]) -> None:
        # Not among the images, where a label TIFF would be counted as one.
        source = self.session.work.source or next(iter(self.session.work.files()), None)
        home = (source if source.is_dir() else source.parent).parent if source else Path.home()
        dialog = QFileDialog(self, title, str(home), f"*{suffix}", defaultSuffix=suffix[1:])
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.selectFile(name.replace("/", " ") + suffix)
        if dialog.exec():
            path = dialog.selectedFiles()[0]
            if (
                not path.lower().endswith((suffix, f"{suffix}f"))
                and Path(path := path + suffix).exists()
            ):
                raise InputError(f"{path} exists. Choose it by its full name to replace it.")
            action(path)


def text(words: str = "", style: str = "") -> QLabel:
    """Words that wrap, and stay text whatever they hold."""
    label = QLabel(words, wordWrap=True, textFormat=Qt.TextFormat.PlainText, styleSheet=style)
    label.setMinimumWidth(1)
    return label


def heading(words: str) -> QLabel:
    return text(words, "font-weight: bold; padding-top: 6px;")


def row(*widgets: QWidget | str) -> QWidget:
    """Side by side. Words label what follows them."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        words = isinstance(widget, str)
        layout.addWidget(QLabel(widget) if words else widget, stretch=not words)
    return holder


def folded(title: str, *widgets: QWidget) -> QCollapsible:
    box = QCollapsible(title)
    box.layout().setContentsMargins(0, 0, 0, 0)
    box.content().layout().setContentsMargins(4, 0, 0, 0)
    for widget in widgets:
        box.addWidget(widget)
    return box


def set_items(box: QComboBox, items: Sequence[str], current: str) -> None:
    if list(items) != [box.itemText(index) for index in range(box.count())]:
        box.clear()
        box.addItems(items)
    box.setCurrentIndex(items.index(current) if current in items else -1)
