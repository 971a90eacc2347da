"""The file of a model or a project: safetensors for the arrays, and JSON in its header."""

import hashlib
import json
from pathlib import Path
from typing import TypeVar

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.io.atomic import replacing

_KEY = "napari-flim-mbnet"
S = TypeVar("S")
Arrays = dict[str, np.ndarray]


def _parts(stored: Stored) -> tuple[dict, Arrays]:
    arrays: Arrays = {}
    return stored.model_dump(mode="json", context=arrays), arrays


def _digest(record: dict, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode())
    for key in sorted(arrays):
        digest.update(arrays[key].tobytes())
    return digest.hexdigest()


def checksum(stored: Stored) -> str:
    """The SHA-256 of a record and its arrays."""
    return _digest(*_parts(stored))


def write(stored: Stored, path: Path, what: str, version: int) -> None:
    """`what` is "model" or "project", and `version` that of its format."""
    record, arrays = _parts(stored)
    header = {"format": version, "checksum": _digest(record, arrays), what: record}
    with replacing(path) as file:
        file.write(safetensors.numpy.save(arrays, {_KEY: json.dumps(header)}))


def read(path: str | Path, what: str, version: int, kind: TypeAdapter[S]) -> S:
    """The contents of a file up to this format `version`. Call it within `reading`."""
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        if _KEY not in metadata:
            raise ValueError("another program wrote it")
        arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    header = json.loads(metadata[_KEY])
    if what not in header:
        raise ValueError(f"it holds no {what}")
    if header["format"] > version:
        raise InputError(
            f"{path} has {what} format {header['format']}, but this version reads up to "
            f"{version}. Upgrade napari-flim-mbnet."
        )
    if header["checksum"] != _digest(header[what], arrays):
        raise ValueError("it is damaged: its checksum does not match")
    try:
        return kind.validate_python(header[what], context=arrays)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error
