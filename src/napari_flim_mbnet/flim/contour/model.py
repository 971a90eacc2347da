"""A FLIM encoder with a learned decoder, whose objects are star-convex outlines."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.model import MAX_COUNT, MAX_LENGTH, ObjectSizes, are_lengths, require
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.segmentation import Segmentation
from napari_flim_mbnet.core.tiling import Halo, Tile
from napari_flim_mbnet.flim.contour.constraints import VIEW
from napari_flim_mbnet.flim.contour.finder import Finder
from napari_flim_mbnet.flim.contour.inputs import ContourStatistics, compress
from napari_flim_mbnet.flim.contour.learned_decoder import feature_pyramid
from napari_flim_mbnet.flim.model import FlimEncoderModel
from napari_flim_mbnet.preprocessing.stack_normalization import pool_normalizations


class ContourFlimModel(FlimEncoderModel):
    method: Literal["contour"] = "contour"
    finder: Finder
    """All that is learned beside the blocks."""

    @model_validator(mode="after")
    def _decoder_fits(self) -> Self:
        """The compiled kernels check no bounds."""
        decoder = self.finder.decoder
        features = sum(len(block.biases) + self.channels + 1 for block in self.blocks)
        units, labels = decoder.hidden_biases.shape, decoder.output_biases.shape
        shapes = decoder.hidden_weights.shape, decoder.output_weights.shape
        if shapes != ((*units, features), (*labels, *units)) or len(units + labels) != 2:
            raise ValueError("its decoder does not fit its blocks")
        return self

    def check(self) -> None:
        super().check()
        decoder, priors, classes = self.finder.decoder, self.finder.priors, len(self.class_names)
        require("settings", self.settings.decoder != "mean")
        require("decoder's weights", 0 < decoder.hidden_biases.size <= MAX_COUNT)
        require("decoder's weights", decoder.output_biases.size == classes + 1)
        require("decoder's weights", all(array.dtype == np.float32 for _, array in decoder))
        labels = sorted(label for prior in priors for label in prior.labels)
        require("classes", labels == list(range(1, classes + 1)))
        require("sizes", are_lengths(*(prior.radius for prior in priors)))
        for marker in self.finder.verdicts:
            least_corners = 3 if marker.label else 0
            require("markers", 0 <= marker.label <= classes and are_lengths(marker.spacing))
            require("markers", marker.view.shape == (1, self.channels + 1, VIEW, VIEW))
            require("markers", marker.polygon.shape[1:] == (2,))
            require("markers", len(marker.polygon) >= least_corners)
            require("markers", np.abs(marker.polygon).max(initial=0) <= MAX_LENGTH)

    @property
    def channels(self) -> int:
        """Of the images that it takes. It adds one of its own."""
        return self.blocks[0].weights.shape[1] - 1

    @property
    def parameters(self) -> int:
        return super().parameters + sum(array.size for _, array in self.finder.decoder)

    def encoder_input(self, planes: np.ndarray) -> np.ndarray:
        return compress(self.finder.inputs.level(planes).coarse)

    def predict(self, normalized: np.ndarray) -> np.ndarray:
        """The logits of the background and of each class, on the working grid."""
        pyramid = feature_pyramid(self.blocks, normalized, self.settings)
        return self.finder.decoder.decode(pyramid, self.settings)

    def segment(
        self,
        planes: np.ndarray,
        diameter: float | None = None,
        *,
        tile: Tile | None = None,
        progress: Progress = silent,
    ) -> Segmentation:
        self.check_channels(planes)
        return self.finder.segment(planes, self.predict, self.class_names, tile)

    def halo(self, diameter: float | None = None) -> Halo:
        settings, factor = self.settings, self.finder.inputs.factor
        strides = np.cumprod([1, *map(settings.stride, range(len(self.blocks) - 1))])
        taps = settings.margin + settings.pool_size // 2 + 1
        radius = max(prior.radius for prior in self.finder.priors)
        return Halo(
            period=int(strides[-1]) * factor,
            context=int(taps * strides.sum() + 3 * radius) * factor,
            size=int(2.5 * radius) * factor,
            side=min(1280 * factor, 2560),
        )

    def statistics(self, planes: Array, diameter: float | None = None) -> ContourStatistics:
        return self.finder.inputs.statistics(planes)

    def pool_statistics(
        self, statistics: Sequence[ContourStatistics], thickness: float
    ) -> list[ContourStatistics]:
        pooled = pool_normalizations([plane.levelling for plane in statistics], thickness)
        return [
            plane._replace(levelling=normalization)
            for plane, normalization in zip(statistics, pooled, strict=True)
        ]

    def object_sizes(self, diameter: float | None = None) -> ObjectSizes:
        priors, factor = self.finder.priors, self.finder.inputs.factor
        return ObjectSizes(
            diameters=[2 * prior.radius * factor for prior in priors],
            kinds=[[label - 1 for label in prior.labels] for prior in priors],
        )

    def describe(self, citation: int) -> str:
        encoder = self.describe_encoder(citation)
        return f"{encoder}, followed by a decoder fitted to the same markers"
