"""From an image's own pixels to the coarser grid that a network works on.

Factors are whole numbers, so that working pixel (i, j) covers the same block of the image
wherever the image ends.
"""

import numpy as np

from napari_flim_mbnet.compiled.jit import flat, jit
from napari_flim_mbnet.core.lazy import Array, LazyArray, as_slice


def shrink(planes: np.ndarray, factor: int) -> np.ndarray:
    """Average (C, H, W) planes over blocks of `factor`, as float32. Last blocks may be smaller."""
    if factor == 1:
        return np.ascontiguousarray(planes, np.float32)
    channels, height, width = planes.shape
    out = np.empty((channels, -(-height // factor), -(-width // factor)), np.float32)
    # The colours of a picture lie side by side in memory, and are summed as they lie.
    together = channels if planes.strides[::2] == (planes.itemsize, planes[:, 0, 0].nbytes) else 1
    narrow = planes.dtype.kind in "bui" and planes.itemsize <= 2 and factor < 2**15
    sums = np.empty(width * together, np.int32 if narrow else np.float64)
    for first in range(0, channels, together):
        pixels = np.moveaxis(planes[first : first + together], 0, -1)
        _block_means(flat(pixels), height, factor, sums, out[first : first + together])
    return out


@jit(error_model="numpy")
def _block_means(
    pixels: np.ndarray, height: int, factor: int, sums: np.ndarray, out: np.ndarray
) -> None:
    channels, rows, columns = out.shape
    width = len(sums) // channels
    for row in range(rows):
        tall = min(factor, height - row * factor)
        for x in range(len(sums)):
            sums[x] = 0
        for y in range(tall):
            line = pixels[(row * factor + y) * len(sums) :]
            for x in range(len(sums)):
                sums[x] += line[x]
        for channel in range(channels):
            for column in range(columns):
                wide = min(factor, width - column * factor)
                total = 0
                for x in range(wide):
                    total += sums[np.uintp((column * factor + x) * channels + channel)]
                out[channel, row, column] = total / (tall * wide)


class Shrunk(LazyArray):
    """What `shrink` gives, for windows without steps."""

    def __init__(self, planes: Array, factor: int) -> None:
        self._planes, self._factor, self.dtype = planes, factor, np.dtype(np.float32)
        self.shape = (len(planes), *(-(-size // factor) for size in planes.shape[1:]))

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        spans = (slice(part.start * self._factor, part.stop * self._factor) for part in window[1:])
        return shrink(self._planes[as_slice(window[0]), *spans], self._factor)
