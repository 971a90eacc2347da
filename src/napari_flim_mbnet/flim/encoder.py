"""A FLIM encoder: blocks of convolution, ReLU and pooling, learned without backpropagation."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch.nn import functional

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.flim.kernels import bofp_bank, cluster_bank, feature_points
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

    def activate(self, features: torch.Tensor, settings: FlimSettings) -> torch.Tensor:
        """Convolve (1, C, H, W) features and apply ReLU."""
        most = _MOST_ACTIVATIONS // len(self.biases)
        if features[0, 0].numel() > most:
            raise InputError(
                f"The image has {features[0, 0].numel():,} pixels at the network's scale, but at "
                f"most {most:,} fit in memory. Crop it into parts."
            )
        reach = settings.kernel_size // 2 * settings.dilation
        padded = functional.pad(features, [reach] * 4, "replicate")
        padded = padded.contiguous(memory_format=torch.channels_last)
        weights, biases = torch.tensor(self.weights), torch.tensor(self.biases)
        return functional.conv2d(padded, weights, biases, dilation=settings.dilation).relu_()


def pool(features: torch.Tensor, settings: FlimSettings, block: int) -> torch.Tensor:
    """Pool (1, C, H, W) features as a block does, to H / stride rounded up."""
    size = settings.pool_size
    pooling = functional.avg_pool2d if settings.pooling == "average" else functional.max_pool2d
    padded = functional.pad(features, [(size - 1) // 2, size // 2] * 2, "replicate")
    return pooling(padded, size, settings.stride(block))


def activations(
    blocks: Sequence[Block], image: np.ndarray, settings: FlimSettings
) -> Iterator[torch.Tensor]:
    """Each block's (1, K, h, w) activations for a (C, H, W) image, before its pooling."""
    features = torch.from_numpy(image)[None]
    for index, block in enumerate(blocks):
        features = block.activate(features, settings)
        yield features
        features = pool(features, settings, index)


def learn_encoder(
    images: Sequence[np.ndarray], markers: Sequence[Marker], settings: FlimSettings
) -> tuple[Block, ...]:
    """Learn the blocks one after another from markers in float32 (C, H, W) images."""
    markers = [marker.thinned() for marker in markers]
    make_bank = bofp_bank if settings.encoder == "bofp" else cluster_bank
    if settings.encoder == "bofp":
        markers = feature_points(images, markers, settings)
    features = list(images)
    blocks: list[Block] = []
    for index in range(settings.blocks):
        if blocks:
            active = (blocks[-1].activate(torch.from_numpy(f)[None], settings) for f in features)
            features = [pool(tensor, settings, index - 1)[0].numpy() for tensor in active]
            markers = [m._replace(pixels=m.pixels // settings.stride(index - 1)) for m in markers]
        weights, biases, labels = make_bank(features, markers, settings)
        blocks.append(
            Block(
                weights=weights.astype(np.float32), biases=biases.astype(np.float32), labels=labels
            )
        )
    return tuple(blocks)
