"""A decoder that weighs all blocks for the data at hand: a small pointwise network.

It reads each block's activations, and the image at that block's resolution. Its first layer is
linear, so each block is projected at its own resolution and only the projection is enlarged.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_flim_mbnet.compiled.convolution import pack, weigh_row
from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.compiled.threads import by_rows
from napari_flim_mbnet.core.stored import Stored, StoredArray
from napari_flim_mbnet.flim.contour.inputs import compress
from napari_flim_mbnet.flim.encoder import Block, activations
from napari_flim_mbnet.flim.maps import Maps
from napari_flim_mbnet.settings.flim import FlimSettings


def feature_pyramid(
    blocks: Sequence[Block], levelled: np.ndarray, settings: FlimSettings
) -> list[Maps]:
    """What the decoder reads: per block, its activations and then the image's channels."""
    return list(activations(blocks, compress(levelled), settings, len(levelled)))


class LearnedDecoder(Stored):
    hidden_weights: StoredArray
    hidden_biases: StoredArray
    output_weights: StoredArray
    output_biases: StoredArray

    def decode(self, pyramid: Sequence[Maps], settings: FlimSettings) -> np.ndarray:
        """(labels, h, w) logits; the first is the background's."""
        ends = np.cumsum([len(level.planes) for level in pyramid])
        output = pack(self.output_weights, self.output_biases)
        coarse = Maps.empty(len(self.hidden_biases), 0, 0)
        for index in reversed(range(len(pyramid))):
            count, height, width = pyramid[index].planes.shape
            level_weights = self.hidden_weights[:, ends[index] - count : ends[index]]
            weights = pack(level_weights, 0 if index else self.hidden_biases)
            out = Maps.empty(len(level_weights if index else self.output_biases), height, width)
            given: tuple = pyramid[index].rows, width, weights, coarse.rows, coarse.width
            given += settings.stride(index), output[: 0 if index else None], out.rows
            by_rows(lambda *rows, given=given: _project(*given, *rows), height, width)
            coarse = out
        return coarse.planes


@jit(error_model="numpy")
def _project(
    features: np.ndarray,
    width: int,
    weights: np.ndarray,
    coarse: np.ndarray,
    coarse_width: int,
    stride: int,
    output: np.ndarray,
    out: np.ndarray,
    first: int,
    end: int,
) -> None:
    """Weigh the features, and add the `coarse` rows, enlarged bilinearly.

    Given `output` weights, apply ReLU and those too.
    """
    (_, count, pitch), units = features.shape, coarse.shape[1]
    nothing: Any = np.int64(-1)  # a literal would compile `weigh_row` anew
    taps = np.empty(max(count, units), np.int64)
    for k in range(len(taps)):
        taps[k] = k * pitch
    source, target = features.reshape(-1), out.reshape(-1)
    hidden = np.empty(units * pitch, np.float32) if len(output) else target
    line = np.empty(coarse_width + 2, np.float32)
    for y in range(first, end):
        to, input_row = (not len(output)) * y * units * pitch, source[y * count * pitch :]
        weigh_row(input_row, taps[:count], weights, 1.0, hidden, to, nothing, units, pitch, width)
        above, rest = divmod(max(2 * y + 1 - stride, 0), 2 * stride)
        below, down = min(above + 1, len(coarse) - 1), np.float32(rest / (2 * stride))
        for unit in range(units if len(coarse) else 0):
            upper, lower, row = (
                coarse[above, unit],
                coarse[below, unit],
                hidden[to + unit * pitch :],
            )
            for x in range(coarse_width):
                line[x + 1] = upper[x] + down * (lower[x] - upper[x])
            line[0], line[coarse_width + 1] = line[1], line[coarse_width]
            if stride == 2:  # the default, on vectors
                for x in range(coarse_width):
                    row[2 * x] += line[x + 1] + np.float32(0.25) * (line[x] - line[x + 1])
                    row[2 * x + 1] += line[x + 1] + np.float32(0.25) * (line[x + 2] - line[x + 1])
            else:
                for x in range(width):
                    left, rest = divmod(2 * x + 1 + stride, 2 * stride)
                    row[x] += line[left] + rest / (2 * stride) * (line[left + 1] - line[left])
        if len(output):
            for x in range(len(hidden)):
                hidden[x] = max(hidden[x], np.float32(0))
            labels = out.shape[1]
            to = y * labels * pitch
            weigh_row(hidden, taps[:units], output, 1.0, target, to, nothing, labels, pitch, width)
