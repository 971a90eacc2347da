"""Replace a file whole, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from napari_flim_mbnet.core.errors import InputError


class WriteError(InputError):
    """A place that cannot be written to. The fault is not in what was to be written."""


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
            partial.replace(path)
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
                path.rename(earlier)
            partial.rename(path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        shutil.rmtree(earlier, ignore_errors=True)
