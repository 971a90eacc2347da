"""Convolution of wide layers, whose maps lie side by side in each pixel.

3x3 kernels use Winograd's F(4x4, 3x3), which needs a quarter of the multiplications (Lavin and Gray
2016). Each value is summed in one order, so it is the same in any tile that starts on a multiple
of 4 pixels, and on any number of threads. `convolution` is for layers of a few maps.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.compiled.simd import (
    LANES,
    add,
    full,
    load,
    maximum,
    multiply,
    multiply_add,
    store,
    subtract,
)
from napari_flim_mbnet.compiled.simd import repeat as broadcast
from napari_flim_mbnet.compiled.threads import in_parts

_ROWS = 6  # of a matrix product that are summed at once, which fills the registers
_BATCH = 4 * _ROWS  # blocks of 4x4 pixels that are transformed together
_PER_THREAD = 2**21  # multiplications that are worth a thread
_KERNEL_TRANSFORM = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32)
    / 24
)


class FramedMaps(NamedTuple):
    """(height, width, count) float32 maps in a frame of zeros, with whole vectors in each pixel."""

    framed: np.ndarray
    height: int
    width: int
    maps: int

    @classmethod
    def empty(cls, height: int, width: int, maps: int) -> "FramedMaps":
        # Below and to the right, there is room for whole blocks and for reading `_ROWS` at once.
        shape = _round_up(height, 4) + 3, _round_up(width, 4) + 2, _round_up(maps, LANES)
        framed = np.empty(shape, np.float32)
        framed[0] = framed[height + 1 :] = framed[:, 0] = framed[:, width + 1 :] = 0
        return cls(framed, height, width, maps)

    @property
    def values(self) -> np.ndarray:
        return self.framed[1 : self.height + 1, 1 : self.width + 1, : self.maps]


class Convolution:
    """A layer with (outputs, inputs, side, side) kernels of side 1 or 3, padded with zeros.

    Values under 0 are multiplied by `leak`, so a leak of 1 is no activation.
    """

    def __init__(self, kernels: np.ndarray, biases: np.ndarray, stride: int, leak: float) -> None:
        self._outputs, _, self._side, _ = kernels.shape
        self._stride, self._leak, self._cost = stride, np.float32(leak), kernels.size
        spare = -self._outputs % LANES
        self._biases = np.pad(biases.astype(np.float32), (0, spare))
        kernels = np.pad(kernels.astype(np.float32), [(0, spare), (0, 0), (0, 0), (0, 0)])
        # (vectors of outputs, row, column, input, lane)
        kernels = kernels.reshape(-1, LANES, *kernels.shape[1:]).transpose(0, 3, 4, 2, 1)
        self._in_blocks = self._side == 3 and stride == 1
        if self._in_blocks:
            transform = np.kron(_KERNEL_TRANSFORM, _KERNEL_TRANSFORM)
            kernels = (transform @ kernels.reshape(len(kernels), 9, -1)).swapaxes(0, 1)
        self._weights = np.ascontiguousarray(kernels).ravel()

    def __call__(self, maps: FramedMaps, plus: FramedMaps | None = None) -> FramedMaps:
        """`plus` is added before the activation."""
        out = FramedMaps.empty(
            maps.height // self._stride, maps.width // self._stride, self._outputs
        )
        added = plus.framed if plus else out.framed[:0]
        layer = maps.framed, maps.maps, self._weights, self._biases, added, self._leak, out.framed
        if self._in_blocks:
            blocks = _round_up(out.height, 4) * _round_up(out.width, 4) // 16
            in_parts(
                lambda part: _in_blocks(*layer, out.height, out.width, part.start, part.stop),
                blocks,
                max(_PER_THREAD // (4 * self._cost), _BATCH),
            )
        else:
            shape = out.width, self._side, self._stride
            in_parts(
                lambda part: _directly(*layer, *shape, part.start, part.stop),
                out.height,
                _PER_THREAD // (self._cost * out.width),
            )
        return out


def doubled(maps: FramedMaps, plus: FramedMaps | None = None) -> FramedMaps:
    """Each value repeated over 2x2 pixels, with `plus` added."""
    out = FramedMaps.empty(2 * maps.height, 2 * maps.width, maps.maps)
    added = plus.framed if plus else out.framed[:0]
    in_parts(
        lambda part: _double(maps.framed, added, out.framed, out.width, part.start, part.stop),
        out.height,
        2**18 // (out.width * out.maps),
    )
    return out


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step


@jit()
def _double(
    source: np.ndarray, added: np.ndarray, out: np.ndarray, width: int, first: int, end: int
) -> None:
    pitch = out.shape[2]
    for y in range(first, end):
        for x in range(width):
            at = ((y // 2 + 1) * source.shape[1] + x // 2 + 1) * pitch
            to = ((y + 1) * out.shape[1] + x + 1) * pitch
            for lane in range(0, pitch, LANES):
                _finish(load(source, at + lane), added, np.float32(1), out, to + lane)


@register_jitable(inline="always")
def _finish(total: Any, added: np.ndarray, leak: np.float32, out: np.ndarray, to: int) -> None:
    if len(added):
        total = add(total, load(added, to))
    store(out, to, maximum(total, multiply(total, full(leak))))


@jit(_nrt=False)
def _multiply(
    source: np.ndarray,
    at: int,
    step: int,
    taps: np.ndarray,
    inputs: int,
    weights: np.ndarray,
    weight: int,
    out: np.ndarray,
    to: int,
    pitch: int,
) -> None:
    """One vector of outputs for six rows of `source`, which lie `step` apart from `at` on.

    A row has `inputs` values at each of `taps`. The results lie `pitch` apart from `out[to]` on.
    """
    a = b = c = d = e = f = full(np.float32(0))
    for tap in range(len(taps)):
        for place in range(at + taps[tap], at + taps[tap] + inputs):
            column = load(weights, weight)
            a = multiply_add(broadcast(source, place), column, a)
            b = multiply_add(broadcast(source, place + step), column, b)
            c = multiply_add(broadcast(source, place + 2 * step), column, c)
            d = multiply_add(broadcast(source, place + 3 * step), column, d)
            e = multiply_add(broadcast(source, place + 4 * step), column, e)
            f = multiply_add(broadcast(source, place + 5 * step), column, f)
            weight += LANES
    store(out, to, a)
    store(out, to + pitch, b)
    store(out, to + 2 * pitch, c)
    store(out, to + 3 * pitch, d)
    store(out, to + 4 * pitch, e)
    store(out, to + 5 * pitch, f)


@jit()
def _directly(
    source: np.ndarray,
    inputs: int,
    weights: np.ndarray,
    biases: np.ndarray,
    added: np.ndarray,
    leak: np.float32,
    out: np.ndarray,
    width: int,
    side: int,
    stride: int,
    first: int,
    end: int,
) -> None:
    """The output's rows from `first` to `end`."""
    _, columns, pitch = source.shape
    taps, sums = np.empty(side * side, np.int64), np.empty(_ROWS * LANES, np.float32)
    for tap in range(len(taps)):
        taps[tap] = ((tap // side - side // 2) * columns + tap % side - side // 2) * pitch
    for y in range(first, end):
        for lane in range(0, len(biases), LANES):
            bias, weight = load(biases, lane), lane * len(taps) * inputs
            for x in range(0, width, _ROWS):
                at = ((stride * y + 1) * columns + stride * x + 1) * pitch
                _multiply(source, at, stride * pitch, taps, inputs, weights, weight, sums, 0, LANES)
                for row in range(min(_ROWS, width - x)):
                    to = ((y + 1) * out.shape[1] + x + row + 1) * len(biases) + lane
                    _finish(add(load(sums, row * LANES), bias), added, leak, out, to)


@jit()
def _in_blocks(
    source: np.ndarray,
    inputs: int,
    weights: np.ndarray,
    biases: np.ndarray,
    added: np.ndarray,
    leak: np.float32,
    out: np.ndarray,
    height: int,
    width: int,
    first: int,
    end: int,
) -> None:
    """The output's blocks from `first` to `end`, in raster order."""
    _, columns, pitch = source.shape
    outputs, across = len(biases), (width + 3) // 4
    # A plane holds one of the 36 transformed values for each block of a batch. The spare vector
    # spreads the planes over the cache's sets.
    plane, product_plane = _BATCH * pitch + LANES, _BATCH * outputs + LANES
    spectra, products = (
        np.zeros((36, plane, 1), np.float32),
        np.empty(36 * product_plane, np.float32),
    )
    square, one_tap = np.empty((36, LANES, 1), np.float32), np.zeros(1, np.int64)
    for start in range(first, end, _BATCH):
        count = min(_BATCH, end - start)
        for block in range(count):
            top, left = (start + block) // across * 4, (start + block) % across * 4
            for lane in range(0, pitch, LANES):
                at, to = (top * columns + left) * pitch + lane, block * pitch + lane
                for x in range(6):
                    _spread(source, at + x * pitch, columns * pitch, square, x * LANES, 6 * LANES)
                for y in range(6):
                    _spread(square, 6 * y * LANES, LANES, spectra, 6 * y * plane + to, plane)

        for place in range(36):
            for lane in range(0, outputs, LANES):
                weight = (place * outputs + lane) * inputs
                for block in range(0, count, _ROWS):
                    at = place * plane + block * pitch
                    to = place * product_plane + block * outputs + lane
                    _multiply(
                        spectra, at, pitch, one_tap, inputs, weights, weight, products, to, outputs
                    )

        for block in range(count):
            top, left = (start + block) // across * 4, (start + block) % across * 4
            for lane in range(0, outputs, LANES):
                at, bias = block * outputs + lane, load(biases, lane)
                for x in range(6):
                    column = _gather(products, at + x * product_plane, 6 * product_plane)
                    for y in range(4):
                        store(square, (6 * y + x) * LANES, column[y])
                for y in range(min(4, height - top)):
                    row = _gather(square, 6 * y * LANES, LANES)
                    to = ((top + y + 1) * columns + left + 1) * outputs + lane
                    for x in range(min(4, width - left)):
                        _finish(add(row[x], bias), added, leak, out, to + x * outputs)


@register_jitable(inline="always")
def _six(source: np.ndarray, at: int, step: int) -> tuple:
    first = load(source, at), load(source, at + step), load(source, at + 2 * step)
    at += 3 * step
    return first + (load(source, at), load(source, at + step), load(source, at + 2 * step))  # noqa: RUF005


@register_jitable(_nrt=False)
def _spread(source: np.ndarray, at: int, step: int, out: np.ndarray, to: int, pitch: int) -> None:
    """The input's transform along one axis: the paper's matrix B."""
    a, b, c, d, e, f = _six(source, at, step)
    two, four = full(np.float32(2)), full(np.float32(4))
    even, odd = subtract(e, c), subtract(d, b)
    wide_even, wide_odd = subtract(e, multiply(four, c)), subtract(d, multiply(four, b))
    store(out, to, multiply_add(four, subtract(a, c), even))
    store(out, to + pitch, add(wide_even, wide_odd))
    store(out, to + 2 * pitch, subtract(wide_even, wide_odd))
    store(out, to + 3 * pitch, multiply_add(two, odd, even))
    store(out, to + 4 * pitch, subtract(even, multiply(two, odd)))
    store(out, to + 5 * pitch, multiply_add(four, subtract(b, d), subtract(f, d)))


@register_jitable(inline="always")
def _gather(source: np.ndarray, at: int, step: int) -> tuple:
    """The output's transform along one axis: the paper's matrix A."""
    a, b, c, d, e, f = _six(source, at, step)
    near_sum, near_difference = add(b, c), subtract(b, c)
    far_sum, far_difference = add(d, e), subtract(d, e)
    return (
        add(add(a, near_sum), far_sum),
        multiply_add(full(np.float32(2)), far_difference, near_difference),
        multiply_add(full(np.float32(4)), far_sum, near_sum),
        multiply_add(full(np.float32(8)), far_difference, add(near_difference, f)),
    )
