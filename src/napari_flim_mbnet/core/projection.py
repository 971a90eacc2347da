"""A stack flattened along z, computed only for the window that is read."""

from typing import Any

import numpy as np

from napari_flim_mbnet.core.lazy import LazyArray, as_slice

_COMBINE = {"max": np.maximum, "min": np.minimum, "mean": np.add}


class Projection(LazyArray):
    """The `max`, `min` or `mean` of a stack along one axis, which keeps a length of one."""

    def __init__(self, stack: Any, axis: int, method: str) -> None:
        self._stack, self._axis, self._method = stack, axis, method
        self.shape = tuple(1 if i == axis else size for i, size in enumerate(stack.shape))
        self.dtype = np.dtype(stack.dtype)
        if method == "mean":
            self.dtype = np.promote_types(self.dtype, np.float32)

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        key, depth = [as_slice(span) for span in window], self._stack.shape[self._axis]

        def plane(z: int) -> np.ndarray:
            key[self._axis] = slice(z, z + 1)
            return np.asarray(self._stack[tuple(key)])

        projected = plane(0).astype(self.dtype)
        for z in range(1, depth):
            _COMBINE[self._method](projected, plane(z), out=projected)
        if self._method == "mean":
            projected /= depth
        return projected
