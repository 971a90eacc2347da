"""The results of earlier runs, which are kept in `earlier/1/`, `earlier/2/` and so on.

Each such folder has a `run.json` of its own. It is removed only by a run that has replaced all
that is in it, from the same input files.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import count
from pathlib import Path

from napari_flim_mbnet.io.results import (
    NOTES,
    Record,
    ResultEntry,
    ResultFolder,
    file_checksum,
    is_browser_file,
)

EARLIER, EDITED = "earlier", "edited"
"""Folders in a run's folder: for results as a run left them, and for those that someone changed."""


def unused_place(folder: Path, name: str = "") -> Path:
    """The first of `folder/1/name`, `folder/2/name` and so on that does not exist."""
    places = (folder / str(number) / name for number in count(1))
    return next(place for place in places if not place.exists())


def replaced_folders(
    out: Path, entries: Sequence[ResultEntry], files: Collection[str]
) -> Iterator[Path]:
    """The folders of earlier results that a finished run with these `files` has replaced."""
    inputs = {entry.input_id for entry in entries}
    for path in sorted((out / EARLIER).glob("*/run.json")):
        try:
            record = Record.model_validate_json(path.read_bytes())
        except (OSError, ValueError):
            continue  # it is no folder of ours
        same_inputs = all(entry.input_id in inputs for entry in record.images)
        if same_inputs and _holds_only(ResultFolder(path.parent), record, {*files, *NOTES}):
            yield path.parent


def _holds_only(folder: ResultFolder, record: Record, names: Collection[str]) -> bool:
    """Whether all that is in a folder has one of these names, and is as its run left it."""
    written = record.written()
    present = {name for name in written if (folder.path / name).exists()}
    # The first release did not record an image's input, so nothing is known to replace its labels.
    if any(name not in names or ("/" in name and not written[name]) for name in present):
        return False
    for path in folder.path.rglob("*"):
        name = path.relative_to(folder.path)
        ours = any(part.as_posix() in present for part in (name, *name.parents))
        if not (ours or path.is_dir() or path == folder.record or is_browser_file(path)):
            return False
    return all(written[name] in (None, file_checksum(folder.path / name)) for name in present)
