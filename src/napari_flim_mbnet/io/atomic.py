"""Replace a file whole, or not at all."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from napari_flim_mbnet.core.errors import InputError

_WAITS = (0.05, 0.1, 0.2, 0.4, 0.8)  # seconds; an antivirus lets go of a file within them


class WriteError(InputError):
    """A place that cannot be written to. The fault is not in what was to be written."""


class FileInUseError(WriteError):
    """Another program holds a file open. On Windows, it cannot be moved or replaced meanwhile."""


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder, in one step. A file that is at `target` is replaced."""
    target.parent.mkdir(parents=True, exist_ok=True)
    for wait in (*_WAITS, 0):
        try:
            source.replace(target)
            return
        except PermissionError as error:
            refusal = error
            time.sleep(wait)
    raise FileInUseError(
        f"{target if target.exists() else source} is open in another program, or may not be "
        "changed. Close it, and try again."
    ) from refusal


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn what the system raises into a sentence about `path`."""
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"{path} cannot be written: {error.strerror or error}. "
            "Choose another place, or free some space."
        ) from error


def _hidden(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{secrets.token_hex(6)}.partial")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a hidden file beside `path` that takes its place once it is safely written."""
    with writing(path):
        partial = _hidden(path)
        file = partial.open("x+b")
        try:
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            move(partial, path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`. The folder that is made there takes its place."""
    with writing(path):
        partial, earlier = _hidden(path), _hidden(path)
        try:
            yield partial
            if path.is_dir():
                move(path, earlier)
            move(partial, path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        shutil.rmtree(earlier, ignore_errors=True)
