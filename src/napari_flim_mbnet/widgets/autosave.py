"""Save the project after every change, in the background."""

import hashlib
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from qtpy.QtCore import QObject, Signal

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.projects import PROJECT_SUFFIX, save_project
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.widgets import recent


def _stamp(path: Path) -> bytes | None:
    """By content, since programs that synchronise folders change a file's times."""
    return hashlib.sha256(path.read_bytes()).digest() if path.is_file() else None


class Autosave(QObject):
    """Keeps one project's file. Python waits for a save that is under way before it ends."""

    saved = Signal()

    def __init__(self, parent: QObject, path: Path | None = None) -> None:
        """The file at `path`, if there is one, was just opened, or may be replaced."""
        super().__init__(parent)
        self.path, self._stamp = path, _stamp(path) if path else None
        self.warning = ""
        """Why the work is not where the user expects it. It stands until the next "Save as"."""
        self._thread = ThreadPoolExecutor(1, "flim-mbnet-save")
        self._pending: Future | None = None

    def save(self, work: Project) -> Future:
        """Save the work as it is now. Older saves that have not begun are dropped."""
        if self._pending:
            self._pending.cancel()
        self._pending = self._thread.submit(self._write, work.snapshot())
        return self._pending

    @property
    def begun(self) -> bool:
        return bool(self._stamp or self._pending)

    def wait(self) -> None:
        self._thread.submit(lambda: None).result()

    def _write(self, work: Project) -> None:
        if self.warning.startswith("Not saved"):
            self.warning = ""
        try:
            if self.path and _stamp(self.path) not in (None, self._stamp):
                self.warning = f"{self.path.name} was changed from elsewhere, so yours is a copy."
                self.path = self.path.with_stem(f"{self.path.stem} {datetime.now():%y%m%d-%H%M%S}")
            try:
                self._write_to(self.path or self._own_path(), work)
            except InputError:
                self.warning = f"{self.path} cannot be written, so your work is kept elsewhere."
                self._write_to(self._own_path(), work)
        except Exception as error:
            self.warning = f"Not saved: {error}"
        with suppress(RuntimeError):  # the window was closed meanwhile
            self.saved.emit()

    def _own_path(self) -> Path:
        name = f"{datetime.now():%Y-%m-%d %H%M%S.%f}{PROJECT_SUFFIX}"
        return recent.data_folder() / "projects" / name

    def _write_to(self, path: Path, work: Project) -> None:
        if path == self.path and self._stamp and not path.parent.is_dir():
            raise InputError(f"The folder {path.parent} has gone.")
        save_project(work.record(path), path)
        self.path, self._stamp = path, _stamp(path)
        recent.remember(path, work)
