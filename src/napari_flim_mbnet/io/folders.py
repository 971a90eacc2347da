"""Finding the user's images, and the files that pair with them."""

import glob
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.images import (
    IMAGE_SUFFIXES,
    ImageFile,
    choose_scenes,
    is_zarr,
    list_scenes,
)
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.io.results import PROGRAM, ResultFolder
from napari_flim_mbnet.settings.images import ImageSettings

Images = str | Path | Mapping[str, ImageFile]
"""A file, a folder or a glob, or what `find_images` found there."""
_SYSTEM = ("__macosx", "@eadir", "$recycle.bin", "system volume information")
_LONGEST_SCENE_NAME = 40


def stem(path: Path, suffixes: Sequence[str] = IMAGE_SUFFIXES) -> str:
    """The file's name without its suffix, and without the `.ome` of an OME-TIFF."""
    suffix = next((s for s in suffixes if path.name.lower().endswith(s)), path.suffix)
    name = path.name[: len(path.name) - len(suffix)]
    return name[:-4] if name.lower().endswith(".ome") else name


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, or in how accents and spaces are coded."""
    return unicodedata.normalize("NFC", name).casefold().replace("\xa0", " ")


def is_hidden(path: Path) -> bool:
    """Whether a system or a program keeps it for itself."""
    return path.name.startswith((".", "~$")) or path.name.lower() in _SYSTEM


def _wanted(path: Path, suffixes: Sequence[str]) -> bool:
    name = path.name.lower()
    fits = name.endswith(tuple(suffixes)) and not is_hidden(path)
    return fits and (name.endswith(".zarr") or not path.is_dir())


def _is_run(folder: Path) -> bool:
    """An instrument may write a `run.json` too, and its images must not be passed over."""
    with suppress(OSError), ResultFolder(folder).record.open("rb") as file:
        return PROGRAM.encode() in file.read(64)
    return False


def files_below(folder: Path, suffixes: Sequence[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Those of a folder and its sub-folders, apart from hidden ones and this program's results."""
    found, seen = [], {folder.resolve()}
    for top, folders, files in os.walk(folder, followlinks=True):
        found += [p for name in (*files, *folders) if _wanted(p := Path(top, name), suffixes)]
        inner, folders[:] = sorted(Path(top, name) for name in folders), []
        for path in inner:
            passed = is_hidden(path) or is_zarr(path) or _is_run(path)
            if not passed and path.resolve() not in seen:  # links may form a loop
                seen.add(path.resolve())
                folders.append(path.name)
    return sorted(found)


def find_images(source: Images, settings: ImageSettings | None = None) -> dict[str, ImageFile]:
    """The images of a file, folder or glob, by name, with one for each scene of a file.

    The name is the stem. Where two share one, it is the relative path with its extension. A scene
    adds its number and name, as in `plate_s2_B4`.
    """
    if isinstance(source, Mapping):
        return dict(source)
    paths = _paths(source)
    if not paths:
        raise InputError(
            f"{source} {'holds' if Path(source).is_dir() else 'matches'} no image. "
            f"Give a file, a folder or a glob of {', '.join(IMAGE_SUFFIXES)} files."
        )
    return name_images(paths, settings)


def name_images(paths: Sequence[Path], settings: ImageSettings | None) -> dict[str, ImageFile]:
    """As `find_images`, for one or more files that are already found."""
    settings, listed = settings or ImageSettings(), set(paths)
    places = {path: os.path.abspath(path) for path in paths}  # noqa: PTH100 (links stay links)
    root = os.path.commonpath([Path(place).parent for place in places.values()])
    scenes = [(path, *scene) for path in paths for scene in _scenes(path, settings, listed)]
    stems = {path: stem(Path(places[path])) for path in paths}
    shared_stems = Counter(map(folded, stems.values()))
    shared_names = Counter(folded(stems[path] + tail) for path, _, tail in scenes)
    images, taken = {}, set()
    for path, scene, tail in scenes:
        name = stems[path] + tail
        if shared_stems[folded(stems[path])] > 1 or shared_names[folded(name)] > 1:
            name = Path(places[path]).relative_to(root).as_posix() + tail
        name = name.encode(errors="replace").decode()  # Linux allows names that are no text
        while folded(name) in taken:
            name += "_"
        taken.add(folded(name))
        images[name] = ImageFile(path, scene, settings)
    return images


def _paths(source: str | Path) -> list[Path]:
    path = Path(source)
    if path.is_file() or (path.is_dir() and is_zarr(path)):
        return [path]
    if path.is_dir():
        return sorted(p for p in path.iterdir() if _wanted(p, IMAGE_SUFFIXES)) or files_below(path)
    # Brackets in the name of a folder that exists are no pattern.
    root = next((parent for parent in path.parents if parent.is_dir()), Path())
    found = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    if "**" in path.parts:  # or a run whose folder lies among its images could never be resumed
        found = [n for n in found if not any(_is_run(root / p) for p in Path(n).parents[:-1])]
    return sorted({p for name in found if _wanted(p := root / name, IMAGE_SUFFIXES)})


def _scenes(
    path: Path, settings: ImageSettings, listed: Collection[Path]
) -> Iterator[tuple[int, str]]:
    """The place of each wanted scene, and what it adds to the file's name."""
    try:
        scenes = list_scenes(path)
    except InputError:  # it is listed all the same, so that reading it reports the cause
        yield 0, ""
        return
    several = len(scenes) > 1
    places = choose_scenes(path, scenes, settings.scenes) if several and settings.scenes else None
    for place in places or range(len(scenes)):
        name, home = scenes[place]
        if home == path or home not in listed:
            words = re.findall(r"\w+", name[-_LONGEST_SCENE_NAME:])
            yield place, "_".join([f"_s{place + 1}", *words]) if several else ""


def find_partners(
    names: Sequence[str], folder: str | Path, suffixes: Sequence[str], what: str
) -> dict[str, Path]:
    """For each image name that has one, its marker file or mask (`what`) in `folder`."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder with the {what}s.")
    files: dict[str, list[Path]] = {}
    for path in files_below(folder, suffixes):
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
