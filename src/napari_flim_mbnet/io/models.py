"""Model files: a safetensors container with the arrays, and the rest as JSON in its header."""

import hashlib
import json
from pathlib import Path
from typing import Annotated

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import Field, TypeAdapter, ValidationError

from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.flim.model import FlimModel
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.io.model_checks import check_model
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.mbnet.model import MbnetModel
from napari_flim_mbnet.mbnet.ready import READY_MODELS

FORMAT_VERSION = 2
_KEY = "napari-flim-mbnet"

Model = FlimModel | MbnetModel | ClassifierModel
_MODELS: TypeAdapter[Model] = TypeAdapter(Annotated[Model, Field(discriminator="kind")])


def _parts(model: Model) -> tuple[dict, dict[str, np.ndarray]]:
    arrays: dict[str, np.ndarray] = {}
    return model.model_dump(mode="json", context=arrays), arrays


def _digest(record: dict, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode())
    for key in sorted(arrays):
        digest.update(arrays[key].tobytes())
    return digest.hexdigest()


def checksum(model: Model) -> str:
    """The SHA-256 of a model's settings and weights."""
    return _digest(*_parts(model))


def save_model(model: Model, path: str | Path) -> None:
    """Write a model as one file."""
    record, arrays = _parts(model)
    header = {"format": FORMAT_VERSION, "checksum": _digest(record, arrays), "model": record}
    with replacing(Path(path)) as file:
        file.write(safetensors.numpy.save(arrays, {_KEY: json.dumps(header)}))


def load_model(path: str | Path) -> Model:
    """Read a model of any kind, or a ready one by its name. No code in the file is run."""
    if not Path(path).is_file():
        path = READY_MODELS.get(str(path), path)
    with reading(Path(path), "a model", "Use a file that this program saved, or train again."):
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if _KEY not in metadata:
                raise ValueError("another program wrote it")
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        header = json.loads(metadata[_KEY])
        if header["format"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has model format {header['format']}, but this version reads up to "
                f"{FORMAT_VERSION}. Upgrade napari-flim-mbnet."
            )
        if header["checksum"] != _digest(header["model"], arrays):
            raise ValueError("it is damaged: its checksum does not match")
        try:
            model = _MODELS.validate_python(header["model"], context=arrays)
        except ValidationError as error:
            fault = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error
        check_model(model)
        return model
