"""How thick and wide the objects of a stack are, and the lengths that follow from that."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

_STRIDE = 0.1  # of the thickness, between the planes that the model is run on
_WIDEST_BLUR = 15  # pixels; wider objects need no more smoothing within a plane


class StackShape(NamedTuple):
    thickness: float
    """About how many planes an object spans."""
    width: float
    """Of a usual object of the largest kind, in pixels."""
    kinds: Sequence[Sequence[int]]
    """The classes of each kind, the outermost first. Most kinds have one."""
    sure_score: float = 0.85
    """Under this score, a section is weaker evidence of an object."""
    outlines_haze: bool = False
    """If so, an object's largest sections may be mere haze, and its clearest ones stand for it."""

    @property
    def stride(self) -> int:
        return max(int(_STRIDE * self.thickness), 1)

    def planes(self, depth: int) -> list[int]:
        """Those that are worth running a model on. Each is the middle one of `stride` planes."""
        return [(z + min(z + self.stride, depth)) // 2 for z in range(0, depth, self.stride)]

    def smooth(self, volume: np.ndarray, share: float, stride: int = 1) -> np.ndarray:
        """Blur float32 planes in place, by a `share` of an object's size.

        The planes lie `stride` apart. Where objects are one plane thick, nothing changes.
        """
        along_z = share * self.thickness
        in_plane = min(along_z, self.width * share / 1.5, _WIDEST_BLUR * share)
        deviations = (along_z / stride, in_plane, in_plane)
        return ndimage.gaussian_filter(
            volume, deviations, output=volume, mode="nearest", truncate=2
        )
