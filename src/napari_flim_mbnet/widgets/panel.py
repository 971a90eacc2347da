"""The one panel: five steps from an image to a table. Each menu entry opens it at another."""

from functools import partial

from napari import Viewer
from qtpy.QtCore import Qt
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QPushButton, QScrollArea, QSizePolicy, QStackedWidget

from napari_flim_mbnet.widgets.controls.layout import row, text
from napari_flim_mbnet.widgets.controls.section import PanelSection
from napari_flim_mbnet.widgets.footer import Footer
from napari_flim_mbnet.widgets.header import Header
from napari_flim_mbnet.widgets.session.session import session_of
from napari_flim_mbnet.widgets.steps.base import Page
from napari_flim_mbnet.widgets.steps.correct import CorrectStep
from napari_flim_mbnet.widgets.steps.find import FindStep
from napari_flim_mbnet.widgets.steps.measure import MeasureStep
from napari_flim_mbnet.widgets.steps.run import RunStep
from napari_flim_mbnet.widgets.steps.verify import VerifyStep


class Panel(PanelSection):
    """It opens at Find, where a click on the image marks an object."""

    def __init__(self, napari_viewer: Viewer) -> None:
        session = session_of(napari_viewer)
        super().__init__(session)
        self.header, self.footer = Header(session), Footer(session)
        self.hint = text(style="font-style: italic;")
        self.hint.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.hint.setFixedHeight(3 * self.hint.fontMetrics().lineSpacing())

        self.find, self.correct = FindStep(session), CorrectStep(session)
        self.measure, self.verify = MeasureStep(session), VerifyStep(session)
        self.run = RunStep(session)
        self.steps: dict[str, Page] = {
            "Find": self.find,
            "Correct": self.correct,
            "Measure": self.measure,
            "Verify": self.verify,
            "Run": self.run,
        }
        self._pages = QStackedWidget()
        self.tabs: dict[str, QPushButton] = {}
        for number, (title, step) in enumerate(self.steps.items(), 1):
            tab = self.toggle(f"{number} {title}", partial(self.go_to, title), step.__doc__ or "")
            tab.setStyleSheet(f"{tab.styleSheet()} QPushButton {{ padding: 5px 2px; }}")
            self.tabs[title] = tab
            scrolled = QScrollArea(widgetResizable=True, frameShape=QScrollArea.Shape.NoFrame)
            scrolled.setWidget(step)
            self._pages.addWidget(scrolled)

        tabs = row(*self.tabs.values())
        self.add(self.header, tabs, self.hint, self._pages, self.footer, stretch=False)
        self._column.setContentsMargins(4, 2, 4, 2)
        self._column.setStretchFactor(self._pages, 1)
        self.setMinimumWidth(360)
        # Or napari would fill the dock's spare height with a gap.
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

        self.workspace.project_opened.connect(self._start_over)
        self.canvas.image_shown.connect(self._offer_marking)
        self.canvas.release_mouse()
        self.workspace.soon.emit(self._offer_marking)

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # a tool that no panel shows must not go on working
            self.canvas.release_mouse()

    def _start_over(self) -> None:
        self._pages.setCurrentIndex(0)
        self.canvas.marks_background = False
        self.canvas.release_mouse()

    def _offer_marking(self) -> None:
        """The mouse marks without a button being pressed, unless a loaded model is in use."""
        project, mark = self.project, self.find.mark
        is_marking_page = self.step == "Find" and self.find.page is mark and not self.isHidden()
        setup = project.setup
        learns_from_clicks = project.marked() or setup.starting_model or not setup.models
        is_free = self.canvas.image and not (self.canvas.tool or mark.own_markers.candidates)
        in_2d = self.workspace.viewer.dims.ndisplay == 2
        if is_marking_page and learns_from_clicks and is_free and in_2d:
            self.canvas.choose_tool("clicks")

    @property
    def step(self) -> str:
        return list(self.steps)[self._pages.currentIndex()]

    def go_to(self, title: str) -> None:
        if title != self.step:
            self._pages.setCurrentIndex(list(self.steps).index(title))
            if self.canvas.overlays.layer("chosen") is not None:
                self.canvas.overlays.remove("chosen")
                self.canvas.fit_to_view()
            self.canvas.choose_tool("")
            if title in ("Measure", "Run"):  # children are measured as a part of their objects
                self.find.target.switch_to("objects")
        self.refresh()

    def refresh(self) -> None:
        for title, tab in self.tabs.items():
            tab.setChecked(title == self.step)
        if self.project.missing and not self.canvas.image:
            self.hint.setText("Choose Open > Find moved images.")
        elif not self.project.images:
            self.hint.setText("Press Open and choose a folder, or drop an image on napari.")
        else:
            self.hint.setText(self.steps[self.step].hint())


class MbnetPanel(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.find.show_page(self.find.mbnet)


class ReviewPanel(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.go_to("Correct")
        self.correct.show_page(self.correct.review)


class MeasurePanel(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.go_to("Measure")
