"""An image's labels and saliency, put together from its tiles only where they are read."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from napari_flim_mbnet.batch.measured_tiles import Fetch
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import LazyArray
from napari_flim_mbnet.core.rle import LABEL, NO_RUNS, ROW, START, STOP, T, Z, paint
from napari_flim_mbnet.pipeline.predictor import Window

_Window4 = tuple[range, ...]
"""Along T, Z, Y and X."""


class _Mosaic(LazyArray):
    def __init__(self, image: Image, dtype: type, check: Callable[[], None]) -> None:
        self.shape, self.dtype = image.grid, np.dtype(dtype)
        self._axes, self._check = image.grid_axes, check
        self._tiles: list[Fetch] = []
        self._boxes: list[tuple[int, ...]] = []
        """Each tile's time point, top, bottom, left and right."""

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        self._check()
        named = dict(zip(self._axes, window, strict=True))
        times, _, rows, columns = full = tuple(named.get(axis, range(1)) for axis in "TZYX")
        out = np.zeros([len(span) for span in full], self.dtype)
        for index, (t, top, bottom, left, right) in enumerate(self._boxes):
            beside = right <= columns.start or left >= columns.stop
            if t in times and top < rows.stop and bottom > rows.start and not beside:
                self._paint(index, full, out)
        return out.reshape([len(span) for span in window])

    def _paint(self, index: int, window: _Window4, out: np.ndarray) -> None:
        raise NotImplementedError


class LabelMosaic(_Mosaic):
    def __init__(self, image: Image, check: Callable[[], None]) -> None:
        super().__init__(image, np.uint16, check)
        self._offsets: list[int] = []

    def add(self, fetch: Fetch, offset: int = 0) -> None:
        """Add one time point's runs, whose labels are to be raised by `offset`."""
        if not len(runs := fetch()):
            return
        rows, starts, stops = (runs[:, column] for column in (ROW, START, STOP))
        box = runs[0, T], rows.min(), rows.max() + 1, starts.min(), stops.max()
        self._boxes.append(tuple(map(int, box)))
        self._tiles.append(fetch)
        self._offsets.append(offset)
        if int(runs[:, LABEL].max()) + offset >= 2**16:
            self.dtype = np.dtype(np.uint32)

    def runs(self) -> np.ndarray:
        """All of them, in memory."""
        tiles = zip(self._tiles, self._offsets, strict=True)
        return np.concatenate([NO_RUNS, *(_raised(fetch(), offset) for fetch, offset in tiles)])

    def _paint(self, index: int, window: _Window4, out: np.ndarray) -> None:
        runs, (_, planes, rows, _) = self._tiles[index](), window
        first, last = (
            bisect_left(runs, end, key=lambda run: (run[Z], run[ROW]))
            for end in ((planes.start, rows.start), (planes.stop - 1, rows.stop))
        )
        paint(_raised(runs[first:last], self._offsets[index]), window, out)


class SaliencyMosaic(_Mosaic):
    def __init__(self, image: Image, check: Callable[[], None]) -> None:
        super().__init__(image, np.float32, check)

    def add(self, fetch: Fetch, t: int, tile: Window) -> None:
        rows, columns = tile
        self._boxes.append((t, rows.start, rows.stop, columns.start, columns.stop))
        self._tiles.append(fetch)

    def _paint(self, index: int, window: _Window4, out: np.ndarray) -> None:
        t, top, _, left, _ = self._boxes[index]
        saliency = self._tiles[index]()
        saliency = saliency.reshape(1, -1, *saliency.shape[-2:])
        sources, targets = [], []
        for span, first, size in zip(window, (t, 0, top, left), saliency.shape, strict=True):
            target = slice(bisect_left(span, first), bisect_left(span, first + size))
            sources.append(slice(span[target].start - first, size, span.step))
            targets.append(target)
        wanted = out[*targets]
        wanted[:] = saliency[*sources][*map(slice, wanted.shape)]


def _raised(runs: np.ndarray, offset: int) -> np.ndarray:
    return runs + np.array([0, 0, 0, 0, 0, offset], np.int32)
