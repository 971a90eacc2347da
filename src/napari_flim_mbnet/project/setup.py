"""The settings and models of a project, which hold for all of its images."""

from typing import Any, Literal, Self, cast

from pydantic import Field, PositiveFloat, model_validator

from napari_flim_mbnet.core.markers import OBJECT
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.flim.pretrained.model import PretrainedFlimModel
from napari_flim_mbnet.io.models import StoredModel
from napari_flim_mbnet.pipeline.predictor import Pipeline
from napari_flim_mbnet.settings.counting import CountSettings
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.settings.images import ImageSettings

Target = Literal["objects", "children"]
"""What a model finds: the objects that are counted, or smaller ones inside them, such as foci."""

Slot = Literal["flim", "mbnet", "ready", "classifier"]
"""A setup has one model of each kind, and one of the ready models."""


class Setup(Stored):
    """How the objects of one target are found and counted."""

    target: Target = "objects"
    reading: ImageSettings = ImageSettings()
    """The setups of one project differ only in the channels."""
    learning: FlimSettings = FlimSettings()
    counting: CountSettings = CountSettings()
    class_names: tuple[str, ...] = Field((OBJECT,), min_length=1)
    """The classes of the markers. They name the values 1, 3, 4 and so on of the strokes."""
    models: dict[Slot, StoredModel] = Field(default_factory=dict)
    finder: Slot = "flim"
    """The model that finds the objects."""
    checked: bool = True
    """Whether a classifier, if there is one, checks the objects of another model."""
    diameter: PositiveFloat | None = None
    """The objects' size in pixels, for a model that was not learned from the markers."""
    stale: bool = False
    """Whether the markers or corrections have changed since the FLIM model learned from them."""
    group_by: str = ""
    sample_sheet: str = ""

    @model_validator(mode="after")
    def _check_slots(self) -> Self:
        if any(slot not in ("ready", model.kind) for slot, model in self.models.items()):
            raise ValueError("a model is of the wrong kind")
        return self

    def changed(self, **fields: Any) -> "Setup":
        return self.model_copy(update=fields)

    @property
    def must_learn(self) -> bool:
        """Whether the model that finds the objects is behind the markers."""
        return self.stale and self.finder == "flim"

    @property
    def pipeline(self) -> Pipeline | None:
        """What finds the objects, once there is a model."""
        if (model := self.models.get(self.finder)) is None:
            return None
        is_checked = self.checked and self.finder != "classifier"
        classifier = self.models.get("classifier") if is_checked else None
        has_learned_it = self.diameter == getattr(model.settings, "object_diameter", None)
        diameter = self.diameter if model.takes_diameter and not has_learned_it else None
        return Pipeline(model, diameter, classifier)

    @property
    def default_finder(self) -> PretrainedFlimModel | None:
        """The model that finds the objects, if it has the pretrained network."""
        model = self.models.get(self.finder)
        return model if isinstance(model, PretrainedFlimModel) else None

    @property
    def starting_model(self) -> Model | None:
        """The ready model `cells`, if the user counted with it. Clicks carry on from it."""
        ready = self.models.get("ready")
        return ready if ready and ready.kind == "flim" else None

    def with_learned(self, model: Model) -> "Setup":
        """With the FLIM model that the latest markers gave."""
        return self.changed(models=self.models_with(model), stale=False)

    def models_with(self, model: Model) -> dict[Slot, Model]:
        """The models, with this one in the place of its kind."""
        return self.models | {cast(Slot, model.kind): model}


Setups = dict[Target, Setup]
"""Always has the objects' setup. It is replaced and never changed, so threads can share it."""
