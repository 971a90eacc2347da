"""Project files: the marks, corrections, settings and models of some images."""

from pathlib import Path
from typing import Literal, Self, cast

from pydantic import Field, NonNegativeInt, PositiveFloat, TypeAdapter, model_validator

from napari_flim_mbnet.analysis.annotations import Annotations
from napari_flim_mbnet.core.markers import OBJECT
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.stored import Stored, StoredArray
from napari_flim_mbnet.io import container
from napari_flim_mbnet.io.models import StoredModel
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.settings.counting import CountSettings
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.settings.images import ImageSettings

FORMAT_VERSION = 1
PROJECT_SUFFIX = ".flimproj"

Slot = Literal["flim", "mbnet", "ready", "classifier"]
"""A project has a model of each kind, and a ready MBnet beside the user's own."""


class Setup(Stored):
    """What holds for all images of a project."""

    reading: ImageSettings = ImageSettings()
    learning: FlimSettings = FlimSettings()
    counting: CountSettings = CountSettings()
    class_names: tuple[str, ...] = Field((OBJECT,), min_length=1)
    """Those of the markers. They name the values 1, 3, 4 and so on of the strokes."""
    models: dict[Slot, StoredModel] = Field(default_factory=dict)
    finder: Slot = "flim"
    """The model that finds the objects."""
    checked: bool = True
    """Whether a classifier, if there is one, checks the objects of another model."""
    diameter: PositiveFloat | None = None
    """For the MBnet."""
    stale: bool = False
    """The markers have changed since the FLIM model learned from them."""
    group_by: str = ""

    @model_validator(mode="after")
    def _check_slots(self) -> Self:
        if any(own.kind != slot.replace("ready", "mbnet") for slot, own in self.models.items()):
            raise ValueError("a model is of the wrong kind")
        return self

    @property
    def must_learn(self) -> bool:
        """Whether the model that finds the objects is behind the markers."""
        return self.stale and self.finder == "flim"

    def learned(self, model: Model) -> "Setup":
        """With the FLIM network that the latest markers gave."""
        return self.model_copy(update={"models": self.having(model), "stale": False})

    def having(self, model: Model) -> dict[Slot, Model]:
        """The models, with this one in place of its kind."""
        return self.models | {cast(Slot, model.kind): model}


class Place(Stored):
    """Two ways to a file or folder: for when it moved with the project, and for when it did not."""

    relative: str
    absolute: str


class Embedded(Stored):
    """An image that came from no file."""

    data: StoredArray
    axes: str
    channel_names: tuple[str, ...]
    pixel_size: tuple[PositiveFloat, PositiveFloat] | None
    z_step: PositiveFloat | None
    last: Literal["", "C", "S"]


class ProjectEntry(Stored):
    """An image that has notes."""

    name: str
    notes: Annotations
    signature: tuple[float, ...] = Field(min_length=5)
    """By which the image is known again: its sizes along T, Z, Y and X, and some of its values."""
    place: Place | None = None
    scene: NonNegativeInt = 0
    embedded: Embedded | None = None

    @model_validator(mode="after")
    def _check_notes(self) -> Self:
        self.notes.check_fits(self.signature[:4])
        return self


class ProjectFile(Stored):
    setup: Setup
    source: Place | None
    """The folder or file that was opened."""
    entries: tuple[ProjectEntry, ...]
    others: tuple[Place, ...] = ()
    """Without a source: the files that have no notes."""
    current: str

    @model_validator(mode="after")
    def _check_entries(self) -> Self:
        if len({entry.name for entry in self.entries}) < len(self.entries):
            raise ValueError("two of its images have one name")
        return self


def save_project(project: ProjectFile, path: Path) -> None:
    container.write(project, path, "project", FORMAT_VERSION)


def load_project(path: Path) -> ProjectFile:
    """No code in the file is run."""
    with reading(path, "a project", "Use a file that this program saved."):
        project = container.read(path, "project", FORMAT_VERSION, TypeAdapter(ProjectFile))
        for model in project.setup.models.values():
            model.check()
        return project
