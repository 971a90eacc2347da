"""Markers as groups of pixels, and the patches around those pixels."""

from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.jit import jit

_MOST_PIXELS = 400  # of one marker; a longer stroke is thinned evenly
_MOST_ROUNDS = 50
_CLICK_SPACING = 16  # pixels along a stroke
_MOST_CLICKS = 12  # of one stroke


class Marker(NamedTuple):
    """One disk or stroke."""

    image: int
    pixels: np.ndarray
    """(N, 2) positions."""
    label: int
    """0 is background, and classes count from 1."""
    binds: bool = True
    """Whether the result must obey it. One that stands for a correction only teaches."""

    def thinned(self, most: int = _MOST_PIXELS) -> "Marker":
        return self._replace(pixels=self.pixels[:: -(-len(self.pixels) // most)])

    def shrunk(self, factor: int) -> "Marker":
        """On a coarser grid, with each pixel once."""
        pixels = self.pixels // factor
        return self._replace(pixels=np.unique(pixels, axis=0) if len(pixels) > 1 else pixels)

    def as_disk(self, radius: float, shape: tuple[int, ...]) -> "Marker":
        """Turn a click into a disk, cut at the frame. A stroke stays as it is."""
        if len(self.pixels) > 1:
            return self
        offsets = np.indices([2 * int(radius) + 1] * 2).reshape(2, -1).T - int(radius)
        pixels = self.pixels + offsets[np.hypot(*offsets.T) <= radius]
        return self._replace(pixels=pixels[((pixels >= 0) & (pixels < shape)).all(axis=1)])


def clicks_of(marker: Marker) -> list[Marker]:
    """Markers of one pixel each: the middle of a disk, or evenly spaced ones along a stroke."""
    if len(marker.pixels) == 1:
        return [marker]
    axis = np.ptp(marker.pixels, axis=0).argmax()
    pixels = marker.pixels[np.argsort(marker.pixels[:, axis], kind="stable")]
    count = min(np.ptp(pixels[:, axis]) // _CLICK_SPACING + 1, _MOST_CLICKS, len(pixels))
    pieces = np.array_split(pixels, count)
    middles = [
        piece[np.square(piece - piece.mean(axis=0)).sum(axis=1).argmin()] for piece in pieces
    ]
    return [marker._replace(pixels=middle[None]) for middle in middles]


def patches(features: np.ndarray, points: np.ndarray, size: int, dilation: int = 1) -> np.ndarray:
    """(N, C, size, size) patches of (C, H, W) features. Past the frame, the edge repeats."""
    offsets = (np.arange(size) - size // 2) * dilation
    rows = np.minimum(np.maximum(points[:, 0, None] + offsets, 0), features.shape[1] - 1)
    columns = np.minimum(np.maximum(points[:, 1, None] + offsets, 0), features.shape[2] - 1)
    return features[:, rows[:, :, None], columns[:, None, :]].swapaxes(0, 1)


def cluster_centres(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The k-means centres of (N, D) rows, or the rows themselves if there are no more."""
    if len(rows) <= count:
        return rows
    centres = np.empty((count, rows.shape[1]), np.float32)
    _k_means(
        np.array(rows, np.float32, order="C"), np.random.default_rng(seed).random(count), centres
    )
    return centres


@jit(fastmath=True, error_model="numpy")
def _k_means(rows: np.ndarray, draws: np.ndarray, centres: np.ndarray) -> None:
    """Lloyd's algorithm from a k-means++ start. There are dozens of small ones for each click, and
    scikit-learn takes longer to check one's input than this takes to run."""
    (count, size), clusters = rows.shape, len(centres)
    gaps, owners, sums = np.empty(count), np.empty(count, np.int64), np.empty(size)
    for row in range(count):
        gaps[row], owners[row] = 1, -1
    for turn in range(_MOST_ROUNDS):
        changed = False
        for k in range(clusters):
            if not turn:
                left, first = 0.0, 0
                for row in range(count):
                    left += gaps[row] * draws[k]
                while first < count - 1 and left >= gaps[first]:
                    left, first = left - gaps[first], first + 1
                for d in range(size):
                    centres[k, d] = rows[first, d]
            for row in range(count):
                gap = np.float32(0)
                for d in range(size):
                    gap += (rows[row, d] - centres[k, d]) * (rows[row, d] - centres[k, d])
                if not k or gap < gaps[row]:
                    gaps[row], owners[row] = gap, k
        for k in range(clusters):
            members = 0
            for row in range(count):
                if owners[row] == k:
                    for d in range(size):
                        sums[d] = rows[row, d] + (sums[d] if members else 0)
                    members += 1
            for d in range(size if members else 0):  # a flat marker has one distinct patch
                mean = np.float32(sums[d] / members)
                changed, centres[k, d] = changed | (mean != centres[k, d]), mean
        if not changed:
            break
