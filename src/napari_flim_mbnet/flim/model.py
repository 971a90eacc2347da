"""What all FLIM networks have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.core.model import Model, require
from napari_flim_mbnet.flim.encoder import Block, activations, pool
from napari_flim_mbnet.flim.maps import Maps
from napari_flim_mbnet.flim.mean_decoder import decode_mean
from napari_flim_mbnet.settings.flim import FlimSettings

_MOST_BLOCKS = 8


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


def feature_points_of(
    origins: np.ndarray, block: Block, class_names: tuple[str, ...]
) -> tuple[FeaturePoint, ...]:
    """From the (K, 3) image, row and column of the patch that gave each kernel of a block."""
    names = [(BACKGROUND, *class_names)[label] for label in block.labels]
    return tuple(
        FeaturePoint(image, 0, 0, row, column, name)
        for (image, row, column), name in zip(origins.tolist(), names, strict=True)
    )


class FlimModel(Model):
    """A network that was learned from markers. Each subclass has a `method` of its own."""

    kind: Literal["flim"] = "flim"
    settings: FlimSettings
    class_names: tuple[str, ...] = Field(min_length=1)
    feature_points: tuple[FeaturePoint, ...] = ()
    """For each kernel of the first block. Models of format 1 have none."""

    @property
    @abstractmethod
    def parameters(self) -> int:
        """The number of weights and biases."""

    @abstractmethod
    def block_saliencies(self, planes: np.ndarray) -> Iterator[np.ndarray]:
        """The mean-based decoder's (H, W) saliency after each block, for raw (C, H, W) planes."""

    def check_channels(self, planes: np.ndarray) -> None:
        if len(planes) != self.channels:
            raise InputError(
                f"The image has {len(planes)} channel(s), but the model learned from "
                f"{self.channels}. Choose the channels."
            )


class FlimEncoderModel(FlimModel):
    """A FLIM network that begins with the paper's encoder: `blocks` of kernels from markers."""

    blocks: tuple[Block, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _blocks_fit(self) -> Self:
        channels, size = self.blocks[0].weights.shape[1:2], self.settings.kernel_size
        for block in self.blocks:
            kernels = block.biases.shape
            if block.weights.shape != (*kernels, *channels, size, size):
                raise ValueError("its blocks do not fit together")
            channels = kernels
        return self

    def check(self) -> None:
        super().check()
        require("blocks", len(self.blocks) <= _MOST_BLOCKS)
        for block in self.blocks:
            require("kernels", block.weights.dtype == block.biases.dtype == np.float32)
            require("kernels", block.labels.shape == block.biases.shape == (block.biases.size,))
            require("kernels", block.labels.size > 0 and block.labels.min() >= 0)

    @property
    def parameters(self) -> int:
        return sum(block.weights.size + block.biases.size for block in self.blocks)

    @abstractmethod
    def encoder_input(self, planes: np.ndarray) -> np.ndarray:
        """What the first block sees of a whole image's raw (C, H, W) planes."""

    def block_saliencies(self, planes: np.ndarray) -> Iterator[np.ndarray]:
        image = self.encoder_input(planes)
        for index, active in enumerate(activations(self.blocks, image, self.settings)):
            yield self.mean_saliency(active, index, planes.shape[1:])

    def mean_saliency(self, active: Maps, block: int, shape: tuple[int, ...]) -> np.ndarray:
        """The mean-based decoder's saliency, of this `shape`, from one block's activations."""
        pooled = pool(active, self.settings, block)
        return decode_mean(pooled.planes, self.blocks[block].labels, shape)

    def describe_encoder(self, citation: int) -> str:
        encoder = "Bag of Feature Points" if self.settings.encoder == "bofp" else "Cluster"
        return (
            f"a network based on Feature Learning from Image Markers (FLIM) [{citation}], with a "
            f"{len(self.blocks)}-block {encoder} encoder, learned from markers without "
            "backpropagation"
        )
