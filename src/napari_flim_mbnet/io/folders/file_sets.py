"""Sorting files with one channel, plane or time point each into the images that they make up."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.folders.instruments import USER, ParsedName, namings_for, parse_name
from napari_flim_mbnet.io.folders.names import absolute, folded, in_natural_order
from napari_flim_mbnet.io.readers.joined import Part

_EXPORTS = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".bmp")
_EVOS_RENDERINGS = ("R", "TR", "D", "TD", "M", "TM")  # raw, displayed, merged; T is stitched


class FileSet(NamedTuple):
    """The files of one image. Most images have one."""

    parts: tuple[Part, ...]
    place: Path | None = None
    """As `ParsedName.place`, if the image is named after it and not after its file."""
    instrument: str = ""
    well: str = ""
    lacking: tuple[str, ...] = ()
    """The channels that most images beside it have, and it has not."""


def file_sets(paths: Sequence[Path], pattern: str) -> tuple[list[FileSet], dict[Path, str]]:
    """The sets, and the files that an instrument wrote as copies, each with the reason."""
    namings = namings_for(pattern)
    parsed = {path: parse_name(path, namings) for path in paths}
    names = [name for name in parsed.values() if name]
    if namings and namings[0].instrument == USER and len(paths) > 1 and not names:
        raise InputError(
            f"The name pattern {pattern} fits none of the files, such as {paths[0].name}. "
            "Write it like their names, with * for any text."
        )
    copies = _thumbnails(names) | _evos_renderings(names) | _projections(names)
    by_image: dict[tuple[Path, str], list[ParsedName]] = defaultdict(list)
    for name in names:
        if name.part.path not in copies:
            by_image[name.place, name.variant].append(name)
    sets = [_file_set(group) for group in by_image.values()]
    # An export of the channels often comes with their overlay, under the name that they share.
    shared = {files.place for files in sets if len({part.channel for part in files.parts}) > 1}
    singles = []
    for path in (path for path, name in parsed.items() if name is None):
        if shared and path.suffix.lower() in _EXPORTS and absolute(path).with_suffix("") in shared:
            copies[path] = "overlay"
        else:
            singles.append(FileSet((Part(path),)))
    return sorted([*_with_lacking(sets), *singles], key=lambda files: files.parts[0].path), copies


def _thumbnails(names: list[ParsedName]) -> dict[Path, str]:
    found = {name.part.path: "thumbnail" for name in names if "thumbnail" in name.groups}
    return found if len(found) < len(names) else {}


def _evos_renderings(names: list[ParsedName]) -> dict[Path, str]:
    """An EVOS saves a well in up to six ways. The one nearest to the raw fields is counted."""
    ranks = {
        name.part.path: (_EVOS_RENDERINGS.index(rendering.upper()), _scan(name, rendering))
        for name in names
        if (rendering := name.groups.get("rendering"))
    }
    best: dict[tuple, int] = {}
    for rank, scan in ranks.values():
        best[scan] = min(rank, best.get(scan, rank))
    return {path: "copy for display" for path, (rank, scan) in ranks.items() if rank > best[scan]}


def _scan(name: ParsedName, rendering: str) -> tuple[Path, str, str]:
    return name.place.parent, name.place.name.rpartition(f"_{rendering}")[0], name.well


def _projections(names: list[ParsedName]) -> dict[Path, str]:
    """An ImageXpress keeps a stack's projection beside its ZStep folders, or in ZStep_0."""
    imagexpress = [name for name in names if name.instrument == "ImageXpress"]
    in_steps = [
        name
        for name in imagexpress
        if name.part.z and "zstep_" in folded(name.part.path.absolute().parent.name)
    ]
    stacks = {(name.place, name.part.channel) for name in in_steps}
    flat = (name for name in imagexpress if not name.part.z and "thumbnail" not in name.groups)
    return {
        n.part.path: "projection of a stack" for n in flat if (n.place, n.part.channel) in stacks
    }


def _file_set(names: list[ParsedName]) -> FileSet:
    parts = [name.part for name in names]
    if len({part[1:] for part in parts}) < len(parts) and names[0].instrument == "Yokogawa":
        # Two actions took the same channel.
        parts = [n.part._replace(channel=n.groups.get("extra", "") + n.part.channel) for n in names]
    parts.sort(key=lambda part: (in_natural_order(part.channel), part.t, part.z))
    return FileSet(tuple(parts), names[0].place, names[0].instrument, names[0].well)


def _with_lacking(sets: list[FileSet]) -> list[FileSet]:
    """Without one of its files, an image's other channels would have the wrong numbers."""

    def channels(own: FileSet) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part.channel for part in own.parts))

    def neighbours(own: FileSet) -> tuple[str, Path | None]:
        return own.instrument, own.place and own.place.parent

    tallies: dict[tuple, Counter] = defaultdict(Counter)
    for files in sets:
        tallies[neighbours(files)][channels(files)] += 1
    completed = []
    for files in sets:
        tally = tallies[neighbours(files)]
        usual = max(tally, key=lambda kind: (tally[kind], len(kind)))
        if set(channels(files)) < set(usual):
            files = files._replace(lacking=tuple(c for c in usual if c not in channels(files)))
        elif len(files.parts) == 1:  # it keeps its file's name
            files = files._replace(place=None)
        completed.append(files)
    return completed
