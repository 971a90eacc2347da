"""Bounded samples of an image, from which its statistics are taken.

In the planes that statistics are taken from, a pixel that was not imaged is NaN.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.core.lazy import Array

_SCATTERED_PIXELS = 8192


class BlockGrid(NamedTuple):
    """Equal blocks that are spread evenly over an image, from frame to frame."""

    tops: np.ndarray
    lefts: np.ndarray
    height: int
    width: int

    @classmethod
    def over(cls, shape: tuple[int, ...], side: int, most: int) -> "BlockGrid":
        """At most `most` blocks along each axis of an (H, W) image. They do not overlap."""
        height, width = min(side, shape[0]), min(side, shape[1])
        tops = np.linspace(0, shape[0] - height, min(shape[0] // height, most))
        lefts = np.linspace(0, shape[1] - width, min(shape[1] // width, most))
        return cls(tops.astype(np.int64), lefts.astype(np.int64), height, width)

    def centres(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Each block's y and x, row by row, where the (H, W) image runs from -1 to 1."""
        y = (2 * self.tops + self.height - 1) / max(shape[0] - 1, 1) - 1
        x = (2 * self.lefts + self.width - 1) / max(shape[1] - 1, 1) - 1
        return np.repeat(y, len(x)), np.tile(x, len(y))

    def mosaic(self, planes: Array) -> np.ndarray:
        """The blocks of (C, H, W) planes side by side. Lazy planes are read a band at a time."""
        columns = (self.lefts[:, None] + np.arange(self.width)).ravel()
        if isinstance(planes, np.ndarray) or planes.size <= 4 * len(planes) * len(columns) ** 2:
            rows = (self.tops[:, None] + np.arange(self.height)).ravel()
            return planes[:].take(rows, axis=1).take(columns, axis=2)

        def read_band(top: int) -> np.ndarray:
            return planes[:, top : top + self.height].take(columns, axis=2)

        return np.hstack(each(read_band, self.tops.tolist()))

    def split(self, mosaic: np.ndarray) -> np.ndarray:
        """The (N, C, height, width) blocks of a `mosaic`, row by row."""
        blocks = mosaic.reshape(len(mosaic), len(self.tops), self.height, -1, self.width)
        return blocks.transpose(1, 3, 0, 2, 4).reshape(-1, len(mosaic), self.height, self.width)


class Blocks(NamedTuple):
    pixels: np.ndarray
    """(N, C, side, side) float32."""
    y: np.ndarray
    """(N,) centres, where the image runs from -1 to 1."""
    x: np.ndarray


def sample_blocks(planes: Array, side: int = 8, most: int = 48) -> Blocks:
    """Wholly imaged blocks of (C, H, W) planes, of up to `most` by `most` that are spread evenly.

    If no block is wholly imaged, there is one block of zeros.
    """
    grid = BlockGrid.over(planes.shape[1:], side, most)
    pixels = grid.split(grid.mosaic(planes)).astype(np.float32, copy=False)
    y, x = grid.centres(planes.shape[1:])
    imaged = ~np.isnan(pixels.sum(axis=(1, 2, 3)))
    if not imaged.any():
        return Blocks(np.zeros_like(pixels[:1]), y[:1], x[:1])
    return Blocks(pixels[imaged], y[imaged], x[imaged])


def scattered_pixels(planes: np.ndarray, imaged: np.ndarray | None = None) -> np.ndarray:
    """(C, N) float32 pixels from all over (C, H, W) planes, or from their (H, W) `imaged` part.

    Unlike a grid, they cannot fall in with the seams of a mosaic.
    """
    down, across = _even_scatter()
    rows = (down * planes.shape[1]).astype(int)
    columns = (across * planes.shape[2]).astype(int)
    if imaged is not None and imaged[rows, columns].any():
        chosen = imaged[rows, columns]
        rows, columns = rows[chosen], columns[chosen]
    return np.ascontiguousarray(planes[:, rows, columns], np.float32)


@cache
def _even_scatter() -> tuple[np.ndarray, np.ndarray]:
    """A Fibonacci lattice in the unit square."""
    steps = np.arange(_SCATTERED_PIXELS) + 0.5
    golden_ratio = (1 + 5**0.5) / 2
    return steps / _SCATTERED_PIXELS, steps * golden_ratio % 1


def quantiles(values: np.ndarray, *shares: float) -> np.ndarray:
    """Of all values, by the nearest rank, without the overhead of `np.quantile` on a few."""
    ranks = np.round(np.array(shares) * (values.size - 1)).astype(int)
    return np.sort(values, axis=None)[ranks]
