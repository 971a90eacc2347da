"""Model files."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.flim.model import FlimModel
from napari_flim_mbnet.io import container
from napari_flim_mbnet.io.model_checks import check_model
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.mbnet.model import MbnetModel
from napari_flim_mbnet.mbnet.ready import READY_MODELS

FORMAT_VERSION = 2

Model = FlimModel | MbnetModel | ClassifierModel
_MODELS: TypeAdapter[Model] = TypeAdapter(Annotated[Model, Field(discriminator="kind")])


def save_model(model: Model, path: str | Path) -> None:
    """Write a model as one file."""
    container.write(model, Path(path), "model", FORMAT_VERSION)


def load_model(path: str | Path) -> Model:
    """Read a model of any kind, or a ready one by its name. No code in the file is run."""
    if not Path(path).is_file():
        path = READY_MODELS.get(str(path), path)
    with reading(Path(path), "a model", "Use a file that this program saved, or train again."):
        model = container.read(path, "model", FORMAT_VERSION, _MODELS)
        check_model(model)
        return model
