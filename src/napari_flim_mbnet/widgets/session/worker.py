"""Run one job at a time off the main thread."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from qtpy.QtCore import QCoreApplication, QObject, Signal

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress, StopTraining

Callback = Callable[[], Any]
"""What a job wants done on the main thread."""
_REPORT_INTERVAL = 0.3  # seconds; each report redraws the window, which takes time from the job


def error_message(error: Exception) -> str:
    """What went wrong, for the panel."""
    if isinstance(error, InputError):
        return str(error)
    logging.getLogger(__name__).error("An action failed", exc_info=error)
    return f"That failed unexpectedly ({error!r}). Please report it."


class Worker(QObject):
    """A new job replaces the one before, which stops at its next report and delivers no more."""

    progressed = Signal(int, int, str)
    failed = Signal(object)
    busy_changed = Signal()
    _delivered = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._job_id: object | None = None
        self._thread = ThreadPoolExecutor(1, "flim-mbnet")
        self.is_training = False
        """Whether the job has weights that `stop_and_keep` would keep."""
        self._stop_wanted = False
        self._delivered.connect(self._call)
        QCoreApplication.instance().aboutToQuit.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return self._job_id is not None

    def start(self, job: Callable[[Progress], Any], done: Callable[[Any], Any]) -> None:
        """Call `job` in the background, then `done` with its result on the main thread."""

        def finish(result: Any) -> None:
            self.cancel()  # first, since `done` may start the next job
            done(result)

        def callbacks(progress: Progress) -> Iterator[Callback]:
            yield partial(finish, job(progress))

        self.stream(callbacks)

    def stream(self, job: Callable[[Progress], Iterator[Callback]]) -> None:
        """Run a generator in the background, and the callbacks that it yields on the main one."""
        job_id = self._job_id = object()
        self.is_training = self._stop_wanted = False
        last_report = time.monotonic()
        self.busy_changed.emit()

        def progress(done: int, total: int, message: str) -> None:
            nonlocal last_report
            if self._job_id is not job_id:
                raise CancelledError
            if time.monotonic() > last_report + _REPORT_INTERVAL:
                last_report = time.monotonic()
                self.progressed.emit(done, total, message)

        def work() -> None:
            try:
                progress(0, 0, "")
                for callback in job(progress):
                    self._delivered.emit(job_id, callback)
            except CancelledError:
                pass
            except Exception as error:
                self._delivered.emit(job_id, partial(self.failed.emit, error))
            with suppress(RuntimeError):  # the window was closed meanwhile
                self._delivered.emit(job_id, self.cancel)

        self._thread.submit(work)

    def stoppable(self, progress: Progress) -> Progress:
        """The progress to give to a training, so that `stop_and_keep` can end it early."""

        def report(done: int, total: int, message: str) -> None:
            progress(done, total, message)
            self.is_training = self.is_training or (done > 0 and message.startswith("Training"))
            if self._stop_wanted:
                raise StopTraining

        return report

    def stop_and_keep(self) -> None:
        self._stop_wanted = self.is_training

    def cancel(self) -> None:
        self._job_id, self.is_training = None, False
        self.busy_changed.emit()

    def _call(self, job_id: object, callback: Callback) -> None:
        if job_id is self._job_id:
            try:
                callback()
            except Exception as error:
                self.cancel()
                self.failed.emit(error)
