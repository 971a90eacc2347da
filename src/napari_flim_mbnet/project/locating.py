"""Find the files of a project's images, also after they were moved or renamed."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.folders import find_images
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.project.file_format import Place
from napari_flim_mbnet.project.images import ImageArray, ProjectImage, Signature, same_picture
from napari_flim_mbnet.project.project import Project

_MOST_SEARCHED = 300  # files, for an image that was renamed


def place_of(path: Path, project_folder: Path) -> Place:
    path, project_folder = path.resolve(), project_folder.resolve()
    same_drive = path.drive == project_folder.drive
    relative = os.path.relpath(path, project_folder) if same_drive else path.name
    return Place(relative=Path(relative).as_posix(), absolute=path.as_posix())


def existing_paths(place: Place | None, project_folder: Path) -> list[Path]:
    """Those of a place's two paths at which there is something."""
    paths = (project_folder / place.relative, Path(place.absolute)) if place else ()
    allowed = (path for path in paths if may_look_at(path, project_folder))
    return [path for path in allowed if os.path.exists(path)]  # noqa: PTH110 (it takes any text)


def may_look_at(path: Path, project_folder: Path) -> bool:
    """Whether a path is local, or on a network share that this computer uses anyway.

    Looking at any other share would contact its host, at the word of whoever wrote the project.
    On Windows, a path on a mapped drive resolves to the share behind that drive.
    """
    is_local = len(path.anchor) <= len("C:\\")
    if is_local or path.anchor == project_folder.resolve().anchor:
        return True
    drives = (Path(drive.mountpoint) for drive in psutil.disk_partitions(all=True))
    return any(drive.resolve().anchor.casefold() == path.anchor.casefold() for drive in drives)


def shows(project: Project, image: ProjectImage, source: ImageFile | ImageArray) -> bool:
    """Whether a file or an array holds the picture of a project's image."""
    return same_picture(image.signature, _signature(project, source))


def add_images(project: Project, source: Path, only_if_known: bool = False) -> None:
    """Make a folder or file the project's source. Missing images are looked for in it."""
    files = find_images(source, project.setup.reading)
    for name in project.missing:
        if name in files and shows(project, project.images[name], files[name]):
            project.images[name].source = files[name]
    if project.missing:
        _find_by_pixels(project, files.values())

    known = _images_by_file(project)
    if only_if_known and not known.keys() & map(_identity, files.values()):
        raise InputError(f"{source} holds none of the missing images. Choose their folder.")
    listed = {
        name: known.get(_identity(file)) or ProjectImage(name, file) for name, file in files.items()
    }
    annotated = [image for image in project.images.values() if image.is_annotated]
    elsewhere = [image for image in annotated if image not in listed.values()]
    project.images, project.source = listed, source.resolve()
    for name, image in listed.items():
        image.name = name
    for image in elsewhere:
        project.add(image)


def image_of(project: Project, source: ImageFile | ImageArray, name: str) -> ProjectImage | None:
    """The project's image that has this file, or else this name and these pixels."""
    if isinstance(source, ImageFile) and (image := _images_by_file(project).get(_identity(source))):
        return image
    image = project.images.get(name)
    return image if image and shows(project, image, source) else None


def annotated_files(project: Project, files: Mapping[str, ImageFile]) -> dict[str, ProjectImage]:
    """By name, the annotated image that each file shows. Other files are left out."""
    names_by_file = {_identity(file): name for name, file in files.items()}
    found = {}
    for image in project.images.values():
        if not image.is_annotated:
            continue
        if isinstance(image.source, ImageFile) and _identity(image.source) in names_by_file:
            names = [names_by_file[_identity(image.source)]]
        else:  # a copy, such as on a cluster
            names = [
                name
                for name, file in files.items()
                if name == image.name or file.path.name == image.file_name
            ]
        names = [name for name in names if shows(project, image, files[name])]
        if len(names) == 1:
            found[names[0]] = image
    return found


def _find_by_pixels(project: Project, files: Iterable[ImageFile]) -> None:
    """Give each missing image the one file that shows it. A file of its old name comes first."""
    lost = [project.images[name] for name in project.missing]
    old_names = {image.file_name for image in lost}
    taken = _images_by_file(project)
    free = [file for file in files if _identity(file) not in taken]
    free.sort(key=lambda file: file.path.name not in old_names)
    candidates = [(file, _signature(project, file)) for file in free[:_MOST_SEARCHED]]
    for image in lost:
        alike = [file for file, signature in candidates if same_picture(image.signature, signature)]
        alike = [file for file in alike if file.path.name == image.file_name] or alike
        if len(alike) == 1:
            image.source = alike[0]
            candidates = [pair for pair in candidates if pair[0] is not image.source]


def _signature(project: Project, source: ImageFile | ImageArray) -> Signature:
    """It is empty if the image cannot be read."""
    image = ProjectImage("", source)
    with suppress(InputError):
        image.read(project.setup.reading)
    return image.signature


def _images_by_file(project: Project) -> dict[tuple[Path, int, int], ProjectImage]:
    return {
        _identity(image.source): image
        for image in project.images.values()
        if isinstance(image.source, ImageFile)
    }


def _identity(file: ImageFile) -> tuple[Path, int, int]:
    return file.path.resolve(), file.scene, len(file.parts)
