"""The one panel: five steps from an image to a table. Each menu entry opens it at another."""

from functools import partial

from napari import Viewer
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QFontMetrics, QHideEvent
from qtpy.QtWidgets import QProgressBar, QScrollArea, QSizePolicy, QStackedWidget, QWidget

from napari_flim_mbnet.widgets.controls.base import PanelSection, row, text
from napari_flim_mbnet.widgets.header import Header
from napari_flim_mbnet.widgets.session import session_of
from napari_flim_mbnet.widgets.steps.correct import CorrectStep
from napari_flim_mbnet.widgets.steps.find import FindStep
from napari_flim_mbnet.widgets.steps.measure import MeasureStep
from napari_flim_mbnet.widgets.steps.run import RunStep
from napari_flim_mbnet.widgets.steps.verify import VerifyStep

_STATUS = "padding: 3px; border: 1px solid {}; border-radius: 3px; font-weight: {};"


class Panel(PanelSection):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(session := session_of(napari_viewer))
        self.header = Header(session)
        self.status = text()
        self.status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.hint = text(style="font-style: italic;")
        self.hint.setAlignment(Qt.AlignmentFlag.AlignTop)
        # The buttons must not move under the pointer when the words change.
        line = self.status.fontMetrics().lineSpacing()
        self.status.setMinimumHeight(2 * line + 12)
        self.hint.setMinimumHeight(2 * line + 4)

        self.find, self.correct = FindStep(session), CorrectStep(session)
        self.measure, self.verify, self.run = (
            MeasureStep(session),
            VerifyStep(session),
            RunStep(session),
        )
        self.steps = {
            "Find": self.find,
            "Correct": self.correct,
            "Measure": self.measure,
            "Verify": self.verify,
            "Run": self.run,
        }
        self._pages, self.tabs = QStackedWidget(), {}
        for number, (title, step) in enumerate(self.steps.items(), 1):
            self.tabs[title] = self.toggle(
                f"{number} {title}", partial(self.go_to, title), step.__doc__ or ""
            )
            self.tabs[title].setStyleSheet(
                f"{self.tabs[title].styleSheet()} QPushButton {{ padding: 5px 2px; }}"
            )
            page = QScrollArea(widgetResizable=True, frameShape=QScrollArea.Shape.NoFrame)
            page.setWidget(step)
            self._pages.addWidget(page)

        self._bar = QProgressBar(textVisible=False)
        self._delay = QTimer(self, singleShot=True, interval=300)
        self._delay.timeout.connect(self._show_job)
        self._doing = text(style="font-size: 11px;")
        self._doing.setWordWrap(False)
        self._doing.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.cancel_button = self.button("Cancel", session.cancel, "Stop the job that is running.")
        self.cancel_button.setFixedWidth(70)
        self._bar.setFixedWidth(80)
        footer: QWidget = row(self._doing, self._bar, self.cancel_button)
        footer.setFixedHeight(self.cancel_button.sizeHint().height() + 4)
        self.add(
            self.header,
            self.status,
            row(*self.tabs.values()),
            self.hint,
            self._pages,
            footer,
            stretch=False,
        )
        self._column.setContentsMargins(4, 2, 4, 2)
        self._column.setStretchFactor(self._pages, 1)
        self.setMinimumWidth(360)
        # Or napari would fill the dock's spare height with a gap.
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

        session.put_down()
        session.began.connect(self._begin)
        session.said.connect(self._show_message)
        for worker in session.workers:
            worker.busy_changed.connect(self._show_busy)
        session.live.progressed.connect(self._show_live_progress)
        session.long.progressed.connect(self._show_progress)
        self._show_message()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # a tool that no panel shows must not go on working
            self.session.put_down()

    def _begin(self) -> None:
        self._pages.setCurrentIndex(0)

    @property
    def step(self) -> str:
        return list(self.steps)[self._pages.currentIndex()]

    def go_to(self, title: str) -> None:
        if title != self.step:
            self._pages.setCurrentIndex(list(self.steps).index(title))
            if self.session.stage.layer("chosen") is not None:
                self.session.stage.remove("chosen")
                self.session.viewer.fit_to_view()
            self.session.take_up("")
        self.refresh()

    def refresh(self) -> None:
        work = self.session.work
        for title, button in self.tabs.items():
            button.setChecked(title == self.step)
        if work.missing and not self.session.canvas:
            self.hint.setText("Choose Open > Find moved images.")
        elif not work.sheets:
            self.hint.setText(
                "Press Open and choose a folder of images, or drop an image on napari."
            )
        else:
            self.hint.setText(self.steps[self.step].hint())

    def _show_message(self) -> None:
        session = self.session
        warning = session.keeper.warning
        self.status.setText(f"{session.message} {warning}".strip())
        looks = ("#e5484d", "normal") if session.alarm or warning else ("transparent", "bold")
        self.status.setStyleSheet(_STATUS.format(*looks))
        self._show_busy()

    def _show_busy(self) -> None:
        """A job shows only once it has taken a while, so that quick ones do not flicker."""
        if any(worker.busy for worker in self.session.workers):
            if not self._delay.isActive():
                self._delay.start()
            return
        self._delay.stop()
        self._bar.hide()
        self._bar.reset()
        self.cancel_button.hide()
        kept = self.session.keeper.path if self.session.keeper.begun else None
        self._show_doing(f"Saved automatically in {kept}" if kept else "")

    def _show_job(self) -> None:
        if not self.cancel_button.isVisibleTo(self):
            self._bar.show()
            self.cancel_button.show()
            self._show_doing("Working")

    def _show_live_progress(self, done: int, total: int, message: str) -> None:
        if not self.session.long.busy:
            self._show_progress(done, total, message)

    def _show_progress(self, done: int, total: int, message: str) -> None:
        if self.cancel_button.isVisibleTo(self):
            self._bar.setRange(0, max(total, 1))
            self._bar.setValue(done)
            self._show_doing(message or "Working")

    def _show_doing(self, words: str) -> None:
        width = self.width() - 16 - 160 * self.cancel_button.isVisibleTo(self)
        metrics = QFontMetrics(self._doing.font())
        self._doing.setText(metrics.elidedText(words, Qt.TextElideMode.ElideMiddle, width))


class MbnetPanel(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.find.show_way(self.find.mbnet)


class ReviewPanel(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.go_to("Correct")
        self.correct.show_way(self.correct.review)


class MeasurePanel(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.go_to("Measure")
