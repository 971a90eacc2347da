"""Model files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter

from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.flim.contour.model import ContourFlimModel
from napari_flim_mbnet.flim.paper import PaperFlimModel
from napari_flim_mbnet.flim.pretrained.model import PretrainedFlimModel
from napari_flim_mbnet.io import container
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.mbnet.model import MbnetModel
from napari_flim_mbnet.mbnet.ready import READY_MODELS

FORMAT_VERSION = 3
GENERALIST = "cells"
"""The ready model that is the default FLIM network without any marker."""


def _with_method(record: Any) -> Any:
    """Formats 1 and 2 do not name a FLIM model's method. Only a contour model has a finder."""
    if not isinstance(record, dict) or record.get("kind") != "flim" or "method" in record:
        return record
    if record.get("finder"):
        return record | {"method": "contour"}
    return {key: value for key, value in record.items() if key != "finder"} | {"method": "paper"}


_StoredFlimModel = Annotated[
    PretrainedFlimModel | PaperFlimModel | ContourFlimModel, Field(discriminator="method")
]
_StoredAnyModel = Annotated[
    _StoredFlimModel | MbnetModel | ClassifierModel,
    Field(discriminator="kind"),
    BeforeValidator(_with_method),
]
if TYPE_CHECKING:
    StoredModel = Model
else:
    StoredModel = _StoredAnyModel
    """The annotation of a model in a file. Call `check` on what was read."""

_MODELS: TypeAdapter[Model] = TypeAdapter(StoredModel)


def save_model(model: Model, path: str | Path) -> None:
    """Write a model as one file."""
    container.write(model, Path(path), "model", FORMAT_VERSION)


def load_model(path: str | Path) -> Model:
    """Read a model of any kind, or a ready one by its name. No code in the file is run."""
    if not Path(path).is_file():
        if str(path) == GENERALIST:
            return PretrainedFlimModel.unmarked()
        path = READY_MODELS.get(str(path), path)
    with reading(Path(path), "a model", "Use a file that this program saved, or train again."):
        model = container.read(path, "model", FORMAT_VERSION, _MODELS)
        model.check()
        return model
