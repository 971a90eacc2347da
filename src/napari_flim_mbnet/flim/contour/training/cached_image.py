"""A marked image, read only where learning looks, and no more often than a `Memory` needs."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TypeVar

import numpy as np

from napari_flim_mbnet.core.lazy import Array, LazyArray, as_slice
from napari_flim_mbnet.flim.contour.inputs import Inputs
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.preprocessing.binning import Shrunk, shrink
from napari_flim_mbnet.preprocessing.normalization import ImageStatistics, measure

T = TypeVar("T")

_HELD = 2**25  # pixels of an image that is read at once; a larger one is a slide
_SMALL = 2**20  # pixels of a shrunk image that is worked out at once
_OVERVIEW = 500_000  # pixels
_GLANCE, _GLANCES = 256, 4  # the side of the windows in a slide's overview, and how many a side


class CachedImage(LazyArray):
    """Raw (C, H, W) planes. `name` stands for them in `memory`, and reading calls `pulse`."""

    def __init__(
        self, planes: Array, name: Hashable, memory: Memory, pulse: Callable[[], None]
    ) -> None:
        self._planes, self._name, self._memory, self._pulse = planes, name, memory, pulse
        self.shape, self.dtype = planes.shape, planes.dtype
        self.is_slide = planes.shape[1] * planes.shape[2] > _HELD
        self._in_hand: dict[Hashable, np.ndarray] = {}

    def recall(self, key: Hashable, work_out: Callable[[], T]) -> T:
        return self._memory.recall((self._name, key), work_out)

    def _hold(self, key: Hashable, work_out: Callable[[], np.ndarray]) -> np.ndarray:
        """`recall` what many windows are cut from, which a full memory must not forget yet."""
        if key not in self._in_hand:
            self._in_hand[key] = self.recall(key, work_out)
        return self._in_hand[key]

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        self._pulse()
        planes = self._planes if self.is_slide else self._hold("pixels", self._planes.__array__)
        return planes[tuple(map(as_slice, window))]

    def _is_small(self, factor: int) -> bool:
        return not self.is_slide and self.shape[1] * self.shape[2] <= _SMALL * factor**2

    def shape_at(self, factor: int) -> np.ndarray:
        """(h, w) after shrinking."""
        return -(-np.array(self.shape[1:]) // factor)

    def shrunk(self, factor: int) -> Array:
        if not self._is_small(factor):
            return Shrunk(self, factor)
        return self._hold(factor, lambda: shrink(self[:], factor))

    @cached_property
    def overview(self) -> Array:
        """A small (C, h, w) likeness. That of a slide is a patchwork of evenly spread windows."""
        if not self.is_slide:
            factor = 1
            while self.shape_at(factor).prod() >= _OVERVIEW:
                factor *= 2
            return self.shrunk(factor)

        def patchwork() -> np.ndarray:
            tops, lefts = (
                np.linspace(0, max(size - _GLANCE, 0), _GLANCES, dtype=int)
                for size in self.shape[1:]
            )
            rows = [[self[:, y : y + _GLANCE, x : x + _GLANCE] for x in lefts] for y in tops]
            return shrink(np.block(rows), 2)

        return self.recall("overview", patchwork)

    def statistics(self, polarity: int, factor: int | None = None) -> ImageStatistics:
        """Of the image shrunk by `factor`, or of its overview."""
        return self.recall(
            ("statistics", polarity, factor),
            lambda: measure(self.shrunk(factor) if factor else self.overview, polarity),
        )

    def levelled(self, inputs: Inputs, corner: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """A window of the network's input, in working pixels. Past the frame, the edge repeats."""
        start = np.maximum(corner, 0)
        stop = np.minimum(corner + shape, self.shape_at(inputs.factor))
        rows, columns = map(range, start, stop)
        if self._is_small(inputs.factor):
            whole = self._hold(inputs, lambda: inputs.level(self[:]).coarse)
            pixels = whole[:, as_slice(rows), as_slice(columns)]
        else:
            statistics = self.statistics(inputs.exposure.polarity, inputs.factor)
            survey = self.recall(("survey", inputs), lambda: inputs.statistics(self, statistics))
            key = inputs, rows, columns
            pixels = self.recall(key, lambda: inputs.window(self, survey, rows, columns))
        for axis, size in enumerate(shape):
            if pixels.shape[axis + 1] < size:
                places = np.arange(size) + corner[axis] - start[axis]
                pixels = pixels.take(places, axis + 1, mode="clip")
        return pixels
