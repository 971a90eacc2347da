"""Redraw rough outlines on the image's own pixels, with Dynamic Trees in a band around them."""

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.flim.dynamic_trees import dynamic_trees
from napari_flim_mbnet.scaling import enlarge

# The band, in radii from the rough outline. Each unit of log odds shifts it by `_PULL`.
_INSIDE, _OUTSIDE, _PULL = 0.15, 0.3, 0.08
_LEVELS = 80  # whole arc weights per unit of levelled contrast


def redraw(
    labels: np.ndarray, odds: np.ndarray, radii: np.ndarray, image: np.ndarray, factor: int
) -> np.ndarray:
    """Turn (h, w) labels into (H, W) labels of the levelled (C, H, W) `image`.

    `odds` are the working pixels' log odds of being in an object, and `radii` the typical radius
    of each object's kind. Every object survives, in one piece or more.
    """
    shape = image.shape[1:]
    if not labels.any():
        return np.zeros(shape, np.int32)
    outside, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    inside = ndimage.distance_transform_edt(labels)
    owners = labels[*nearest]
    depth = np.where(labels > 0, inside - 0.5, 0.5 - outside) / radii[owners - 1]
    sureness = (depth + _PULL * np.clip(odds, -4, 4)).astype(np.float32)
    peaks = np.zeros(len(radii) + 1)
    np.maximum.at(peaks, labels, inside)
    cores = 2 * inside > peaks[owners]

    def blocks(small: np.ndarray) -> np.ndarray:
        return small.repeat(factor, 0).repeat(factor, 1)[: shape[0], : shape[1]]

    sureness = enlarge(sureness[None], factor, shape)[0]
    seeds = np.where((sureness > _INSIDE) | blocks(cores), 1, 2 * (sureness < -_OUTSIDE))
    grown = dynamic_trees(image * _LEVELS, seeds) == 1
    # A majority vote takes off the spurs that noise lets the trees grow.
    smooth = ndimage.uniform_filter(grown.astype(np.float32), 2 * factor - 1) > 0.5
    return blocks(owners) * (smooth | blocks(cores))
