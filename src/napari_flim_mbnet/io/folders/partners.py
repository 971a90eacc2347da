"""Pairing images with their marker files and masks."""

from collections.abc import Sequence
from pathlib import Path

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.folders.names import folded, stem
from napari_flim_mbnet.io.folders.walk import list_folder
from napari_flim_mbnet.io.formats import IMAGE_SUFFIXES
from napari_flim_mbnet.io.reading import reading


def find_partners(
    names: Sequence[str], folder: str | Path, suffixes: Sequence[str], what: str
) -> dict[str, Path]:
    """For each image name that has one, its marker file or mask (`what`) in `folder`."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder with the {what}s.")
    files: dict[str, list[Path]] = {}
    for path in list_folder(folder).files:
        if not path.name.lower().endswith(tuple(suffixes)):
            continue
        name = stem(path, suffixes)
        if path.suffix.lower() == ".xml":  # microscopes and other programs leave XML files too
            with reading(path, f"a {what}"), path.open("rb") as file:
                if b"CellCounter" not in file.read(1024):
                    continue
            name = name.removeprefix("CellCounter_")  # the plugin proposes it
        place = path.relative_to(folder).parent / name
        files.setdefault(folded(place.as_posix()), []).append(path)
    partners = {}
    for name in names:
        match files.get(folded(name), []):
            case [only]:
                partners[name] = only
            case [first, second, *_]:
                raise InputError(f"{first} and {second} both belong to {name}. Remove one.")
            case [] if "." in name and (shared := files.get(folded(stem(Path(name))))):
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
