"""Finding the user's images, and the files that pair with them."""

import glob
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.io.images import IMAGE_SUFFIXES, ImageFile
from napari_flim_mbnet.settings.images import ImageSettings

Images = str | Path | Mapping[str, ImageFile]
"""A file, a folder or a glob, or what `find_images` found there."""


def stem(path: Path, suffixes: Sequence[str] = IMAGE_SUFFIXES) -> str:
    """The file's name without its suffix, and without the `.ome` of an OME-TIFF."""
    suffix = next((s for s in suffixes if path.name.lower().endswith(s)), path.suffix)
    name = path.name[: len(path.name) - len(suffix)]
    return name[:-4] if name.lower().endswith(".ome") else name


def _wanted(path: Path, suffixes: Sequence[str]) -> bool:
    hidden = path.name.startswith(".")
    return not hidden and path.name.lower().endswith(tuple(suffixes)) and not path.is_dir()


def find_images(source: Images, settings: ImageSettings | None = None) -> dict[str, ImageFile]:
    """The images of a file, folder or glob, by name.

    The name is the stem. Where two share one, it is the relative path with its extension.
    """
    if isinstance(source, Mapping):
        return dict(source)
    return {n: ImageFile(p, 0, settings or ImageSettings()) for n, p in _paths(source).items()}


def _paths(source: str | Path) -> dict[str, Path]:
    path = Path(source)
    if path.is_file():
        return {stem(path): path}
    found = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(source), recursive=True))  # noqa: PTH207
    paths = sorted(p for p in found if _wanted(p, IMAGE_SUFFIXES))
    if not paths:
        raise InputError(
            f"{source} {'holds' if path.is_dir() else 'matches'} no image. "
            f"Give a file, a folder or a glob of {', '.join(IMAGE_SUFFIXES)} files."
        )
    root = os.path.commonpath([p.resolve().parent for p in paths])
    # Windows and macOS would write names that differ only in case to one file.
    stems = Counter(stem(p).casefold() for p in paths)
    return {
        stem(p) if stems[stem(p).casefold()] == 1 else p.resolve().relative_to(root).as_posix(): p
        for p in paths
    }


def find_partners(
    names: Sequence[str], folder: str | Path, suffixes: Sequence[str], what: str
) -> dict[str, Path]:
    """For each image name that has one, its marker file or mask (`what`) in `folder`."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder with the {what}s.")
    files: dict[str, list[Path]] = {}
    for path in sorted(p for p in folder.rglob("*") if _wanted(p, suffixes)):
        name = path.relative_to(folder).with_name(stem(path, suffixes)).as_posix()
        files.setdefault(name.casefold(), []).append(path)
    partners = {}
    for name in names:
        match files.get(name.casefold(), []):
            case [only]:
                partners[name] = only
            case [first, second, *_]:
                raise InputError(f"{first} and {second} both belong to {name}. Remove one.")
            case [] if "." in name and (shared := files.get(stem(Path(name)).casefold())):
                if name.lower().endswith(IMAGE_SUFFIXES):
                    raise InputError(
                        f"{shared[0]} could belong to several images of that stem. "
                        f"Name it {name}{shared[0].suffix}, or rename the images."
                    )
    if not partners:
        raise InputError(
            f"{folder} has no {what} for any of the images. Name each after its image, "
            f"such as {names[0]}{suffixes[0]}."
        )
    return partners
