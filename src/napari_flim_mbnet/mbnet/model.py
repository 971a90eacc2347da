"""A trained MBnet, and how it turns an image into objects."""

import os
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt, model_validator
from skimage import filters, measure

from napari_flim_mbnet.compiled.interpolation import enlarge
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.markers import OBJECT
from napari_flim_mbnet.core.model import MAX_COUNT, Model, ObjectSizes, are_lengths, require
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.segmentation import (
    Segmentation,
    keep_objects,
    object_areas,
    object_means,
)
from napari_flim_mbnet.core.stored import StoredArray
from napari_flim_mbnet.core.tiling import Halo, Tile
from napari_flim_mbnet.instances.upsampling import enlarge_labels
from napari_flim_mbnet.mbnet.architecture import Architecture
from napari_flim_mbnet.mbnet.cpu_inference import Program
from napari_flim_mbnet.mbnet.grids import resize, resize_labels, square_input
from napari_flim_mbnet.mbnet.object_size import find_other_diameter
from napari_flim_mbnet.mbnet.thresholds import Thresholds, doubt_of, sigmoid
from napari_flim_mbnet.preprocessing.binning import Shrunk, shrink
from napari_flim_mbnet.preprocessing.channels import match_channels
from napari_flim_mbnet.preprocessing.normalization import Normalization, Normalizer
from napari_flim_mbnet.preprocessing.stack_normalization import pool_normalizations
from napari_flim_mbnet.settings.mbnet import MbnetSettings

if TYPE_CHECKING:
    from napari_flim_mbnet.mbnet.network import MbnetNetwork

_MOST_ZOOM = 4
_DEVICE = "FLIM_MBNET_DEVICE"  # looking for a GPU unasked would take seconds, to import torch


def nearest_factor(ratio: float) -> int:
    """The whole number, at least 1, that is nearest to `ratio` on a logarithmic scale."""
    lower = max(int(ratio), 1)
    return lower + (ratio**2 > lower * (lower + 1))


class MbnetModel(Model):
    """A network's weights, and what it must know of the images that it was trained on."""

    kind: Literal["mbnet"] = "mbnet"
    settings: MbnetSettings
    channels: PositiveInt
    diameter: PositiveFloat
    """Of a typical training object, in image pixels."""
    factor: PositiveInt
    """Image pixels per working pixel, for objects of that diameter."""
    exposure: Normalizer | None
    """The normalizer, under its stored name. None with a fixed input size."""
    cuts: Thresholds | None
    """The thresholds, under their stored name. None where objects are Otsu's blobs."""
    weights: dict[str, StoredArray]

    takes_diameter: ClassVar[bool] = True
    converts_colour: ClassVar[bool] = True

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        shapes = {name: weight.shape for name, weight in self.weights.items()}
        if shapes != self.architecture.weight_shapes:
            raise ValueError("the weights do not fit the layers")
        if (self.exposure is None) != bool(self.settings.input_size):
            raise ValueError("a model has either a normalizer or an input size")
        if (self.cuts is not None) != self.settings.separate:
            raise ValueError("a model has thresholds exactly if it separates objects")
        return self

    def check(self) -> None:
        super().check()
        require("sizes", are_lengths(self.diameter) and self.factor <= MAX_COUNT)

    @cached_property
    def architecture(self) -> Architecture:
        return Architecture(self.settings, self.channels)

    @property
    def network(self) -> "MbnetNetwork":
        """A new copy of the network in torch, which takes seconds to import."""
        from napari_flim_mbnet.mbnet.network import MbnetNetwork

        network = MbnetNetwork(self.settings, self.channels)
        network.load(self.weights)
        return network.eval().requires_grad_(False)

    @cached_property
    def forward(self) -> Callable[[np.ndarray], np.ndarray]:
        """From the `network_input` to (1 or 2, h, w) logits."""
        if device := os.environ.get(_DEVICE):
            try:
                return self.network.to(device).logits
            except (RuntimeError, AssertionError, ImportError) as error:
                raise InputError(
                    f"{_DEVICE} is {device!r}, which torch cannot use here. "
                    "Name a GPU, such as cuda or mps, or unset it."
                ) from error
        return Program(self.architecture, self.weights)

    @property
    def class_names(self) -> tuple[str, ...]:
        return (OBJECT,)

    @property
    def parameters(self) -> int:
        """The number of weights and biases."""
        return sum(weight.size for weight in self.weights.values())

    def halo(self, diameter: float | None = None) -> Halo | None:
        """None where the input's size or Otsu's threshold depends on the whole image."""
        factor, zoom = self._scale(diameter)
        if self.exposure is None or self.cuts is None:
            return None
        scale, seen = 1, 0
        for _, kind, _ in self.settings.layers:
            scale = scale // 2 if kind == "up" else scale
            seen += scale * (kind != "pointwise")
            scale *= 2 if kind in ("pool", "nearest", "stride") else 1
        width = int(diameter or self.diameter)
        context = (seen + scale + 2) * factor // zoom + width
        return Halo(
            self.architecture.period * factor, context, width, min(2048 * factor // zoom, 2560)
        )

    def statistics(self, planes: Array, diameter: float | None = None) -> Normalization | None:
        """What each tile of (C, H, W) planes needs to know of the whole."""
        small = Shrunk(planes, self._scale(diameter)[0])
        return self.exposure.normalization_of(small) if self.exposure else None

    def pool_statistics(self, statistics: Sequence[Any], thickness: float) -> Sequence[Any]:
        return pool_normalizations(statistics, thickness) if self.exposure else statistics

    def find_diameter(self, planes: Array) -> float | None:
        if self.halo() is None:  # as published
            return None
        # By its own statistics, a window of background would be stretched until it shows objects.
        statistics = cache(lambda: self.statistics(planes))

        def segment_window(rows: slice, columns: slice, diameter: float) -> Segmentation:
            tile = Tile((rows.start, columns.start), planes.shape[1:], statistics())
            return self.segment(planes[:, rows, columns], diameter, tile=tile)

        return find_other_diameter(planes, self.diameter, self.trained_on.looks, segment_window)

    def object_sizes(self, diameter: float | None = None) -> ObjectSizes:
        return ObjectSizes([diameter or self.diameter])

    def describe(self, citation: int) -> str:
        return (
            f"a fully convolutional network of {self.parameters:,} parameters, based on MBnet "
            f"[{citation}]"
        )

    def network_input(
        self, planes: np.ndarray, diameter: float | None = None, tile: Tile | None = None
    ) -> np.ndarray:
        """The float32 (C, h, w) image that the network sees of (C, H, W) raw planes."""
        factor, zoom = self._scale(diameter)
        planes = match_channels(Image(planes, "CYX").planes(), self.channels)
        if self.exposure is None:
            return square_input(planes, self.settings.input_size)
        image = shrink(planes, factor)
        if tile:
            corner = [n // factor for n in tile.corner]
            whole = [-(-n // factor) for n in tile.whole]
            image = tile.statistics.apply(image, corner, whole)
        else:
            image = self.exposure.normalize(image)
        return enlarge(image, zoom, (zoom * image.shape[1], zoom * image.shape[2]))

    def segment(
        self,
        planes: np.ndarray,
        diameter: float | None = None,
        *,
        tile: Tile | None = None,
        progress: Progress = silent,
    ) -> Segmentation:
        """Find the objects in (C, H, W) raw planes, which may be a tile of a larger image.

        `diameter`, in pixels, is for objects of another size than those of the training images.
        """
        factor, zoom = self._scale(diameter)
        logits = self.forward(self.network_input(planes, diameter, tile))
        if self.cuts is not None:
            width = (diameter or self.diameter) * zoom / factor
            if self.exposure is None:
                width *= np.sqrt(logits[0].size / planes[0].size)
            labels, scores, saliency, doubt = self.cuts.objects(logits, width)
        else:
            saliency = sigmoid(logits[0])
            labels = measure.label(saliency > filters.threshold_otsu(saliency)).astype(np.int32)
            scores = object_means(labels, saliency)
            doubt = doubt_of(scores)
        shape = planes.shape[1:]
        if self.exposure is None or zoom > 1:
            saliency = resize(saliency[None], shape)[0].clip(0, 1)
            labels = resize_labels(labels, shape)
            labels = keep_objects(labels, object_areas(labels) > 0)
            scores = object_means(labels, saliency)
        labels = enlarge_labels(labels, logits[0], factor, shape)
        classes = np.zeros(len(scores), int)
        return Segmentation(labels, classes, scores, self.class_names, saliency, factor, doubt)

    def activation_maps(
        self, planes: np.ndarray, diameter: float | None = None
    ) -> dict[str, np.ndarray]:
        """Each layer's (maps, rows, columns) activations, on its own grid over the whole image."""
        return self.network.maps(self.network_input(planes, diameter))

    def _scale(self, diameter: float | None) -> tuple[int, int]:
        """The factors to shrink and to enlarge by. At least one of them is 1."""
        if diameter is None:
            return self.factor, 1
        if self.exposure is None:
            raise InputError(
                "This model resizes every image to one size, so it takes no diameter. Leave it out."
            )
        if not 1 <= diameter <= 10_000:
            raise InputError(f"The diameter is {diameter}, but 1 to 10,000 pixels are expected.")
        ratio = diameter * self.factor / self.diameter
        return nearest_factor(ratio), min(nearest_factor(1 / ratio), _MOST_ZOOM)
