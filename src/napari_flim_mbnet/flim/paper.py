"""The FLIM network as published: an encoder, the mean-based decoder, Otsu and Dynamic Trees."""

from collections import deque
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Literal

import numpy as np

from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.model import ObjectSizes, require
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.segmentation import Segmentation, object_means
from napari_flim_mbnet.core.tiling import Tile
from napari_flim_mbnet.core.uncertainty import uncertainty
from napari_flim_mbnet.flim.delineation import delineate, scale_lab, to_lab
from napari_flim_mbnet.flim.encoder import activations, learn_encoder
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.model import FlimEncoderModel, feature_points_of
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.settings.flim import FlimSettings


class PaperFlimModel(FlimEncoderModel):
    """It learns nothing but its blocks."""

    method: Literal["paper"] = "paper"

    def check(self) -> None:
        super().check()
        require("settings", self.settings.decoder == "mean")
        for block in self.blocks:  # the decoder compares object kernels with background kernels
            require("kernels", block.labels.any() and not block.labels.all())

    @property
    def channels(self) -> int:
        return self.blocks[0].weights.shape[1]

    def encoder_input(self, planes: np.ndarray) -> np.ndarray:
        return _scaled_lab(planes)

    def segment(
        self,
        planes: np.ndarray,
        diameter: float | None = None,
        *,
        tile: Tile | None = None,
        progress: Progress = silent,
    ) -> Segmentation:
        self.check_channels(planes)
        lab = to_lab(planes)
        (features,) = deque(activations(self.blocks, scale_lab(lab), self.settings), maxlen=1)
        saliency = self.mean_saliency(features, len(self.blocks) - 1, planes.shape[1:])
        labels = delineate(saliency, lab, self.settings)
        scores = object_means(labels, saliency)
        doubt = float(uncertainty(saliency).mean())  # its objects have no probabilities
        classes = np.zeros(len(scores), int)
        return Segmentation(labels, classes, scores, self.class_names, saliency, doubt=doubt)

    def halo(self, diameter: float | None = None) -> None:
        """The decoder's weights and Otsu's threshold depend on the whole image."""

    def statistics(self, planes: Array, diameter: float | None = None) -> None:
        """It takes no tiles, so it needs none."""

    def object_sizes(self, diameter: float | None = None) -> ObjectSizes:
        areas = self.settings.min_area, self.settings.max_area
        # Its scores are relative to the most salient thing in view, so a low one says little.
        return ObjectSizes([np.sqrt(4 / np.pi * area) for area in areas], sure_score=0.1)

    def describe(self, citation: int) -> str:
        trees = " and Dynamic Trees" if self.settings.dynamic_trees else ""
        encoder = self.describe_encoder(citation)
        return f"{encoder}, followed by the mean-based adaptive decoder{trees}"


def learn_paper_model(
    images: Sequence[tuple[Array, Hashable]],
    markers: Sequence[Marker],
    class_names: tuple[str, ...],
    settings: FlimSettings,
    memory: Memory,
    progress: Progress = silent,
) -> PaperFlimModel:
    """The arguments are those of `learn_flim`."""
    progress(0, 1, "Learning kernels")
    inputs = [memory.recall((name, "lab"), partial(_scaled_lab, planes)) for planes, name in images]
    disks = [
        marker.as_disk(settings.marker_radius, inputs[marker.image].shape[1:]) for marker in markers
    ]
    blocks, origins, _ = learn_encoder(inputs, disks, settings)
    return PaperFlimModel(
        settings=settings,
        class_names=class_names,
        blocks=blocks,
        feature_points=feature_points_of(origins, blocks[0], class_names),
    )


def _scaled_lab(planes: Array) -> np.ndarray:
    return scale_lab(to_lab(planes[:]))
