"""Cut windows from an image, or from a tile of it, with the same values either way."""

from itertools import product

import numpy as np

from napari_flim_mbnet.classifier.boxes import clip, sizes
from napari_flim_mbnet.compiled.interpolation import sample_plane
from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.core.lazy import Array, bands
from napari_flim_mbnet.core.tiling import Tile
from napari_flim_mbnet.preprocessing.binning import shrink

_BAND, _MOST_BANDS = 1024, 9


def peak_of(planes: Array) -> float:
    """The largest absolute value of (C, H, W) planes; of a slide, that of a sample."""
    corners = product(*(bands(size, _BAND, _MOST_BANDS) for size in planes.shape[1:]))
    return max(_peak(planes[:, y : y + _BAND, x : x + _BAND]) for y, x in corners)


def _peak(values: np.ndarray) -> float:
    """NaN stands for a pixel that was not imaged, and `fmax` and `fmin` pass over it."""
    highest = np.fmax.reduce(values, axis=None, initial=0)
    lowest = np.fmin.reduce(values, axis=None, initial=0)
    return max(float(highest), -float(lowest))


def factors_for(window_sizes: np.ndarray, side: int) -> np.ndarray:
    """By how much the image is shrunk before windows are cut from it."""
    return 2 ** np.log2(window_sizes / side).round().clip(0, 12).astype(int)


class Pyramid:
    """An image at halving scales, so that a large window is cut without aliasing.

    Windows are in the whole image's pixels. A `tile`'s corner must be a multiple of their factors.
    """

    def __init__(self, planes: np.ndarray, tile: Tile | None = None) -> None:
        self._corner, whole, peak = tile or ((0, 0), planes.shape[1:], None)
        self.shape = (len(planes), *whole)
        self._planes, self._peak = planes, peak or _peak(planes) or 1.0
        self._levels: dict[int, np.ndarray] = {}

    @classmethod
    def around(cls, planes: Array, windows: np.ndarray, side: int) -> "Pyramid":
        """Read only what some windows show. What is mirrored lies nearer than what it replaces."""
        period = factors_for(sizes(windows), side).max()
        ends = clip(np.append(windows[:, :2].min(axis=0), windows[:, 2:].max(axis=0)), planes.shape)
        top, left = (ends[:2] // period - 1).clip(0).astype(int) * period
        bottom, right = (ends[2:] // period + 2).astype(int) * period
        return cls(planes[:, top:bottom, left:right], Tile((top, left), planes.shape[1:], None))

    def cut(self, windows: np.ndarray, side: int) -> np.ndarray:
        """(N, C, side, side), where 1 is the image's largest value. It is mirrored at its frame."""
        factors = factors_for(sizes(windows), side)
        out = np.empty((len(windows), self.shape[0], side, side), np.float32)
        for factor in np.unique(factors).tolist():
            if factor not in self._levels:
                self._levels[factor] = shrink(self._planes, factor) / self._peak
            corner, whole = np.array(self._corner) // factor, -(-np.array(self.shape[1:]) // factor)
            chosen = np.flatnonzero(factors == factor)
            _sample(self._levels[factor], corner, whole, windows / factor, chosen, out)
        return out


@jit()
def _sample(
    level: np.ndarray,
    corner: np.ndarray,
    whole: np.ndarray,
    windows: np.ndarray,
    chosen: np.ndarray,
    out: np.ndarray,
) -> None:
    """Bilinear, with places worked out in the whole image."""
    side = out.shape[-1]
    taps, shares = np.empty((2, 2, side), np.uint32), np.empty((2, side), np.float32)
    for index in chosen:
        for axis in range(2):
            low, high, size = windows[index, axis], windows[index, axis + 2], whole[axis]
            for step in range(side):
                place = (low + (high - low) * (step + 0.5) / side) % (2 * size)
                place = max(min(place, 2 * size - place) - 0.5, 0)
                shares[axis, step] = place - int(place)
                for tap in range(2):
                    pixel = int(place) + tap - corner[axis]
                    taps[axis, tap, step] = min(max(pixel, 0), level.shape[axis + 1] - 1)
        rows, columns = (taps[0, 0], taps[0, 1], shares[0]), (taps[1, 0], taps[1, 1], shares[1])
        for channel in range(len(level)):
            sample_plane(level[channel].ravel(), level.shape[2], rows, columns, out[index, channel])
