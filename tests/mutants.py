"""Models and projects as a faulty writer leaves them: one field changed, the checksum right."""

import copy
import json

import numpy as np
import safetensors.numpy

from napari_flim_mbnet.io import container

_ARRAYS = {
    "shorter": lambda array: array[:-1],
    "empty": lambda array: array[:0],
    "narrower": lambda array: array[..., :-1],
    "nested": lambda array: array[None],
    "flat": np.ravel,
    "doubles": lambda array: array.astype(float),
    "integers": lambda array: array.astype(np.int64),
    "zeros": np.zeros_like,
    "negative": lambda array: -1 - np.abs(array.astype(np.promote_types(array.dtype, np.int8))),
    "huge": lambda array: np.full(array.shape, 10**9).astype(array.dtype),
}


def _places(value, place=()):
    yield place, value
    if isinstance(value, dict):
        for key in list(value)[: 2 if place[-1:] in (("weights",), ("arrays",)) else None]:
            yield from _places(value[key], (*place, key))
    elif isinstance(value, list) and value:
        yield from _places(value[-1], (*place, len(value) - 1))


def _others(value):
    match value:
        case bool():
            return [not value]
        case int():
            return [0, -1, value + 1, 1000, 10**9]
        case float():
            return [0, -1, 1e-30, 9000, 1e30]
        case list():
            return [[], value[:-1], value * 2]
        case str():
            return ["", "learned", "mean", "paper"]
    return [None, 1]


def mutants(stored, what="model"):
    """Yield the name of each change, and a function that gives the file's bytes."""
    record, arrays = container._parts(stored)

    def packed(place, value=None, change=None):
        own, held = copy.deepcopy(record), dict(arrays)
        if change:
            held[value] = np.ascontiguousarray(change(arrays[value]))
        else:
            parent = own
            for key in place[:-1]:
                parent = parent[key]
            parent[place[-1]] = value
        header = {"format": 1, "checksum": container._digest(own, held), what: own}
        return safetensors.numpy.save(held, {container._KEY: json.dumps(header)})

    for place, value in list(_places(record))[1:]:
        name = ".".join(map(str, place))
        if isinstance(value, str) and value in arrays:
            for how, change in _ARRAYS.items():
                yield f"{name} {how}", lambda p=place, v=value, c=change: packed(p, v, c)
        else:
            for other in _others(value):
                if other != value:
                    yield f"{name} {str(other)[:20]}", lambda p=place, v=other: packed(p, v)
