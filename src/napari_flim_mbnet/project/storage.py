"""From a project file to a project in memory, and back."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_flim_mbnet.analysis.annotations import Annotations
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.folders import find_joined, stem
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.project.file_format import (
    PROJECT_SUFFIX,
    EmbeddedImage,
    ProjectEntry,
    ProjectFile,
    read_project_file,
    write_project_file,
)
from napari_flim_mbnet.project.images import ImageArray, ProjectImage
from napari_flim_mbnet.project.locating import add_images, existing_paths, place_of, shows
from napari_flim_mbnet.project.project import Project

_MOST_EMBEDDED = 2**26  # bytes of an image that came from no file


def project_beside(source: Path) -> Path:
    """Where the project of a folder or an image file is kept, unless the user says otherwise."""
    if source.is_dir() and not source.name.lower().endswith(".zarr"):
        return source / f"counting{PROJECT_SUFFIX}"
    return source.with_name(f"{stem(source)}{PROJECT_SUFFIX}")


def open_project(path: Path, project_file: Path | None = None) -> tuple[Project, Path]:
    """The project of a project file, a folder or an image file, and the file that keeps it."""
    if path.suffix.lower() == PROJECT_SUFFIX:
        return load_project(path), path
    project_file = project_file or project_beside(path)
    project = load_project(project_file) if project_file.is_file() else Project()
    add_images(project, path)
    return project, project_file


def load_project(path: Path) -> Project:
    """Read a project, and look for its images where they were and beside it."""
    contents, folder = read_project_file(path), path.parent
    project = Project({setup.target: setup for setup in contents.setups}, current=contents.current)
    for entry in contents.entries:
        image = ProjectImage(entry.name, None, entry.annotations, entry.signature, entry)
        image.source = _find_source(project, image, entry, folder)
        project.add(image)
    for place in contents.others:
        for file in existing_paths(place, folder)[:1]:
            project.add(ProjectImage(stem(file), ImageFile(file)))
    for source in (*existing_paths(contents.source, folder), folder):
        if project.missing or (contents.source and not project.source):
            with suppress(InputError):
                add_images(project, source, only_if_known=bool(project.missing))
    return project


def _find_source(
    project: Project, image: ProjectImage, entry: ProjectEntry, folder: Path
) -> ImageFile | ImageArray | None:
    if entry.embedded:
        return ImageArray(**dict(entry.embedded))
    for path in existing_paths(entry.place, folder):
        with suppress(InputError):
            reading = project.setup.reading
            file = find_joined(path, reading) if entry.joined else ImageFile(path, entry.scene)
            if shows(project, image, file):
                return file
    return None


def save_project(project: Project, path: Path) -> None:
    write_project_file(contents_of(project, path.parent), path)


def contents_of(project: Project, folder: Path) -> ProjectFile:
    """What the project's file holds, if it lies in this folder."""
    images = project.images.values()
    plain = [image.source for image in images if not (image.is_annotated or project.source)]
    return ProjectFile(
        setup=project.setups["objects"],
        child_setup=project.setups.get("children"),
        source=place_of(project.source, folder) if project.source else None,
        entries=tuple(_entry(image, folder) for image in images if image.is_annotated),
        others=tuple(place_of(file.path, folder) for file in plain if isinstance(file, ImageFile)),
        current=project.current,
    )


def _entry(image: ProjectImage, folder: Path) -> ProjectEntry:
    others = dict(image.annotations)
    objects = others.pop("objects", Annotations())
    drawn = {"name": image.name, "notes": objects, "other_notes": others}
    if image.source is None and image.entry:  # it stays as it was while the image is missing
        return image.entry.model_copy(update=drawn)

    entry, source = ProjectEntry(signature=image.signature, **drawn), image.source
    if isinstance(source, ImageFile):
        place, joined = place_of(source.path, folder), bool(source.parts)
        return entry.model_copy(update={"place": place, "scene": source.scene, "joined": joined})
    if source and source.data.size * source.data.dtype.itemsize <= _MOST_EMBEDDED:
        array = source._replace(data=np.asarray(source.data))
        return entry.model_copy(update={"embedded": EmbeddedImage(**array._asdict())})
    return entry
