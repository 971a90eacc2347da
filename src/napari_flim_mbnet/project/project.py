"""A project in memory, and the way to its file and back."""

import os
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

import numpy as np

from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.io.folders import find_images, stem
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.io.projects import (
    PROJECT_SUFFIX,
    Embedded,
    Place,
    ProjectEntry,
    ProjectFile,
    Setup,
    load_project,
)
from napari_flim_mbnet.pipeline.predictor import Pipeline
from napari_flim_mbnet.project.images import Pixels, ProjectImage, same_picture

_MOST_SEARCHED = 300  # files, for an image that was renamed
_MOST_EMBEDDED = 2**26  # bytes of an image that came from no file


def pipeline_of(setup: Setup) -> Pipeline | None:
    """What counts in a project, once there is a model."""
    model = setup.models.get(setup.finder)
    checker = (
        setup.models.get("classifier") if setup.checked and setup.finder != "classifier" else None
    )
    return (
        Pipeline(model, setup.diameter if model.takes_diameter else None, checker)
        if model
        else None
    )


def project_beside(source: Path) -> Path:
    """Where the project of a folder or an image file is kept, unless the user says otherwise."""
    if source.is_dir() and not source.name.lower().endswith(".zarr"):
        return source / f"counting{PROJECT_SUFFIX}"
    return source.with_name(f"{stem(source)}{PROJECT_SUFFIX}")


@dataclass
class Project:
    setup: Setup = field(default_factory=Setup)
    sheets: dict[str, ProjectImage] = field(default_factory=dict)
    source: Path | None = None
    current: str = ""

    @classmethod
    def load(cls, path: Path) -> "Project":
        """Open a project, and look for its images where they were and beside it."""
        project = load_project(path)
        sheets = {
            e.name: ProjectImage(e.name, None, e.notes, e.signature, e) for e in project.entries
        }
        work = cls(project.setup, sheets, None, project.current)
        for entry, sheet in zip(project.entries, sheets.values(), strict=False):
            if entry.embedded:
                sheet.source = Pixels(**dict(entry.embedded))
            for place in _ways(entry.place, path.parent):
                if sheet.source is None and work.shows(
                    sheet, file := ImageFile(place, entry.scene)
                ):
                    sheet.source = file
        for other in project.others:
            for way in _ways(other, path.parent)[:1]:
                work.add(ProjectImage(stem(way), ImageFile(way)))
        for folder in (*_ways(project.source, path.parent), path.parent):
            if work.missing or (project.source and not work.source):
                with suppress(InputError):
                    work.add_images(folder, only_if_known=bool(work.missing))
        return work

    @property
    def missing(self) -> list[str]:
        return [name for name, sheet in self.sheets.items() if sheet.source is None]

    def files(self) -> list[Path]:
        sources = (sheet.source for sheet in self.sheets.values())
        return [source.path.resolve() for source in sources if isinstance(source, ImageFile)]

    def marked(self) -> list[ProjectImage]:
        """The sheets that teach, in the order in which the command takes a folder's images."""
        there = (sheet for sheet in self.sheets.values() if sheet.source and not sheet.set_aside)
        return sorted((sheet for sheet in there if any(sheet.notes.marks)), key=lambda s: s.name)

    def marks(self) -> tuple[int, int]:
        """How much is marked as objects, and as background."""
        marks = [sheet.notes.marks for sheet in self.marked()]
        return sum(own[0] for own in marks), sum(own[1] for own in marks)

    def name_classes(self, labels: Iterable[str]) -> None:
        """Make these labels known. The placeholder gives way while no marker has it."""
        known = self.setup.class_names if self.marked() else ()
        names = tuple(dict.fromkeys(n for n in (*known, *labels) if n != BACKGROUND))
        self.setup = self.setup.model_copy(update={"class_names": names or self.setup.class_names})

    def shows(self, sheet: ProjectImage, source: ImageFile | Pixels) -> bool:
        return same_picture(sheet.signature, self._signature(source))

    def _signature(self, source: ImageFile | Pixels) -> tuple[float, ...]:
        other = ProjectImage("", source)
        with suppress(InputError):
            other.read(self.setup.reading)
        return other.signature

    def _find_by_pixels(self, files: Iterable[ImageFile]) -> None:
        """Give each missing image the one file that shows it, looking first at its old name."""
        lost = [self.sheets[name] for name in self.missing]
        taken = {_key(s.source) for s in self.sheets.values() if isinstance(s.source, ImageFile)}
        names = {sheet.file_name for sheet in lost}
        free = sorted(
            (f for f in files if _key(f) not in taken), key=lambda f: f.path.name not in names
        )
        seen = [(file, self._signature(file)) for file in free[:_MOST_SEARCHED]]
        for sheet in lost:
            alike = [own for own in seen if same_picture(sheet.signature, own[1])]
            alike = [own for own in alike if own[0].path.name == sheet.file_name] or alike
            if len(alike) == 1:
                sheet.source = alike[0][0]
                seen.remove(alike[0])

    def add_images(self, source: Path, only_if_known: bool = False) -> None:
        """Make a folder or file the project's source. Missing images are found in it."""
        files = find_images(source, self.setup.reading)
        lost = [self.sheets[name] for name in self.missing]
        for sheet, (name, file) in product(lost, files.items()):
            if name == sheet.name and sheet.source is None and self.shows(sheet, file):
                sheet.source = file
        if self.missing:
            self._find_by_pixels(files.values())
        known = {_key(s.source): s for s in self.sheets.values() if isinstance(s.source, ImageFile)}
        if only_if_known and not known.keys() & map(_key, files.values()):
            raise InputError(f"{source} holds none of the missing images. Choose their folder.")
        listed = {
            name: known.get(_key(file)) or ProjectImage(name, file) for name, file in files.items()
        }
        others = [s for s in self.sheets.values() if s not in listed.values() and not s.notes.empty]
        self.sheets, self.source = listed, source.resolve()
        for name, sheet in listed.items():
            sheet.name = name
        for sheet in others:
            self.add(sheet)

    def add(self, sheet: ProjectImage) -> ProjectImage:
        """List a sheet, under another name if its own is taken."""
        name, number = sheet.name, 1
        while sheet.name in self.sheets:
            sheet.name = f"{name} ({(number := number + 1)})"
        self.sheets[sheet.name] = sheet
        return sheet

    def amendments_of(self, files: dict[str, ImageFile]) -> dict[str, CountAnnotations]:
        """The corrections and regions of those files that show a picture of the project."""
        found, names = {}, {_key(file): name for name, file in files.items()}
        for sheet in (sheet for sheet in self.sheets.values() if sheet.notes.amended):
            if isinstance(sheet.source, ImageFile) and _key(sheet.source) in names:
                own = [names[_key(sheet.source)]]
            else:  # a copy, such as on a cluster
                own = [
                    n for n, f in files.items() if n == sheet.name or f.path.name == sheet.file_name
                ]
            if len(own := [name for name in own if self.shows(sheet, files[name])]) == 1:
                found[own[0]] = sheet.notes.amendments
        return found

    def snapshot(self, setup: Setup | None = None) -> "Project":
        """As it is now, for another thread. Images that the source lists need no sheet there."""
        sheets = [s for s in list(self.sheets.values()) if not (self.source and s.notes.empty)]
        return replace(self, setup=setup or self.setup, sheets={s.name: copy(s) for s in sheets})

    def record(self, path: Path) -> ProjectFile:
        """What to save as the project file `path`."""
        noted = [sheet for sheet in self.sheets.values() if not sheet.notes.empty]
        others = replace(
            self, sheets={n: s for n, s in self.sheets.items() if s not in noted}
        ).files()
        return ProjectFile(
            setup=self.setup,
            source=_place(self.source, path.parent) if self.source else None,
            entries=tuple(_entry(sheet, path.parent) for sheet in noted),
            others=tuple(_place(file, path.parent) for file in ([] if self.source else others)),
            current=self.current,
        )


def open_project(path: Path, file: Path | None = None) -> tuple[Project, Path]:
    """The project of a project file, a folder or an image file, and the file that keeps it."""
    if path.suffix.lower() == PROJECT_SUFFIX:
        return Project.load(path), path
    file = file or project_beside(path)
    work = Project.load(file) if file.is_file() else Project()
    work.add_images(path)
    return work, file


def _key(file: ImageFile) -> tuple[Path, int]:
    return file.path.resolve(), file.scene


def _place(path: Path, home: Path) -> Place:
    path, home = path.resolve(), home.resolve()
    relative = os.path.relpath(path, home) if path.drive == home.drive else path.name
    return Place(relative=Path(relative).as_posix(), absolute=path.as_posix())


def _ways(place: Place | None, home: Path) -> list[Path]:
    ways = (home / place.relative, Path(place.absolute)) if place else ()
    # Looking at a network path would tell its host, at the word of whoever wrote the project.
    own = [way for way in ways if way.anchor == home.resolve().anchor or len(way.anchor) <= 3]
    return [way for way in own if os.path.exists(way)]  # noqa: PTH110 (it takes any text)


def _entry(sheet: ProjectImage, home: Path) -> ProjectEntry:
    entry, source = (
        ProjectEntry(name=sheet.name, notes=sheet.notes, signature=sheet.signature),
        sheet.source,
    )
    if isinstance(source, ImageFile):
        return entry.model_copy(update={"place": _place(source.path, home), "scene": source.scene})
    if source is None and sheet.entry:
        return sheet.entry.model_copy(update={"name": sheet.name})
    if source and source.data.size * source.data.dtype.itemsize <= _MOST_EMBEDDED:
        pixels = source._replace(data=np.asarray(source.data))
        return entry.model_copy(update={"embedded": Embedded(**pixels._asdict())})
    return entry
