"""How large the window is through which a network sees a box."""

import numpy as np
from pydantic import PositiveFloat

from napari_flim_mbnet.classifier.boxes import around, centres, extents, sizes, whole
from napari_flim_mbnet.core.stored import Stored

SIDES = {"compact": 64, "paper": 128}
"""Of each network's window, in pixels."""
_PICTURE_SLACK = 1.25


class Framing(Stored):
    """How a model frames a box. One that began with a picture of each object frames it alike."""

    context: PositiveFloat
    square: bool
    pictures: tuple[PositiveFloat, PositiveFloat] | None = None
    """The sizes of the smallest and the largest of those pictures."""

    def windows(self, boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """The windows of some boxes in an image of this shape."""
        size = sizes(boxes)[:, None]
        least = min(self.pictures[0], sizes(whole(shape))[0]) if self.pictures else 0
        spans = size if self.square else extents(boxes)
        return around(centres(boxes), spans * np.maximum(self.context, least / size))

    def is_picture(self, shape: tuple[int, ...]) -> bool:
        """Whether an image is one more picture of one object, and no field to be searched."""
        return bool(self.pictures and sizes(whole(shape))[0] <= _PICTURE_SLACK * self.pictures[1])
