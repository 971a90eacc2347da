"""Moving between an image's own pixels and the coarser grid that a network works on.

Factors are whole numbers, so that working pixel (i, j) covers the same block of the image
wherever the image ends.
"""

import numba
import numpy as np

from napari_flim_mbnet.lazy import Array, LazyArray, as_slice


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


def flat(array: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """A contiguous, read-only line. numba would compile anew for each other layout and flag."""
    line = np.ascontiguousarray(array, dtype).reshape(-1)
    line.flags.writeable = False
    return line


@numba.njit(cache=True, nogil=True, error_model="numpy")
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


def enlarge(planes: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `shrink` on float (C, h, w) planes, bilinearly, to the (H, W) of `shape`."""
    if factor == 1:
        return planes
    rows, columns = (
        _between(*sizes, factor) for sizes in zip(planes.shape[1:], shape, strict=False)
    )
    out = np.empty((len(planes), len(rows[0]), len(columns[0])), np.float32)
    lines = np.empty((2, out.shape[2]), np.float32)
    for plane, target in zip(planes, out, strict=True):
        _interpolate(flat(plane, np.float32), plane.shape[1], rows, columns, lines, target)
    return out


def _between(small: int, large: int, factor: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each large pixel: the small ones before and after it, and the share of the latter."""
    before, rest = np.divmod(2 * np.arange(min(large, small * factor)) + 1 - factor, 2 * factor)
    first, second = (np.clip(before + step, 0, small - 1).astype(np.uint32) for step in (0, 1))
    return first, second, (rest / (2 * factor)).astype(np.float32)


@numba.njit(cache=True, nogil=True)
def _interpolate(
    plane: np.ndarray, width: int, rows: tuple, columns: tuple, lines: np.ndarray, out: np.ndarray
) -> None:
    """Each small row is widened once, into the one of the two `lines` that its parity says."""
    (above, below, down), (left, right, across) = rows, columns
    widened = 0
    for y in range(len(out)):
        while widened <= below[y]:
            small, line = plane[widened * width :], lines[widened % 2]
            for x in range(len(line)):
                line[x] = small[left[x]] + across[x] * (small[right[x]] - small[left[x]])
            widened += 1
        upper, lower, share = lines[above[y] % 2], lines[below[y] % 2], down[y]
        for x in range(len(upper)):
            out[y, x] = upper[x] + share * (lower[x] - upper[x])
