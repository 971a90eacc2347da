"""Turn whatever a reader raises into a sentence about the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_flim_mbnet.core.errors import InputError


@contextmanager
def reading(
    path: Path, what: str, fix: str = "Check the file, or save it again.", folder: bool = False
) -> Iterator[None]:
    """Guard the reading of `path`, which should be `what`, such as "an image".

    `folder` says that the format is a folder.
    """
    if not (path.is_file() or (folder and path.is_dir())):
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Give the path of {what}.")
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each decoder has exceptions of its own
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(f"{path} cannot be read as {what} ({cause}). {fix}") from error
