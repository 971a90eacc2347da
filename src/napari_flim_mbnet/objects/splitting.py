"""Split touching objects along the valleys of a height map."""

import numba
import numpy as np
from scipy import ndimage


def split(mask: np.ndarray, height: np.ndarray, neck: float, least_peak: float = 0) -> np.ndarray:
    """Label a mask of any dimension with one object for each distinct peak of `height`.

    `height` is positive and highest in the objects' middles: a distance transform, or a network's
    estimate of one. Two hills stay one object if their saddle reaches `neck` times the lower peak,
    or if that peak is under `least_peak`. Only face neighbours touch. Ties go to the pixel that
    comes first in raster order, and labels count from 1 in raster order.
    """
    heights = np.pad(np.asarray(height, np.float32), 1)
    pixels = np.flatnonzero(np.pad(mask, 1))
    order = pixels[np.argsort(-heights.ravel()[pixels], kind="stable")]
    steps = np.array(heights.strides) // heights.itemsize
    neighbours = np.concatenate([-steps, steps])
    labels = _flood(heights.ravel(), pixels, order, neighbours, neck, least_peak)
    return np.ascontiguousarray(labels.reshape(heights.shape)[(slice(1, -1),) * mask.ndim])


@numba.njit(cache=True, nogil=True)
def _summit(parent: np.ndarray, pixel: int) -> int:
    while parent[pixel] != pixel:
        parent[pixel] = parent[parent[pixel]]
        pixel = parent[pixel]
    return pixel


@numba.njit(cache=True, nogil=True)
def _flood(
    height: np.ndarray,
    pixels: np.ndarray,
    order: np.ndarray,
    neighbours: np.ndarray,
    neck: float,
    least_peak: float,
) -> np.ndarray:
    """Lower the water level: each pixel joins its highest neighbour, and hills merge at saddles."""
    parent = np.full(height.size, -1, np.int64)
    for pixel in order:
        best = -1
        for step in neighbours:
            other = pixel + step
            if parent[other] >= 0 and (best < 0 or height[other] > height[best]):
                best = other
        parent[pixel] = pixel if best < 0 else _summit(parent, best)
        for step in neighbours:
            if parent[pixel + step] < 0:
                continue
            high, low = _summit(parent, pixel), _summit(parent, pixel + step)
            if height[low] > height[high]:
                high, low = low, high
            if height[pixel] >= neck * height[low] or height[low] < least_peak:
                parent[low] = high
    labels = np.zeros(height.size, np.int32)
    count = 0
    for pixel in pixels:
        summit = _summit(parent, pixel)
        if labels[summit] == 0:
            count += 1
            labels[summit] = count
        labels[pixel] = labels[summit]
    return labels


def fill_holes(mask: np.ndarray, largest: float) -> np.ndarray:
    """Fill the holes of at most `largest` pixels that do not reach the frame."""
    holes, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    small = np.bincount(holes.ravel()) <= largest
    small[holes.flat[0]] = False
    return mask | small[holes[(slice(1, -1),) * mask.ndim]]
