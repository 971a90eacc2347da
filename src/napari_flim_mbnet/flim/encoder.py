"""A FLIM encoder: blocks of convolution, ReLU and pooling, learned without backpropagation."""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.flim.kernels import bofp_bank, cluster_bank, feature_points
from napari_flim_mbnet.flim.maps import Maps
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.stored import Array, Stored

_MOST_ACTIVATIONS = 400_000_000  # of one block; a few such arrays fill a laptop's memory


class Block(Stored):
    weights: Array
    """(K, C, size, size) float32."""
    biases: Array
    labels: Array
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


def learn_encoder(
    images: Sequence[np.ndarray], markers: Sequence[Marker], settings: FlimSettings
) -> tuple[tuple[Block, ...], np.ndarray]:
    """Learn the blocks one after another from markers in float32 (C, H, W) images.

    Also returns the (K, 3) image, row and column that each kernel of the first block comes from.
    """
    markers = [marker.thinned() for marker in markers]
    make_bank = bofp_bank if settings.encoder == "bofp" else cluster_bank
    if settings.encoder == "bofp":
        markers = feature_points(images, markers, settings)
    features = [Maps.of(image, settings.margin) for image in images]
    blocks: list[Block] = []
    origins = []
    for index in range(settings.blocks):
        if blocks:
            features = [
                pool(blocks[-1].activate(f, settings), settings, index - 1) for f in features
            ]
            markers = [m._replace(pixels=m.pixels // settings.stride(index - 1)) for m in markers]
        weights, biases, labels, found = make_bank([f.planes for f in features], markers, settings)
        origins.append(found)
        blocks.append(
            Block(
                weights=weights.astype(np.float32), biases=biases.astype(np.float32), labels=labels
            )
        )
    return tuple(blocks), origins[0]
