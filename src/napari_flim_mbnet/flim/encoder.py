"""A FLIM encoder: blocks of convolution, ReLU and pooling, learned without backpropagation."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.stored import Stored, StoredArray
from napari_flim_mbnet.flim.bofp import bofp_bank, feature_points
from napari_flim_mbnet.flim.cluster import cluster_bank
from napari_flim_mbnet.flim.maps import Maps
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.settings.flim import FlimSettings

_MOST_ACTIVATIONS = 400_000_000  # of one block; a few such arrays fill a laptop's memory


class Block(Stored):
    weights: StoredArray
    """(K, C, size, size) float32."""
    biases: StoredArray
    labels: StoredArray
    """(K,) of each kernel's marker: 0 is background."""

    def activate(self, features: Maps, settings: FlimSettings, carried: int = 0) -> Maps:
        """Convolve and apply ReLU. The last `carried` features come along unchanged."""
        most, pixels = _MOST_ACTIVATIONS // len(self.biases), features.planes[0].size
        if pixels > most:
            raise InputError(
                f"The image has {pixels:,} pixels at the network's scale, but at "
                f"most {most:,} fit in memory. Crop it into parts."
            )
        return features.activated(self.weights, self.biases, settings.dilation, carried)


def pool(features: Maps, settings: FlimSettings, block: int) -> Maps:
    """Pool as a block does, ready for the next one."""
    largest = settings.pooling == "max"
    return features.pooled(settings.pool_size, settings.stride(block), largest, settings.margin)


def activations(
    blocks: Sequence[Block], image: np.ndarray, settings: FlimSettings, carried: int = 0
) -> Iterator[Maps]:
    """Each block's activations for a (C, H, W) image, before its pooling.

    After them come the image's last `carried` channels, at that block's resolution.
    """
    features = Maps.of(image, settings.margin)
    for index, block in enumerate(blocks):
        if index:
            features = pool(features, settings, index - 1)
        features = block.activate(features, settings, carried)
        yield features


class Encoder(NamedTuple):
    blocks: tuple[Block, ...]
    origins: np.ndarray
    """(K, 3) the image, row and column that each kernel of the first block comes from."""
    pyramids: list[list[Maps]]
    """The `activations` of each image, if channels were carried."""


def learn_encoder(
    images: Sequence[np.ndarray],
    markers: Sequence[Marker],
    settings: FlimSettings,
    carried: int = 0,
) -> Encoder:
    """Learn the blocks one after another from markers in float32 (C, H, W) images."""
    markers = [marker.thinned() for marker in markers]
    make_bank = bofp_bank if settings.encoder == "bofp" else cluster_bank
    if settings.encoder == "bofp":
        markers = feature_points(images, markers, settings)
    features = [Maps.of(image, settings.margin) for image in images]
    blocks: list[Block] = []
    origins, pyramids = [], [[] for _ in images]  # type: ignore[var-annotated]

    def advance(image: int) -> Maps:
        active = blocks[-1].activate(features[image], settings, carried)
        if carried:
            pyramids[image].append(active)
        return pool(active, settings, len(blocks) - 1)

    for index in range(settings.blocks):
        count = len(blocks[-1].biases) if blocks else None
        bank = make_bank([maps.planes[:count] for maps in features], markers, settings)
        weights, biases = bank.weights.astype(np.float32), bank.biases.astype(np.float32)
        blocks.append(Block(weights=weights, biases=biases, labels=bank.labels))
        origins.append(bank.origins)
        if carried or index < settings.blocks - 1:
            features = each(advance, range(len(images)))
            markers = [m._replace(pixels=m.pixels // settings.stride(index)) for m in markers]
    return Encoder(tuple(blocks), origins[0], pyramids)
