"""Dense convolution of planar float32 maps, a row at a time.

Every pixel is summed in the same order, so its value does not depend on where a tile begins.
"""

import numpy as np
from numba.extending import register_jitable

from napari_flim_mbnet.compiled.simd import (
    LANES,
    add,
    full,
    load,
    maximum,
    multiply,
    multiply_add,
    repeat,
    store,
)


def pack(kernels: np.ndarray, biases: np.ndarray | float) -> np.ndarray:
    """The flat weights that `weigh_row` takes: each kernel's bias, and then its taps."""
    columns = np.broadcast_to(biases, len(kernels)), kernels.reshape(len(kernels), -1)
    return np.column_stack(columns).astype(np.float32).ravel()


@register_jitable
def weigh_row(
    source: np.ndarray,
    taps: np.ndarray,
    weights: np.ndarray,
    leak: float,
    out: np.ndarray,
    to: int,
    added: int,
    count: int,
    pitch: int,
    width: int,
) -> None:
    """One row of `count` maps, which lie `pitch` apart from `out[to]` on.

    map[n, x] = leaky(bias[n] + sum of weight[n, k] * source[taps[k] + x])

    Unless `added` is negative, the maps from `source[added]` on are added to these. It reads and
    writes whole vectors, so up to `LANES` values past the `width`.
    """
    slope, size = full(leak), len(taps) + 1

    def finish(total: np.ndarray, at: int) -> None:
        total = maximum(total, multiply(total, slope))
        store(out, to + at, add(total, load(source, added + at)) if added >= 0 else total)

    for x in range(0, width, LANES):
        # Four maps at once share each load, which leaves the multipliers as the limit.
        for index in range(0, count - 3, 4):
            w = index * size
            a, b = repeat(weights, w), repeat(weights, w + size)
            c, d = repeat(weights, w + 2 * size), repeat(weights, w + 3 * size)
            for k in range(len(taps)):
                values = load(source, taps[k] + x)
                a = multiply_add(values, repeat(weights, w + k + 1), a)
                b = multiply_add(values, repeat(weights, w + k + 1 + size), b)
                c = multiply_add(values, repeat(weights, w + k + 1 + 2 * size), c)
                d = multiply_add(values, repeat(weights, w + k + 1 + 3 * size), d)
            finish(a, index * pitch + x)
            finish(b, (index + 1) * pitch + x)
            finish(c, (index + 2) * pitch + x)
            finish(d, (index + 3) * pitch + x)
        for index in range(count - count % 4, count):
            a = repeat(weights, index * size)
            for k in range(len(taps)):
                weight = repeat(weights, index * size + k + 1)
                a = multiply_add(load(source, taps[k] + x), weight, a)
            finish(a, index * pitch + x)
