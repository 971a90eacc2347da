"""The body's pass over a window of an image. No click changes it, so it can be kept."""

from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.winograd import FramedMaps
from napari_flim_mbnet.core.lazy import Array, as_slice
from napari_flim_mbnet.flim.network.architecture import (
    CHANNELS,
    EMBEDDING_LENGTH,
    EMBEDDING_STRIDE,
    FOREGROUND,
    LEARNED_EMBEDDINGS,
    PERIOD,
    THICKNESS,
    Features,
)
from napari_flim_mbnet.flim.network.cpu_inference import Prediction
from napari_flim_mbnet.flim.network.flim_layer import FlimLayer
from napari_flim_mbnet.flim.network.weights import NetworkWeights
from napari_flim_mbnet.flim.pretrained.inputs import Brightness, NetworkInput
from napari_flim_mbnet.preprocessing.binning import shrink
from napari_flim_mbnet.preprocessing.resampling import Resampled

_WIDER = 0.5  # added to the foreground's logit; without it, objects lack a tenth of their area


class Embedded(NamedTuple):
    features: Features[FramedMaps]
    embeddings: np.ndarray
    """(length, h / 4, w / 4): the learned ones, and then the colours."""
    corner: tuple[int, int]
    """In working pixels."""

    def cells(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of the embeddings under (N, 2) working pixels."""
        rows, columns = ((points - self.corner) // EMBEDDING_STRIDE).T
        return rows, columns


def kernel_length(channels: int) -> int:
    """Grey counts as three colours, as it did in pretraining."""
    return LEARNED_EMBEDDINGS * EMBEDDING_LENGTH + max(channels, CHANNELS)


def resized(planes: Array, thickness: float) -> Resampled:
    """On the working grid, where objects of this `thickness` have the network's."""
    zoom = THICKNESS / thickness
    return Resampled(planes, (zoom, zoom), keep_noise=False)


def working_window(
    working: Array, rows: range, columns: range, inputs: NetworkInput, brightness: Brightness
) -> np.ndarray:
    """A normalized window of `resized` planes, filled up to whole periods with background."""
    normalized = inputs.normalize(working[:, as_slice(rows), as_slice(columns)], brightness)
    return np.pad(normalized, [(0, 0), (0, -len(rows) % PERIOD), (0, -len(columns) % PERIOD)])


def embed(
    weights: NetworkWeights, inputs: NetworkInput, window: np.ndarray, corner: tuple[int, int]
) -> Embedded:
    """Of a `working_window`."""
    image = inputs.for_body(window)
    features, learned = weights.network.body(image)
    colours = shrink(window if len(window) > CHANNELS else image, EMBEDDING_STRIDE)
    return Embedded(features, np.vstack([learned, colours]), corner)


def predict(weights: NetworkWeights, layer: FlimLayer, embedded: Embedded) -> Prediction:
    prediction = weights.network.head(embedded.features, layer(embedded.embeddings))
    prediction.maps[FOREGROUND] += _WIDER
    return prediction
