"""Arrays whose values are read, or computed, only for the window that is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


class LazyArray(ABC):
    """Takes slices and whole numbers as NumPy does, which is all that napari and Dask need."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @abstractmethod
    def read(self, window: tuple[range, ...]) -> np.ndarray:
        """The values at one ascending range for each axis."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        key += (slice(None),) * (self.ndim - len(key))
        picks = [range(size)[part] for size, part in zip(self.shape, key, strict=True)]
        values = self.read(tuple(p if isinstance(p, range) else range(p, p + 1) for p in picks))
        return values[tuple(slice(None) if isinstance(p, range) else 0 for p in picks)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[()], dtype)


Array = np.ndarray | LazyArray


def as_slice(part: range) -> slice:
    return slice(part.start, part.stop, part.step)


class ArrayWindow(LazyArray):
    """A window of any array that can be sliced, such as one of Zarr or Dask."""

    def __init__(self, whole: Any, window: tuple[slice, ...]) -> None:
        self._whole = whole
        self._window = [range(size)[part] for size, part in zip(whole.shape, window, strict=True)]
        self.shape, self.dtype = tuple(map(len, self._window)), np.dtype(whole.dtype)

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        pairs = zip(self._window, window, strict=True)
        return np.asarray(
            self._whole[tuple(as_slice(span[as_slice(part)]) for span, part in pairs)]
        )


def evenly(items: Sequence[T], most: int) -> list[T]:
    """All items, or `most` of them from the first to the last."""
    return [items[index] for index in bands(len(items), 1, most)]


def bands(size: int, side: int, most: int) -> np.ndarray:
    """The starts of bands of `side` that cover an axis, or of `most` spread evenly along it."""
    count = -(-size // side)
    return np.linspace(0, count - 1, min(count, most)).round().astype(int) * side
