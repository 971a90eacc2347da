"""Markers as groups of pixels, and the patches around those pixels."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

_MOST_PIXELS = 400  # of one marker; a longer stroke is thinned evenly


class Marker(NamedTuple):
    """One disk or stroke."""

    image: int
    pixels: np.ndarray
    """(N, 2) positions."""
    label: int
    """0 is background, and classes count from 1."""

    def thinned(self, most: int = _MOST_PIXELS) -> "Marker":
        return self._replace(pixels=self.pixels[:: -(-len(self.pixels) // most)])

    def as_disk(self, radius: float, shape: tuple[int, ...]) -> "Marker":
        """Turn a click into a disk, cut at the frame. A stroke stays as it is."""
        if len(self.pixels) > 1:
            return self
        offsets = np.indices([2 * int(radius) + 1] * 2).reshape(2, -1).T - int(radius)
        pixels = self.pixels + offsets[np.hypot(*offsets.T) <= radius]
        return self._replace(pixels=pixels[((pixels >= 0) & (pixels < shape)).all(axis=1)])


def patches(features: np.ndarray, points: np.ndarray, size: int, dilation: int = 1) -> np.ndarray:
    """(N, C, size, size) patches of (C, H, W) features. Past the frame, the edge repeats."""
    offsets = (np.arange(size) - size // 2) * dilation
    rows = np.clip(points[:, 0, None] + offsets, 0, features.shape[1] - 1)
    columns = np.clip(points[:, 1, None] + offsets, 0, features.shape[2] - 1)
    return np.moveaxis(features[:, rows[:, :, None], columns[:, None, :]], 0, 1)


def cluster_centres(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The k-means centres of (N, D) rows, or the rows themselves if there are no more."""
    if len(rows) <= count:
        return rows
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a flat marker has one distinct patch
        return KMeans(count, n_init=1, random_state=seed).fit(rows).cluster_centers_
