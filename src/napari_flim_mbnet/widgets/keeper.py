"""Save the project after every change, in the background."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from qtpy.QtCore import QObject, QStandardPaths, Signal

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.io.projects import PROJECT_SUFFIX, save_project
from napari_flim_mbnet.workflows.work import Work


def data_folder() -> Path:
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(data, "napari-flim-mbnet")


def last_project() -> Path:
    pointer = data_folder() / "last-project"
    if not pointer.is_file():
        raise InputError("No project has been saved yet. Open a folder of images.")
    return Path(pointer.read_text("utf-8"))


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_ino) if path.is_file() else None


class Keeper(QObject):
    """Keeps one project's file. Python waits for a save that is under way before it ends."""

    saved = Signal(str)
    """With a sentence, if the user should know of something."""

    def __init__(self, parent: QObject, path: Path | None = None) -> None:
        """The file at `path`, if there is one, was just opened, or may be replaced."""
        super().__init__(parent)
        self.path, self._stamp = path, _stamp(path) if path else None
        self._thread = ThreadPoolExecutor(1, "flim-mbnet-save")
        self._pending: Future | None = None
        self._pointed: Path | None = None

    def save(self, work: Work) -> Future:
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

    def _write(self, work: Work) -> None:
        note = ""
        try:
            if self.path and _stamp(self.path) not in (None, self._stamp):
                note = f"{self.path.name} was changed from elsewhere."
                self.path = self.path.with_stem(f"{self.path.stem} {datetime.now():%H%M%S}")
            try:
                self._write_to(self.path or self._own_path(), work)
            except InputError as error:
                note = str(error)
                self._write_to(self._own_path(), work)
            note = note and f"{note} Your work is now kept in {self.path}."
        except Exception as error:
            note = f"Your work is not saved: {error}"
        with suppress(RuntimeError):  # the window was closed meanwhile
            self.saved.emit(note)

    def _own_path(self) -> Path:
        return data_folder() / "projects" / f"{datetime.now():%Y-%m-%d %H%M%S%f}{PROJECT_SUFFIX}"

    def _write_to(self, path: Path, work: Work) -> None:
        if path == self.path and self._stamp and not path.parent.is_dir():
            raise InputError(f"The folder {path.parent} has gone.")
        save_project(work.record(path), path)
        self.path, self._stamp = path, _stamp(path)
        if self._pointed != path:
            with suppress(InputError), replacing(data_folder() / "last-project") as file:
                file.write(str(path.resolve()).encode())
            self._pointed = path
