"""The network in compiled kernels, without torch."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.winograd import Convolution, FramedMaps, doubled
from napari_flim_mbnet.flim.network import architecture
from napari_flim_mbnet.flim.network.architecture import (
    CHANNELS,
    EMBEDDING_LENGTH,
    LAYERS,
    LEAK,
    OUTPUTS,
    Features,
)

Weights = Mapping[str, np.ndarray]
"""By their names in `TorchNetwork`."""


class Prediction(NamedTuple):
    maps: np.ndarray
    """(OUTPUTS, h, w): foreground, height and flow."""
    sizes: np.ndarray
    """(2, h / 4, w / 4), as `architecture.head` explains them."""


class CpuNetwork:
    """It gives what `TorchNetwork` gives, up to rounding. Threads may share it."""

    def __init__(self, weights: Weights) -> None:
        self._layers = {
            name: Convolution(
                weights[f"layers.{name}.weight"],
                weights[f"layers.{name}.bias"],
                layer.stride,
                LEAK if layer.activated else 1,
            )
            for name, layer in LAYERS.items()
        }

    def convolve(self, name: str, maps: FramedMaps, plus: FramedMaps | None = None) -> FramedMaps:
        return self._layers[name](maps, plus)

    def upsample(self, maps: FramedMaps, plus: FramedMaps | None = None) -> FramedMaps:
        return doubled(maps, plus)

    def body(self, image: np.ndarray) -> tuple[Features[FramedMaps], np.ndarray]:
        """The features and the (length, h / 4, w / 4) learned embeddings of a (3, h, w) image."""
        height, width = image.shape[1] // 2, image.shape[2] // 2
        blocks = FramedMaps.empty(height, width, 4 * CHANNELS)
        pixels = image.reshape(CHANNELS, height, 2, width, 2).transpose(0, 2, 4, 1, 3)
        blocks.values[:] = np.moveaxis(pixels.reshape(-1, height, width), 0, -1)
        blocks.framed[..., blocks.maps :] = 0
        features, learned = architecture.body(self, blocks)
        planes = np.concatenate([np.moveaxis(maps.values, -1, 0) for maps in learned])
        vectors = np.ascontiguousarray(planes).reshape(-1, EMBEDDING_LENGTH, *planes.shape[1:])
        squares = np.einsum("elyx,elyx->eyx", vectors, vectors) / EMBEDDING_LENGTH
        vectors /= np.sqrt(squares + 1e-6)[:, None]
        return features, vectors.reshape(planes.shape)

    def head(self, features: Features[FramedMaps], responses: np.ndarray) -> Prediction:
        """From the FLIM layer's (maps, h / 4, w / 4) responses."""
        count, height, width = responses.shape
        framed = FramedMaps.empty(height, width, count)
        framed.values[:] = np.moveaxis(responses, 0, -1)
        blocks, sizes = architecture.head(self, features, framed)
        maps = np.empty((OUTPUTS, 2 * blocks.height, 2 * blocks.width), np.float32)
        for index, (output, row, column) in enumerate(np.ndindex(OUTPUTS, 2, 2)):
            maps[output, row::2, column::2] = blocks.values[..., index]
        return Prediction(maps, np.moveaxis(sizes.values, -1, 0).copy())
