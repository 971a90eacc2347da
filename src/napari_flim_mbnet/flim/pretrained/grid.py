"""Between an image, or a tile of it, and the working grid on which objects have one thickness."""

import hashlib

import numpy as np

from napari_flim_mbnet.compiled.interpolation import sample
from napari_flim_mbnet.core.lazy import Array, LazyArray
from napari_flim_mbnet.core.tiling import Tile
from napari_flim_mbnet.flim.memory import recall_if_in_use
from napari_flim_mbnet.flim.network.architecture import PERIOD, THICKNESS
from napari_flim_mbnet.flim.network.weights import NetworkWeights
from napari_flim_mbnet.flim.pretrained.embedding import Embedded, embed, resized, working_window
from napari_flim_mbnet.flim.pretrained.inputs import NetworkInput, measure_brightness
from napari_flim_mbnet.instances.upsampling import labels_at
from napari_flim_mbnet.preprocessing.resampling import positions

_ALIGNMENT = 4 * PERIOD  # so that the coarsest layer's blocks of 4x4 are those of the whole image


class WorkingGrid:
    """The grid is that of the whole image, so every tile gets the same values."""

    def __init__(self, planes: np.ndarray, thickness: float, tile: Tile | None) -> None:
        self._planes = planes
        self._brightness = tile.statistics if tile else measure_brightness(planes)
        self._corner = tile.corner if tile else (0, 0)
        whole: Array = _Placed(planes, tile) if tile else planes
        self._working = resized(whole, thickness)
        self.zoom = THICKNESS / thickness
        self.factor = max(int(1 / self.zoom), 1)
        """Image pixels that a map can skip without losing detail."""
        self._spans = [
            range(
                int(start * self.zoom) // _ALIGNMENT * _ALIGNMENT,
                min(int(np.ceil((start + length) * self.zoom)), end),
            )
            for start, length, end in zip(
                self._corner, planes.shape[1:], self._working.shape[1:], strict=True
            )
        ]

    def embed(self, weights: NetworkWeights, inputs: NetworkInput) -> tuple[np.ndarray, Embedded]:
        """The normalized planes on the grid, and the body's pass over them."""
        rows, columns = self._spans
        window = working_window(self._working, rows, columns, inputs, self._brightness)
        return window, recall_if_in_use(
            lambda: (
                hashlib.sha256(window.tobytes()).digest(),
                window.shape,
                weights.digest,
                inputs.shown,
            ),
            lambda: embed(weights, inputs, window, (0, 0)),
        )

    def normalized(self, inputs: NetworkInput) -> np.ndarray:
        """The planes on their own pixels."""
        return inputs.normalize(self._planes.astype(np.float32), self._brightness)

    def crop(self, maps: np.ndarray) -> np.ndarray:
        """Without what filled them up to whole periods."""
        return np.ascontiguousarray(maps[:, : len(self._spans[0]), : len(self._spans[1])])

    def working_point(self, point: tuple[int, int]) -> tuple[int, int]:
        """For a pixel of the whole image."""
        row, column = (
            min(int((place + 0.5) * self.zoom), span.stop - 1) - span.start
            for place, span in zip(point, self._spans, strict=True)
        )
        return row, column

    def on_image(self, maps: np.ndarray, factor: int = 1) -> np.ndarray:
        """(C, h, w) maps on the planes' own pixels, or on blocks of `factor` of them."""
        return sample(maps, *self._positions(factor))

    def labels_on_image(self, labels: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Outlines run where the foreground's `logits` cross zero."""
        rows, columns = self._positions(1)
        return labels_at(labels, rows, columns, logits)

    def _positions(self, factor: int) -> list[np.ndarray]:
        return [
            positions(
                range(start // factor, -(-(start + length) // factor)),
                self.zoom * factor,
                span.start,
            )
            for start, length, span in zip(
                self._corner, self._planes.shape[1:], self._spans, strict=True
            )
        ]


class _Placed(LazyArray):
    """A tile in its whole image. Beyond the tile, its edge repeats."""

    def __init__(self, planes: np.ndarray, tile: Tile) -> None:
        self._planes, self._corner = planes, tile.corner
        self.shape, self.dtype = (len(planes), *tile.whole), planes.dtype

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        planes = self._planes[list(window[0])]
        for axis, start in enumerate(self._corner, 1):
            planes = planes.take(np.array(window[axis]) - start, axis, mode="clip")
        return planes
