"""Every file below a folder or in a glob, apart from those of folders that are passed over."""

import glob
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from napari_flim_mbnet.io.formats import IMAGE_SUFFIXES, is_zarr
from napari_flim_mbnet.io.results import PRODUCTS, PROGRAM, ResultFolder

HIDDEN, RESULTS = "hidden or system file", "result of an earlier run"
_SYSTEM = ("__macosx", "@eadir", "$recycle.bin", "system volume information", "thumbs.db")
_RESULT_FOLDERS = {*PRODUCTS, "earlier", "edited", "previews", "overlays", "saliency", "children"}


@dataclass
class Listing:
    files: list[Path] = field(default_factory=list)
    """A Zarr folder counts as a file."""
    passed_over: dict[Path, str] = field(default_factory=dict)
    """Files and whole folders, each with the reason."""
    unreadable: dict[Path, str] = field(default_factory=dict)
    """The folders that could not be listed, each with the cause."""


def is_hidden(path: Path) -> bool:
    """Whether a system or a program keeps it for itself."""
    return path.name.startswith((".", "~$")) or path.name.lower() in _SYSTEM


def is_run(folder: Path) -> bool:
    """An instrument may write a `run.json` too, and its images must not be passed over."""
    with suppress(OSError), ResultFolder(folder).record.open("rb") as file:
        return PROGRAM.encode() in file.read(64)
    return False


def list_folder(root: Path) -> Listing:
    listing, waiting, seen = Listing(), [root], {root.resolve()}
    while waiting:
        folder = waiting.pop(0)  # so that a link never takes the place of a folder nearer the top
        try:
            entries = {path: _is_folder(path) for path in sorted(folder.iterdir())}
        except OSError as error:
            listing.unreadable[folder] = error.strerror or str(error)
            continue
        holds_run = is_run(folder)
        holds_images = any(path.name.lower().endswith(IMAGE_SUFFIXES) for path in entries)
        if holds_run and not holds_images and folder != root:
            listing.passed_over[folder] = RESULTS
            continue
        for path, is_folder in entries.items():
            if is_hidden(path):
                listing.passed_over[path] = HIDDEN
            elif not is_folder:
                listing.files.append(path)
            elif holds_run and path.name in _RESULT_FOLDERS:
                listing.passed_over[path] = RESULTS
            elif path.name.lower().endswith(".oif.files"):
                listing.passed_over[path] = "part of an Olympus file"
            elif path.resolve() in seen:
                listing.passed_over[path] = "second way to a folder"
            else:
                seen.add(path.resolve())
                waiting.append(path)
    listing.files.sort()
    return listing


def _is_folder(path: Path) -> bool:
    path.lstat()  # it fails in a folder that may be listed but not entered
    return os.path.isdir(path) and not is_zarr(path)  # noqa: PTH112 (a link may lead nowhere)


def list_glob(pattern: Path) -> Listing:
    # Brackets in the name of a folder that exists are no pattern.
    root = next((parent for parent in pattern.parents if parent.is_dir()), Path())
    found = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    listing = Listing()
    for name in sorted(set(map(Path, found))):
        path, above = root / name, [root / parent for parent in name.parents[:-1]]
        if any(map(is_zarr, above)):
            continue
        # A run whose folder lies among its images could otherwise never be resumed.
        runs = [
            folder for folder in above if folder.name in _RESULT_FOLDERS and is_run(folder.parent)
        ]
        if runs and "**" in pattern.parts:
            listing.passed_over[runs[-1]] = RESULTS
        elif any(map(is_hidden, (path, *above))):
            listing.passed_over[path] = HIDDEN
        elif not _is_folder(path):
            listing.files.append(path)
    # A glob finds nothing in a folder that it may not enter, and says nothing.
    for depth in range(1, len(parts := pattern.relative_to(root).parts)):
        for name_found in glob.glob(str(Path(*parts[:depth])), root_dir=root, recursive=True):  # noqa: PTH207
            folder = root / name_found
            if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK):  # noqa: PTH112
                listing.unreadable[folder] = "Permission denied"
    return listing
