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
from napari_flim_mbnet.core.progress import Progress

Step = Callable[[], Any]
"""What a job wants done on the main thread."""
_QUIET = 0.3  # seconds between reports; each redraws the window, which takes time from the job


def sentence(error: Exception) -> str:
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
        self._ticket: object | None = None
        self._thread = ThreadPoolExecutor(1, "flim-mbnet")
        self._delivered.connect(self._take)
        QCoreApplication.instance().aboutToQuit.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return self._ticket is not None

    def start(self, job: Callable[[Progress], Any], done: Callable[[Any], Any]) -> None:
        """Call `job` in the background, then `done` with its result on the main thread."""

        def finish(result: Any) -> None:
            self.cancel()  # first, since `done` may start the next job
            done(result)

        def steps(progress: Progress) -> Iterator[Step]:
            yield partial(finish, job(progress))

        self.stream(steps)

    def stream(self, job: Callable[[Progress], Iterator[Step]]) -> None:
        """Run a generator in the background, and each step that it yields on the main thread."""
        ticket = self._ticket = object()
        reported = time.monotonic()
        self.busy_changed.emit()

        def progress(done: int, total: int, message: str) -> None:
            nonlocal reported
            if self._ticket is not ticket:
                raise CancelledError
            if time.monotonic() > reported + _QUIET:
                reported = time.monotonic()
                self.progressed.emit(done, total, message)

        def work() -> None:
            try:
                progress(0, 0, "")
                for step in job(progress):
                    self._delivered.emit(ticket, step)
            except CancelledError:
                pass
            except Exception as error:
                self._delivered.emit(ticket, partial(self.failed.emit, error))
            with suppress(RuntimeError):  # the window was closed meanwhile
                self._delivered.emit(ticket, self.cancel)

        self._thread.submit(work)

    def cancel(self) -> None:
        self._ticket = None
        self.busy_changed.emit()

    def _take(self, ticket: object, step: Step) -> None:
        if ticket is self._ticket:
            try:
                step()
            except Exception as error:
                self.cancel()
                self.failed.emit(error)
