"""A learned FLIM network."""

from collections import deque
from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.segmentation import Segmentation, object_means
from napari_flim_mbnet.core.tiling import Halo, Tile
from napari_flim_mbnet.core.trained import Trained
from napari_flim_mbnet.flim.contour.finder import Finder
from napari_flim_mbnet.flim.contour.inputs import ContourStatistics, compress
from napari_flim_mbnet.flim.contour.learned_decoder import feature_pyramid
from napari_flim_mbnet.flim.delineation import delineate, scale_lab, to_lab
from napari_flim_mbnet.flim.encoder import Block, activations, pool
from napari_flim_mbnet.flim.maps import Maps
from napari_flim_mbnet.flim.mean_decoder import decode_mean
from napari_flim_mbnet.settings.flim import FlimSettings


class FeaturePoint(NamedTuple):
    """Where a kernel of the first block comes from, in its training image's own pixels."""

    image: int
    """The number, from 0, of the (image, markers) pair that the model learned it from."""
    t: int
    z: int
    row: int
    column: int
    label: str
    """The name of a class, or "background"."""


class FlimModel(Trained):
    """An encoder whose kernels come from markers, and what turns its output into objects."""

    kind: Literal["flim"] = "flim"
    settings: FlimSettings
    class_names: tuple[str, ...] = Field(min_length=1)
    blocks: tuple[Block, ...] = Field(min_length=1)
    finder: Finder | None = None
    """What the learned decoder adds. The paper's pipeline learns nothing but the blocks."""
    feature_points: tuple[FeaturePoint, ...] = ()
    """For each kernel of the first block. Models of format 1 have none."""

    @model_validator(mode="after")
    def _blocks_fit(self) -> Self:
        channels, size = self.blocks[0].weights.shape[1:2], self.settings.kernel_size
        for block in self.blocks:
            kernels = block.biases.shape
            if block.weights.shape != (*kernels, *channels, size, size):
                raise ValueError("its blocks do not fit together")
            channels = kernels
        if self.finder:  # the compiled kernels check no bounds
            decoder = self.finder.decoder
            features = sum(len(block.biases) + self.channels + 1 for block in self.blocks)
            units, labels = decoder.hidden_biases.shape, decoder.output_biases.shape
            shapes = decoder.hidden_weights.shape, decoder.output_weights.shape
            if shapes != ((*units, features), (*labels, *units)) or len(units + labels) != 2:
                raise ValueError("its decoder does not fit its blocks")
        return self

    @property
    def channels(self) -> int:
        """Of the images that it takes. The default adds one of its own."""
        return self.blocks[0].weights.shape[1] - (self.finder is not None)

    @property
    def parameters(self) -> int:
        """The number of weights and biases."""
        arrays = [array for block in self.blocks for array in (block.weights, block.biases)]
        arrays += [array for _, array in self.finder.decoder] if self.finder else []
        return sum(array.size for array in arrays)

    def block_saliencies(self, planes: np.ndarray) -> Iterator[np.ndarray]:
        """The mean-based decoder's (H, W) saliency after each block, for raw (C, H, W) planes."""
        if self.finder:
            image = compress(self.finder.inputs.level(planes).coarse)
        else:
            image = scale_lab(to_lab(planes))
        for index, active in enumerate(activations(self.blocks, image, self.settings)):
            yield self._decode(active, index, planes.shape[1:])

    def _decode(self, active: Maps, block: int, shape: tuple[int, ...]) -> np.ndarray:
        return decode_mean(
            pool(active, self.settings, block).planes, self.blocks[block].labels, shape
        )

    def halo(self) -> Halo | None:
        """None for the paper's pipeline, whose thresholds depend on the whole image."""
        if not self.finder:
            return None
        settings, factor = self.settings, self.finder.inputs.factor
        strides = np.cumprod([1, *map(settings.stride, range(len(self.blocks) - 1))])
        taps = settings.kernel_size // 2 * settings.dilation + settings.pool_size // 2 + 1
        radius = max(prior.radius for prior in self.finder.priors)
        context, size = int(taps * strides.sum() + 3 * radius), int(2.5 * radius)
        period = int(strides[-1]) * factor
        return Halo(period, context * factor, size * factor, min(1280 * factor, 2560))

    def statistics(self, planes: Array) -> ContourStatistics | None:
        """What each tile of (C, H, W) planes needs to know of the whole."""
        return self.finder.inputs.statistics(planes) if self.finder else None

    def segment(self, planes: np.ndarray, *, tile: Tile | None = None) -> Segmentation:
        """Find the objects in raw (C, H, W) planes, which may be a tile of a larger image."""
        if len(planes) != self.channels:
            raise InputError(
                f"The image has {len(planes)} channel(s), but the model learned from "
                f"{self.channels}. Choose the channels."
            )
        if finder := self.finder:

            def network(levelled: np.ndarray) -> np.ndarray:
                pyramid = feature_pyramid(self.blocks, levelled, self.settings)
                return finder.decoder.decode(pyramid, self.settings)

            return finder.segment(planes, network, self.class_names, tile)
        lab = to_lab(planes)
        (last,) = deque(activations(self.blocks, scale_lab(lab), self.settings), maxlen=1)
        saliency = self._decode(last, len(self.blocks) - 1, planes.shape[1:])
        labels = delineate(saliency, lab, self.settings)
        scores = object_means(labels, saliency)
        doubt = float(np.mean(4 * saliency * (1 - saliency)))
        classes = np.zeros(len(scores), int)
        return Segmentation(labels, classes, scores, self.class_names, saliency, doubt=doubt)
