"""Finding the images of a file, folder or glob.

Every file ends in one of three ways: in an image, as an image that names its failure when it is
read, or as passed over with a reason.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.folders.experiment import Experiment
from napari_flim_mbnet.io.folders.file_sets import FileSet, file_sets
from napari_flim_mbnet.io.folders.instruments import namings_for, parse_name
from napari_flim_mbnet.io.folders.names import absolute, folded, stem
from napari_flim_mbnet.io.folders.side_files import MASK, side_files
from napari_flim_mbnet.io.folders.walk import Listing, list_folder, list_glob
from napari_flim_mbnet.io.formats import IMAGE_SUFFIXES, MAY_HOLD_IMAGES, UNREADABLE, is_zarr
from napari_flim_mbnet.io.images import ImageFile, choose_scenes, list_scenes
from napari_flim_mbnet.io.readers.contents import Scene
from napari_flim_mbnet.io.readers.joined import APART
from napari_flim_mbnet.settings.images import ImageSettings

Images = str | Path | Mapping[str, ImageFile]
"""A file, a folder or a glob, or what `find_images` found there."""
_LONGEST_SCENE_NAME = 40
_KEYENCE_WELL = re.compile(r"_([A-P]\d\d)")  # an empty file in the folder of a position


class _Found(NamedTuple):
    file: ImageFile
    place: Path
    """Absolute. It ends in the name of the file, or in that of the image if it has several."""
    stem: str
    ending: str = ""
    """What a scene adds to the name."""
    is_labels: bool = False


def find_images(source: Images, settings: ImageSettings | None = None) -> Experiment:
    """The images of a file, a folder with its sub-folders, or a glob, by name.

    The name is the stem. Where two share one, it is the relative path with its extension. A scene
    adds its number and name, as in `plate_s2_B4`. An image of several files has the part of their
    names that they share.
    """
    if isinstance(source, Mapping):
        return source if isinstance(source, Experiment) else Experiment(source)
    path, settings = Path(source), settings or ImageSettings()
    if os.path.isfile(path) or (os.path.isdir(path) and is_zarr(path)):  # noqa: PTH112, PTH113
        return _experiment([path], Listing([path]), settings)
    is_folder = os.path.isdir(path)  # noqa: PTH112 (a long glob is no path, and must not raise)
    listing = list_folder(path) if is_folder else list_glob(path)
    suffixes = (*IMAGE_SUFFIXES, *UNREADABLE)
    candidates = [
        file for file in listing.files if file.name.lower().endswith(suffixes) or is_zarr(file)
    ]
    experiment = _experiment(candidates, listing, settings)
    if not experiment:
        others = f" {experiment.summary().partition('. ')[2]}" if experiment.passed_over else ""
        raise InputError(
            f"{source} {'holds' if is_folder else 'matches'} no image.{others} "
            f"Give a file, a folder or a glob of {', '.join(IMAGE_SUFFIXES)} files."
        )
    return experiment


def find_joined(path: Path, settings: ImageSettings | None = None) -> ImageFile:
    """The image of several files to which one belongs, or else the file by itself."""
    path, settings = absolute(path), settings or ImageSettings()
    namings = namings_for(settings.name_pattern)
    if parsed := parse_name(path, namings):
        home = next(
            folder for folder in path.parents if folder in (parsed.place, *parsed.place.parents)
        )
        files = [file for file in list_folder(home).files if file.suffix == path.suffix]
        for found in file_sets(files, settings.name_pattern)[0] if path in files else ():
            if len(found.parts) > 1 and path in (part.path for part in found.parts):
                return ImageFile(path, 0, settings, found.parts, well=found.well)
    return ImageFile(path, 0, settings)


def _experiment(candidates: list[Path], listing: Listing, settings: ImageSettings) -> Experiment:
    passed_over = listing.passed_over | side_files(candidates)
    kept = [path for path in candidates if path not in passed_over]
    sets, copies = file_sets(kept, settings.name_pattern)
    passed_over |= copies
    wells = {p.parent: m[1] for p in listing.files if (m := _KEYENCE_WELL.fullmatch(p.name))}
    sets = [
        files._replace(well=files.well or wells.get(files.parts[0].path.parent, ""))
        for files in sets
    ]
    found = _each_once([image for files in sets for image in _images_of(files, settings)])
    if not all(image.is_labels for image in found):
        passed_over |= {image.file.path: MASK for image in found if image.is_labels}
        found = [image for image in found if not image.is_labels]
    for folder, cause in listing.unreadable.items():
        problem = f"{folder} cannot be searched ({cause}). Ask for the right to read it."
        place = absolute(folder)
        found.append(_Found(ImageFile(folder, problem=problem), place, place.name))
    used = {absolute(path) for image in found for path in (image.file.path, *image.file.paths)}
    for path in listing.files:
        if path not in passed_over and absolute(path) not in used:
            passed_over[path] = _reason(path)
    instruments = (files.instrument for files in sets if len(files.parts) > 1)
    return Experiment(_named(found), passed_over, instruments)


def _reason(path: Path) -> str:
    """For a file that no image is made of."""
    name = path.name.lower()
    if name.endswith(IMAGE_SUFFIXES):
        return "file of other scenes"
    return "file of an unreadable format" if name.endswith(MAY_HOLD_IMAGES) else "other file"


def _images_of(files: FileSet, settings: ImageSettings) -> Iterator[_Found]:
    """One for each wanted scene."""
    path = files.parts[0].path
    problem = _lacking_channels(files, settings)
    try:
        scenes = list_scenes(path)
    except InputError as error:
        scenes, problem = [Scene()], str(error)
    if len(files.parts) > 1 and any(scene.files for scene in scenes):
        # What an OME-TIFF says of its files comes before what their names suggest.
        for part in files.parts:
            yield from _images_of(FileSet((part,), well=files.well), settings)
        return
    place = files.place or absolute(path)
    name = place.name if files.place else stem(place)
    parts = tuple(part._replace(path=absolute(part.path)) for part in files.parts if files.place)
    several = len(scenes) > 1
    wanted = choose_scenes(path, scenes, settings.scenes) if several and settings.scenes else None
    for index in wanted or range(len(scenes)):
        scene = scenes[index]
        spread = tuple(map(absolute, scene.files))
        file = ImageFile(path, index, settings, parts, spread, scene.well or files.well, problem)
        words = re.findall(r"\w+", scene.name[-_LONGEST_SCENE_NAME:])
        ending = "_".join([f"_s{index + 1}", *words]) if several else ""
        yield _Found(file, place, name, ending, scene.is_labels)


def _lacking_channels(files: FileSet, settings: ImageSettings) -> str:
    """The problem of an image whose channels would have other numbers than its neighbours'."""
    by_name = settings.channels and not any(channel.isdigit() for channel in settings.channels)
    if not files.lacking or by_name:
        return ""
    return (
        f"{files.parts[0].path} has no file of the channel {', '.join(files.lacking)} with it, "
        f"as the other images have. Add it, or choose the channels by name. {APART}"
    )


def _each_once(found: list[_Found]) -> list[_Found]:
    """Each file of an OME-TIFF set describes all scenes. A scene goes to its own first file."""

    def distance(own: _Found) -> int:
        files, path = own.file.files, absolute(own.file.path)
        return files.index(path) if path in files else len(files)

    nearest: dict[tuple, _Found] = {}
    for image in sorted((image for image in found if image.file.files), key=distance):
        nearest.setdefault((image.file.files, image.file.scene), image)
    # Scenes whose files were not copied along are no part of this folder.
    absent = {
        id(image) for image in nearest.values() if not any(map(Path.exists, image.file.files))
    }
    chosen = {id(image) for image in nearest.values()} - absent
    useful = {image.file.path for image in found if id(image) in chosen or not image.file.files}
    chosen |= {id(image) for image in nearest.values() if image.file.path not in useful}
    return [image for image in found if not image.file.files or id(image) in chosen]


def _named(found: Sequence[_Found]) -> dict[str, ImageFile]:
    if not found:
        return {}
    root = os.path.commonpath([image.place.parent for image in found])
    shared_stems = Counter(
        folded(name) for _, name in {(image.place, image.stem) for image in found}
    )
    shared_names = Counter(folded(image.stem + image.ending) for image in found)
    images, taken = {}, set()
    for image in found:
        name = image.stem + image.ending
        if shared_stems[folded(image.stem)] > 1 or shared_names[folded(name)] > 1:
            name = image.place.relative_to(root).as_posix() + image.ending
        name = name.encode(errors="replace").decode()  # Linux allows names that are no text
        while folded(name) in taken:
            name += "_"
        taken.add(folded(name))
        images[name] = image.file
    return images
