"""The protocol through which every kind of model enters the pipeline."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.segmentation import Segmentation
from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.core.tiling import Halo, Tile
from napari_flim_mbnet.core.trained import TrainedOn
from napari_flim_mbnet.settings.base import Settings

MAX_COUNT = 1000  # of channels, classes, hidden units, or image pixels in a working pixel
MIN_LENGTH, MAX_LENGTH = 0.01, 1e6  # in pixels


class ObjectSizes(NamedTuple):
    """What the joining of a stack's planes must know of a model's objects."""

    diameters: Sequence[float]
    """The usual ones, in the model's pixels. Only the smallest and the largest matter."""
    kinds: Sequence[Sequence[int]] | None = None
    """The classes that make up each kind of object, the outermost first. By default, one each."""
    sure_score: float = 0.85
    """Under this score, an object in one plane is weaker evidence of an object in space."""
    outlines_haze: bool = False
    """Whether the model also outlines the faint blur above and below an object."""


class Model(Stored):
    """Anything that finds objects in the (C, H, W) raw planes of an image.

    The planes have the model's `channels`, at the pixel size that it was `trained_on`.
    A `diameter` is that of a usual object in those planes. It is None unless the model
    `takes_diameter`.
    """

    trained_on: TrainedOn = TrainedOn()

    takes_diameter: ClassVar[bool] = False
    """Whether it can count objects of another size than those that it learned from."""
    converts_colour: ClassVar[bool] = False
    """Whether it takes grey for colour, and colour for grey."""

    if TYPE_CHECKING:  # each model has these, as a field or as a property

        @property
        def kind(self) -> str: ...
        @property
        def settings(self) -> Settings: ...
        @property
        def channels(self) -> int: ...
        @property
        def class_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def segment(
        self,
        planes: np.ndarray,
        diameter: float | None = None,
        *,
        tile: Tile | None = None,
        progress: Progress = silent,
    ) -> Segmentation:
        """Predict, and turn the prediction into objects. With `tile`, the planes are a part."""

    @abstractmethod
    def halo(self, diameter: float | None = None) -> Halo | None:
        """How far the model looks, or None if an object depends on the whole image."""

    @abstractmethod
    def statistics(self, planes: Array, diameter: float | None = None) -> Any:
        """What each tile needs to know of the whole image, whose planes may be lazy and vast.

        Pixels that were not imaged are NaN. `preprocessing.sampling` passes over them.
        """

    @abstractmethod
    def object_sizes(self, diameter: float | None = None) -> ObjectSizes: ...

    @abstractmethod
    def describe(self, citation: int) -> str:
        """For a methods paragraph: "a network that ...", citing its paper as [citation]."""

    def for_channels(self, channels: int) -> "Model":
        """The model for an image with so many channels. Only `cells` adapts to them."""
        return self

    def find_diameter(self, planes: Array) -> float | None:
        """The diameter for a whole image, whose planes may be lazy, if the user gave none."""
        return None

    def pool_statistics(self, statistics: Sequence[Any], thickness: float) -> Sequence[Any]:
        """Steady the `statistics` of a stack's planes, of which an object spans `thickness`."""
        return statistics

    def drop_enlarged_noise(self, found: Segmentation, planes: Array) -> Segmentation:
        """For an image that was enlarged for the model. The planes are the image's own pixels."""
        return found

    def check(self) -> None:
        """Raise a `ValueError` that names the first part that training cannot have given.

        A file with a valid checksum may still be faulty. Compiled loops trust their arrays'
        shapes, and sizes decide how much memory a count takes.
        """
        known, names = self.trained_on, self.class_names
        require("classes", len(set(names)) == len(names) <= MAX_COUNT and all(names))
        require("channels", 1 <= self.channels <= MAX_COUNT)
        require("channels", len(set(known.channels)) == len(known.channels))
        require("channels", all(index < len(known.channel_labels) for index in known.channels))


def require(part: str, holds: bool | np.bool_) -> None:
    if not holds:
        raise ValueError(f"its {part} cannot be those of a trained model")


def are_lengths(*values: float | np.ndarray) -> bool:
    return all(np.all((value >= MIN_LENGTH) & (value <= MAX_LENGTH)) for value in values)
