"""Save a project after every change, in the background."""

import hashlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.atomic import FileInUseError
from napari_flim_mbnet.project.file_format import PROJECT_SUFFIX
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.project.saving import recent
from napari_flim_mbnet.project.storage import save_project


def _checksum(path: Path) -> bytes | None:
    """Programs that synchronise folders change a file's times, so only its content is compared."""
    return hashlib.sha256(path.read_bytes()).digest() if path.is_file() else None


class Autosave:
    """Keeps one project's file. Python waits for a save that is under way before it ends."""

    def __init__(self, path: Path | None, on_saved: Callable[[], None]) -> None:
        """The file at `path`, if there is one, was just opened or may be replaced.

        `on_saved` is called in the saving thread, also after a failure.
        """
        self.path, self._on_saved = path, on_saved
        self._checksum = _checksum(path) if path else None
        self.warning = ""
        """Why the work is not where the user expects it. It stands until the next "Save as"."""
        self._thread = ThreadPoolExecutor(1, "flim-mbnet-save")
        self._pending: Future | None = None

    @property
    def has_begun(self) -> bool:
        """Whether the file exists, or is being written."""
        return bool(self._checksum or self._pending)

    def save(self, project: Project) -> Future:
        """Save the project as it is now. Older saves that have not begun are dropped."""
        if self._pending:
            self._pending.cancel()
        self._pending = self._thread.submit(self._write, project.snapshot())
        return self._pending

    def wait(self) -> None:
        self._thread.submit(lambda: None).result()

    def _write(self, project: Project) -> None:
        if self.warning.startswith("Not saved"):
            self.warning = ""
        try:
            if self.path and _checksum(self.path) not in (None, self._checksum):
                self.warning = f"{self.path.name} was changed from elsewhere, so yours is a copy."
                self.path = self.path.with_stem(f"{self.path.stem} {datetime.now():%y%m%d-%H%M%S}")
            try:
                self._write_to(self.path or self._path_in_data_folder(), project)
            except FileInUseError:  # the next change tries the same place again
                raise
            except InputError:
                self.warning = f"{self.path} cannot be written, so your work is kept elsewhere."
                self._write_to(self._path_in_data_folder(), project)
        except Exception as error:
            self.warning = f"Not saved: {error}"
        self._on_saved()

    def _path_in_data_folder(self) -> Path:
        name = f"{datetime.now():%Y-%m-%d %H%M%S.%f}{PROJECT_SUFFIX}"
        return recent.data_folder() / "projects" / name

    def _write_to(self, path: Path, project: Project) -> None:
        if path == self.path and self._checksum and not path.parent.is_dir():
            raise InputError(f"The folder {path.parent} has gone.")
        save_project(project, path)
        self.path, self._checksum = path, _checksum(path)
        recent.remember(path, project)
