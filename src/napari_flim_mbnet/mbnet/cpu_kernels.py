"""The compiled steps of an `inference.Program`. Each makes one row of all its maps.

A step reads the step before it. The rows of all steps lie in one flat `memory`.
"""

import numpy as np
from numba.extending import register_jitable

from napari_flim_mbnet.compiled.convolution import weigh_row
from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.compiled.simd import (
    LANES,
    add,
    evens,
    full,
    interleave,
    load,
    maximum,
    multiply,
    multiply_add,
    odds,
    repeat,
    store,
)

READ, DENSE, DEPTHWISE, UNZIP, SAMPLE, POOL, DOUBLE, WRITE = range(8)
STEP = np.dtype(
    [
        ("kind", np.int64),
        ("maps", np.int64),
        ("added", np.int64),  # the step whose maps are added to its own, or -1
        ("leak", np.float64),
        ("weights", np.int64),  # where its own begin
        ("first_tap", np.int64),
        ("taps", np.int64),
        ("down", np.int64),  # image pixels per row
        ("across", np.int64),  # and per column
        ("delay", np.int64),  # its row y is made when the image's row y * down + delay is read
        ("kept", np.int64),  # rows, each of which takes the place of the oldest
        ("height", np.int64),
        ("width", np.int64),
        ("start", np.int64),  # in the memory
        ("pitch", np.int64),  # from a row of one map to that of the next
    ],
    align=True,
)


@jit(error_model="numpy")
def run(
    steps: np.ndarray,
    weights: np.ndarray,
    taps: np.ndarray,
    places: np.ndarray,
    memory: np.ndarray,
    image: np.ndarray,
    height: int,
    width: int,
    out: np.ndarray,
) -> None:
    """Fill the flat planes `out` from the flat `image`. `taps` are (map, row, column) offsets."""
    for time in range(height + steps[-1].delay):
        for index in range(len(steps)):
            step, source = steps[index], steps[index - 1]
            y = (time - step.delay) // step.down
            if y * step.down + step.delay != time or not 0 <= y <= step.height:
                continue
            to, under = _row(step, y), y * step.down // source.down
            at = _row(source, under)
            added = _row(steps[step.added], y) if step.added >= 0 else -1
            if y == step.height:
                for x in range(step.maps * step.pitch):
                    memory[to + x] = 0
            elif step.kind == READ:
                _read(memory, step, to, image, y if y < height else height - 1, height, width)
            elif step.kind == DENSE:
                row, first = 0, at
                for k in range(step.taps):
                    tap = step.first_tap + k
                    if taps[tap, 1] != row:
                        row = taps[tap, 1]
                        first = _row(source, under + row)
                    places[k] = first + taps[tap, 0] * source.pitch + taps[tap, 2]
                weigh_row(
                    memory, places[: step.taps], weights[step.weights :], step.leak,
                    memory, to, added, step.maps, step.pitch, step.width,
                )  # fmt: skip
            elif step.kind == DEPTHWISE:
                above, below = _row(source, y - 1), _row(source, y + 1)
                _depthwise(memory, step, to, above, at, below, added, weights)
            elif step.kind == DOUBLE:
                _double(memory, step, to, at, source.pitch, added)
            elif step.kind == WRITE:
                _write(memory, source, at, y, width, out)
            else:
                _halve(memory, step, to, source, at, _row(source, under + 1))
            # Whole vectors ran past the row's end, where the next step expects padding.
            for channel in range(step.maps):
                memory[to + channel * step.pitch + step.width] = 0


@register_jitable
def _row(step: np.record, y: int) -> int:
    return step.start + y % step.kept * step.maps * step.pitch


@register_jitable
def _read(
    memory: np.ndarray, step: np.record, to: int, image: np.ndarray, y: int, height: int, width: int
) -> None:
    """The image's last column repeats up to a whole period."""
    for channel in range(step.maps):
        at = (channel * height + y) * width
        target = to + channel * step.pitch
        whole = width - width % LANES
        for x in range(0, whole, LANES):
            store(memory, target + x, load(image, at + x))
        for x in range(whole, step.width):
            memory[target + x] = image[at + (x if x < width else width - 1)]


@register_jitable
def _depthwise(
    memory: np.ndarray,
    step: np.record,
    to: int,
    above: int,
    at: int,
    below: int,
    added: int,
    weights: np.ndarray,
) -> None:
    slope, width, active = full(step.leak), step.width, step.leak != 1
    for channel in range(step.maps):
        w, first = step.weights + 10 * channel, channel * step.pitch
        bias = repeat(weights, w)
        a, b, c = repeat(weights, w + 1), repeat(weights, w + 2), repeat(weights, w + 3)
        d, e, f = repeat(weights, w + 4), repeat(weights, w + 5), repeat(weights, w + 6)
        g, h, i = repeat(weights, w + 7), repeat(weights, w + 8), repeat(weights, w + 9)
        for x in range(first, first + width, LANES):
            total = multiply_add(load(memory, above + x - 1), a, bias)
            total = multiply_add(load(memory, above + x), b, total)
            total = multiply_add(load(memory, above + x + 1), c, total)
            total = multiply_add(load(memory, at + x - 1), d, total)
            total = multiply_add(load(memory, at + x), e, total)
            total = multiply_add(load(memory, at + x + 1), f, total)
            total = multiply_add(load(memory, below + x - 1), g, total)
            total = multiply_add(load(memory, below + x), h, total)
            total = multiply_add(load(memory, below + x + 1), i, total)
            if active:
                total = maximum(total, multiply(total, slope))
            store(memory, to + x, add(total, load(memory, added + x)) if added >= 0 else total)


@register_jitable
def _halve(
    memory: np.ndarray, step: np.record, to: int, source: np.record, at: int, below: int
) -> None:
    kind, pitch = step.kind, step.pitch
    for channel in range(source.maps):
        for x in range(0, step.width, LANES):
            large = channel * source.pitch + 2 * x
            left, right = load(memory, at + large), load(memory, at + large + LANES)
            if kind == POOL:
                left = maximum(left, load(memory, below + large))
                right = maximum(right, load(memory, below + large + LANES))
            even, odd = evens(left, right), odds(left, right)
            if kind == UNZIP:
                store(memory, to + 2 * channel * pitch + x, even)
                store(memory, to + (2 * channel + 1) * pitch + x, odd)
            else:
                store(
                    memory, to + channel * pitch + x, maximum(even, odd) if kind == POOL else even
                )


@register_jitable
def _double(memory: np.ndarray, step: np.record, to: int, at: int, pitch: int, added: int) -> None:
    width = step.width
    for channel in range(step.maps):
        first = channel * step.pitch
        for x in range(0, width, LANES):
            small = load(memory, at + channel * pitch + x // 2)
            large = interleave(small, small)
            if added >= 0:
                large = add(large, load(memory, added + first + x))
            store(memory, to + first + x, large)


@register_jitable
def _write(
    memory: np.ndarray, source: np.record, at: int, y: int, width: int, out: np.ndarray
) -> None:
    """After a stride, four maps hold each plane's 2x2 pixels. Later rows cover what runs over."""
    pitch, stride = source.pitch, source.down
    for channel in range(out.shape[0]):
        first = at + (channel * stride + y % stride) * stride * pitch
        for x in range(0, width, LANES):
            values = load(memory, first + x // stride)
            if stride > 1:
                values = interleave(values, load(memory, first + pitch + x // stride))
            store(out, channel * out.shape[1] + y * width + x, values)
