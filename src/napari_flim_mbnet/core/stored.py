"""The base of everything that goes into a model file: plain values and arrays, never code."""

from typing import Annotated, Any

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
)


def _store(array: np.ndarray, info: SerializationInfo) -> Any:
    if info.context is None:
        return array.tolist()
    key = str(len(info.context))
    info.context[key] = np.ascontiguousarray(array)
    return key


def _restore(value: Any, info: ValidationInfo) -> np.ndarray:
    array = (info.context or {}).get(value) if isinstance(value, str) else value
    if not isinstance(array, np.ndarray) or not np.isfinite(array).all():
        raise ValueError("expected an array of finite numbers")
    return array


StoredArray = Annotated[np.ndarray, PlainValidator(_restore), PlainSerializer(_store)]
"""With a dict as pydantic's context, the array lives there and JSON has its key."""


class Stored(BaseModel):
    """A frozen record that is validated when it is made or loaded."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
