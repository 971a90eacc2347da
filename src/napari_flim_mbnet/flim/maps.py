"""Feature maps, laid out for convolution: a row of every map, then the next row of every map."""

from typing import Any, NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.convolution import pack, weigh_row
from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.compiled.simd import MOST_LANES
from napari_flim_mbnet.compiled.threads import by_rows

_LINE = 16  # floats in a cache line


class Maps(NamedTuple):
    rows: np.ndarray
    """float32 (height + 2 margins, count, pitch). Whole vectors may run past a row's end."""
    width: int
    margin: int
    """Pixels all round, in which the frame repeats."""

    @classmethod
    def empty(cls, count: int, height: int, width: int, margin: int = 0) -> "Maps":
        # An odd number of lines spreads the rows over the cache's sets.
        pitch = -(-width // MOST_LANES) * MOST_LANES + (-(-2 * margin // _LINE) | 1) * _LINE
        size = (height + 2 * margin) * count * pitch
        memory = np.empty(size + _LINE, np.float32)
        start = -memory.ctypes.data // memory.itemsize % _LINE
        return cls(memory[start : start + size].reshape(-1, count, pitch), width, margin)

    @classmethod
    def of(cls, planes: np.ndarray, margin: int) -> "Maps":
        maps = cls.empty(len(planes), planes.shape[1], planes.shape[2], margin)
        maps.planes[:] = planes
        return maps._framed()

    @property
    def planes(self) -> np.ndarray:
        """A (count, height, width) view."""
        margin = self.margin
        return self.rows[
            margin : len(self.rows) - margin, :, margin : margin + self.width
        ].swapaxes(0, 1)

    def _framed(self) -> "Maps":
        rows, margin, end = self.rows, self.margin, self.margin + self.width
        if margin:
            rows[:, :, :margin] = rows[:, :, margin, None]
            rows[:, :, end : end + margin] = rows[:, :, end - 1, None]
            rows[:margin], rows[-margin:] = rows[margin], rows[-margin - 1]
        return self

    def activated(
        self, kernels: np.ndarray, biases: np.ndarray, dilation: int, carried: int
    ) -> "Maps":
        """ReLU of (K, C, size, size) kernels on the first C maps. The last `carried` follow."""
        count, height, width = self.planes.shape
        reach = kernels.shape[2] // 2 * dilation
        if max(kernels.shape[1], carried) > count or reach != self.margin:
            raise ValueError(f"kernels of the shape {kernels.shape} do not fit {count} maps")
        out = Maps.empty(len(kernels) + carried, height, width)
        pitch = self.rows.shape[2]
        steps = np.arange(kernels.shape[2]) * dilation
        taps = np.arange(kernels.shape[1])[:, None, None] * pitch + steps[:, None] * count * pitch
        taps, weights = (taps + steps).ravel(), pack(kernels, biases)
        given = self.rows, self.margin, taps, weights, len(kernels), out.rows, width
        by_rows(lambda *rows: _activate(*given, *rows), height, width * len(weights) // 200)
        return out

    def pooled(self, size: int, stride: int, largest: bool, margin: int = 0) -> "Maps":
        """The mean or the `largest` of each window, to the size divided by `stride`, rounded up."""
        count, height, width = self.planes.shape
        out = Maps.empty(count, -(-height // stride), -(-width // stride), margin)
        given = self.rows, width, size, stride, largest, out.rows, margin
        by_rows(lambda *rows: _pool(*given, *rows), out.planes.shape[1], width)
        return out._framed()


@jit()
def _activate(
    rows: np.ndarray,
    margin: int,
    taps: np.ndarray,
    weights: np.ndarray,
    count: int,
    out: np.ndarray,
    width: int,
    first: int,
    end: int,
) -> None:
    source, target, pitch = rows.reshape(-1), out.reshape(-1), out.shape[2]
    none: Any = np.int64(-1)  # a literal would compile `weigh_row` anew
    for y in range(first, end):
        start, to = y * rows.shape[1] * rows.shape[2], y * out.shape[1] * pitch
        weigh_row(source[start:], taps, weights, 0.0, target, to, none, count, pitch, width)
        for index in range(count, out.shape[1]):
            line = rows[y + margin, index - out.shape[1], margin:]
            for x in range(width):
                out[y, index, x] = line[x]


@jit(error_model="numpy")
def _pool(
    rows: np.ndarray,
    width: int,
    size: int,
    stride: int,
    largest: bool,
    out: np.ndarray,
    margin: int,
    first: int,
    end: int,
) -> None:
    before, columns = (size - 1) // 2, (width + stride - 1) // stride
    line, share = np.empty(width + size, np.float32), np.float32(1 if largest else 1 / size**2)
    middle = line[before:]
    for y in range(first, end):
        for index in range(rows.shape[1]):
            target = out[y + margin, index, margin:]
            if size == stride == 2 and not largest:  # the default, in one pass
                upper, lower = rows[2 * y, index], rows[min(2 * y + 1, len(rows) - 1), index]
                for x in range(width // 2):
                    target[x] = (
                        upper[2 * x] + lower[2 * x] + upper[2 * x + 1] + lower[2 * x + 1]
                    ) * share
                if width % 2:
                    target[columns - 1] = (upper[width - 1] + lower[width - 1]) / 2
                continue
            for k in range(size):
                row = rows[min(max(y * stride - before + k, 0), len(rows) - 1), index]
                for x in range(width):
                    both = max(middle[x], row[x]) if largest else middle[x] + row[x]
                    middle[x] = both if k else row[x]
            for k in range(size):
                line[k if k < before else width + k] = middle[0 if k < before else width - 1]
            for x in range(columns):
                total = line[x * stride]
                for k in range(1, size):
                    value = line[x * stride + k]
                    total = max(total, value) if largest else total + value
                target[x] = total * share
