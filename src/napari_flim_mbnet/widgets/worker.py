"""Run one job at a time off the main thread."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from qtpy.QtCore import QObject, Signal

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.progress import Progress

# One thread serves all panels: each job uses every core already.
_THREAD = ThreadPoolExecutor(1, "flim-mbnet")


class Worker(QObject):
    """A new job replaces the one before, whose result is dropped."""

    progressed = Signal(int, int, str)
    failed = Signal(str)
    busy_changed = Signal(bool)
    _ended = Signal(object, object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._ticket: object | None = None
        self._ended.connect(self._finish)

    @property
    def busy(self) -> bool:
        return self._ticket is not None

    def start(self, job: Callable[[Progress], Any], done: Callable[[Any], None]) -> None:
        """Call `job` in the background, then `done` with its result on the main thread."""
        ticket = self._ticket = object()
        self.busy_changed.emit(True)

        def progress(step: int, total: int, message: str) -> None:
            if self._ticket is not ticket:
                raise CancelledError
            self.progressed.emit(step, total, message)

        def work() -> None:
            outcome: tuple[Callable[[Any], None], Any]
            try:
                progress(0, 0, "Working")
                outcome = done, job(progress)
            except CancelledError:
                return
            except Exception as error:
                outcome = self.report, error
            with suppress(RuntimeError):  # the panel was closed meanwhile
                self._ended.emit(ticket, *outcome)

        _THREAD.submit(work)

    def cancel(self) -> None:
        self._ticket = None
        self.busy_changed.emit(False)

    def report(self, error: Exception) -> None:
        """Say what went wrong in a sentence."""
        if isinstance(error, InputError):
            self.failed.emit(str(error))
        else:
            logging.getLogger(__name__).error("A job failed", exc_info=error)
            self.failed.emit(f"That failed unexpectedly ({error!r}). Please report it.")

    def _finish(self, ticket: object, done: Callable[[Any], None], result: Any) -> None:
        if ticket is self._ticket:
            self.cancel()
            try:
                done(result)
            except Exception as error:
                self.report(error)
