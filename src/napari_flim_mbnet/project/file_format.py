"""What a project file holds.

Format 2 only adds fields to format 1, each with a default, so one schema reads both.
"""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, TypeAdapter, model_validator

from napari_flim_mbnet.analysis.annotations import Annotations
from napari_flim_mbnet.core.stored import Stored, StoredArray
from napari_flim_mbnet.io import container
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.project.setup import Setup

FORMAT_VERSION = 2
PROJECT_SUFFIX = ".flimproj"

AnnotationKey = Literal["objects", "children", "projected objects", "projected children"]
"""An image has annotations for each target, and a stack has them for its projection too."""


class Place(Stored):
    """A file or folder. The relative path finds it if it moved with the project."""

    relative: str
    absolute: str


class EmbeddedImage(Stored):
    """An image that came from no file. The fields are those of `ImageArray`."""

    data: StoredArray
    axes: str
    channel_names: tuple[str, ...]
    pixel_size: tuple[PositiveFloat, PositiveFloat] | None
    z_step: PositiveFloat | None
    last: Literal["", "C", "S"]


class ProjectEntry(Stored):
    """An image that has annotations."""

    name: str
    notes: Annotations
    """The annotations of the objects."""
    other_notes: dict[AnnotationKey, Annotations] = Field(default_factory=dict)
    signature: tuple[float, ...] = Field(min_length=5)
    place: Place | None = None
    scene: NonNegativeInt = 0
    joined: bool = False
    """Whether the file is the first of several, one for each channel, plane or time point."""
    embedded: EmbeddedImage | None = None

    @property
    def annotations(self) -> dict[AnnotationKey, Annotations]:
        return self.other_notes | {"objects": self.notes}

    @model_validator(mode="after")
    def _check_annotations(self) -> Self:
        for annotations in self.annotations.values():
            annotations.check_fits(self.signature[:4])
        return self


class ProjectFile(Stored):
    setup: Setup
    child_setup: Setup | None = None
    source: Place | None
    """The folder or file that was opened."""
    entries: tuple[ProjectEntry, ...]
    others: tuple[Place, ...] = ()
    """Without a source: the files that have no annotations."""
    current: str

    @property
    def setups(self) -> list[Setup]:
        return [self.setup, self.child_setup] if self.child_setup else [self.setup]

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if len({entry.name for entry in self.entries}) < len(self.entries):
            raise ValueError("two of its images have one name")
        if [setup.target for setup in self.setups] not in (["objects"], ["objects", "children"]):
            raise ValueError("a setup is for the wrong target")
        return self


def write_project_file(contents: ProjectFile, path: Path) -> None:
    container.write(contents, path, "project", FORMAT_VERSION)


def read_project_file(path: Path) -> ProjectFile:
    """No code in the file is run."""
    with reading(path, "a project", "Use a file that this program saved."):
        contents = container.read(path, "project", FORMAT_VERSION, TypeAdapter(ProjectFile))
        for setup in contents.setups:
            for model in setup.models.values():
                model.check()
        return contents
