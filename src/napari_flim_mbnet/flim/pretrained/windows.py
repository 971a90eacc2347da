"""An image that is read and embedded only in small windows around some places."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.network.architecture import PERIOD, THICKNESS
from napari_flim_mbnet.flim.network.weights import NetworkWeights
from napari_flim_mbnet.flim.pretrained.embedding import Embedded, embed, resized, working_window
from napari_flim_mbnet.flim.pretrained.inputs import Brightness, NetworkInput

SIDE = 112
"""Of a window, in working pixels."""


@dataclass(frozen=True)
class WindowedImage:
    planes: Array
    """Raw (C, H, W)."""
    corner: tuple[int, int]
    """Where the planes begin in their image, which may have a border of padding."""
    brightness: Brightness
    inputs: NetworkInput
    weights: NetworkWeights
    name: Hashable
    """What stands for the planes in the `memory`."""
    memory: Memory
    pulse: Callable[[], None]
    """Called before each window's work, so that the user can cancel."""

    def working_points(self, points: np.ndarray, thickness: float) -> np.ndarray:
        """The working pixels that hold (..., 2) image pixels."""
        last = np.subtract(resized(self.planes, thickness).shape[1:], 1)
        return ((points - self.corner + 0.5) * THICKNESS / thickness).astype(int).clip(0, last)

    def around(self, point: np.ndarray, thickness: float, side: int = SIDE) -> Embedded:
        """The window with a working pixel near its middle, or all of an image that is small."""
        working = resized(self.planes, thickness)
        spans = []
        for place, length in zip(point.tolist(), working.shape[1:], strict=True):
            if length <= 1.5 * side:
                spans.append(range(length))
                continue
            start = round((place - side / 2) / PERIOD) * PERIOD
            start = min(max(start, 0), length + -length % PERIOD - side)
            spans.append(range(start, min(start + side, length)))
        rows, columns = spans

        def work_out() -> Embedded:
            self.pulse()
            window = working_window(working, rows, columns, self.inputs, self.brightness)
            return embed(self.weights, self.inputs, window, (rows.start, columns.start))

        key = self.name, self.weights.digest, self.inputs, thickness, rows, columns
        return self.memory.recall(key, work_out)
