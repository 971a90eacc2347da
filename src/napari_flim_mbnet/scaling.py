"""Moving between an image's own pixels and the coarser grid that a network works on.

Factors are whole numbers, so that working pixel (i, j) covers the same block of the image
wherever the image ends.
"""

import numba
import numpy as np
import torch
from torch.nn import functional

from napari_flim_mbnet.lazy import Array, LazyArray, as_slice


@numba.njit(cache=True, nogil=True)
def _block_means(plane: np.ndarray, factor: int, out: np.ndarray) -> None:
    height, width = plane.shape
    sums = np.empty(width, np.float64)
    for row in range(out.shape[0]):
        top, bottom = row * factor, min((row + 1) * factor, height)
        sums[:] = 0
        for y in range(top, bottom):
            for x in range(width):
                sums[x] += plane[y, x]
        for column in range(out.shape[1]):
            left, right = column * factor, min((column + 1) * factor, width)
            total = 0.0
            for x in range(left, right):
                total += sums[x]
            out[row, column] = total / ((bottom - top) * (right - left))


def shrink(planes: np.ndarray, factor: int) -> np.ndarray:
    """Average (C, H, W) planes over blocks of `factor`, as float32. Last blocks may be smaller."""
    if factor == 1:
        return np.ascontiguousarray(planes, np.float32)
    channels, height, width = planes.shape
    out = np.empty((channels, -(-height // factor), -(-width // factor)), np.float32)
    for plane, target in zip(planes, out, strict=True):
        _block_means(plane, factor, target)
    return out


class Shrunk(LazyArray):
    """What `shrink` gives, for windows without steps."""

    def __init__(self, planes: Array, factor: int) -> None:
        self._planes, self._factor, self.dtype = planes, factor, np.dtype(np.float32)
        self.shape = (len(planes), *(-(-size // factor) for size in planes.shape[1:]))

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        spans = (slice(part.start * self._factor, part.stop * self._factor) for part in window[1:])
        return shrink(self._planes[as_slice(window[0]), *spans], self._factor)


def enlarge(planes: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `shrink` on float (C, h, w) planes, bilinearly, to the (H, W) of `shape`."""
    if factor == 1:
        return planes
    tensor = torch.from_numpy(np.ascontiguousarray(planes))[None]
    large = functional.interpolate(tensor, scale_factor=factor, mode="bilinear")
    return large[0, :, : shape[0], : shape[1]].numpy()
