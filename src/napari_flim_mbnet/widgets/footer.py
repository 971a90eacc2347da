"""The bottom of the panel: messages, and the job that is running.

It grows upwards, so that a long message moves no button.
"""

import time

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QProgressBar

from napari_flim_mbnet.widgets.controls.layout import one_line, row, text
from napari_flim_mbnet.widgets.controls.section import PanelSection
from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.widgets.session.wording import time_left
from napari_flim_mbnet.widgets.session.worker import Worker

_MESSAGE_STYLE = "padding: 3px; border: 1px solid {}; border-radius: 3px;"
_ERROR, _NEWS = "#e5484d", "#2f6fde"
_LEAST_MEASURED = 1.5  # seconds of progress, before the time left is estimated


class Footer(PanelSection):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        workspace = self.workspace
        self.message = text()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.activity = one_line()
        self.activity.setElideMode(Qt.TextElideMode.ElideMiddle)
        self._bar = QProgressBar(textVisible=False)
        self.stop_button = self.button(
            "Stop and keep", workspace.long_job.stop_and_keep, "Use what it has learned so far."
        )
        self.cancel_button = self.button("Cancel", workspace.cancel, "Drop the running job.")
        self._job_row = row(self._bar, self.stop_button, self.cancel_button)
        self._delay = QTimer(self, singleShot=True, interval=300)
        self._delay.timeout.connect(self._show_job)
        self._first_report: tuple[float, float, Worker] | None = None  # its time, share and worker

        workspace.message_changed.connect(self.refresh)
        for worker in workspace.workers:
            worker.busy_changed.connect(self._show_busy)
            worker.progressed.connect(self._progressed)
        self.add(self.message, self._job_row, self.activity, stretch=False)

    def refresh(self) -> None:
        workspace = self.workspace
        about_image = self.canvas.measured_image.warnings if self.canvas.image else ()
        words = " ".join([workspace.message, workspace.autosave.warning, *about_image]).strip()
        if words != self.message.text():
            is_error = workspace.is_error or workspace.autosave.warning
            self.message.setText(words)
            self.message.setStyleSheet(_MESSAGE_STYLE.format(_ERROR if is_error else _NEWS))
        self.message.setVisible(bool(words))
        self._show_busy()

    def _running(self) -> Worker | None:
        return next((worker for worker in self.workspace.workers if worker.busy), None)

    def _show_busy(self) -> None:
        """A job shows only once it has taken a while, so that quick ones do not flicker."""
        if self._running():
            if self._job_row.isHidden() and not self._delay.isActive():
                self._delay.start()
            return
        self._delay.stop()
        self._first_report = None
        self._job_row.hide()
        autosave = self.workspace.autosave
        is_saved = autosave.has_begun and autosave.path
        self.activity.setText(f"Saved automatically in {autosave.path}" if is_saved else "")

    def _show_job(self) -> None:
        self._bar.reset()
        self.stop_button.hide()
        self._job_row.show()
        self.activity.setText("Working")

    def _progressed(self, done: int, total: int, message: str) -> None:
        worker = self._running()
        if worker is None or self.sender() is not worker:
            return
        self._job_row.show()
        self._bar.setRange(0, max(total, 1))
        self._bar.setValue(done)
        self.stop_button.setVisible(worker.is_training)
        seconds = self._seconds_left(worker, done / max(total, 1))
        left = "" if seconds is None else f": {time_left(seconds)}"
        self.activity.setText(f"{message or 'Working'}{left}")

    def _seconds_left(self, worker: Worker, share: float) -> float | None:
        """From the pace since the job first advanced, which leaves out its preparation."""
        now, first = time.monotonic(), self._first_report
        if first is None or first[2] is not worker or share < first[1] or not first[1]:
            self._first_report = now, share, worker
            return None
        elapsed, advance = now - first[0], share - first[1]
        return (1 - share) * elapsed / advance if advance and elapsed > _LEAST_MEASURED else None
