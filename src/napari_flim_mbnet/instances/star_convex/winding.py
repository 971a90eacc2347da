"""Objects that bend, such as worms and band nuclei, take several outlines end to end."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.compiled.distance import nearest_labels
from napari_flim_mbnet.compiled.smoothing import gaussian
from napari_flim_mbnet.instances.watershed import split


def _bands(mask: np.ndarray, neck: float) -> tuple[np.ndarray, np.ndarray]:
    """The mask's regions between necks, and its depth."""
    depth = gaussian(nearest_labels(~mask, np.inf)[0], 1, 4)
    return split(mask, depth, neck), depth


def are_pieces(labels: np.ndarray, objects: Sequence[int], salient: np.ndarray) -> list[bool]:
    """Whether each of some objects runs on in the `salient` mask, with no neck and no widening.

    Touching cells have a neck between them, and a clump is thicker than its cells.
    """
    bands, depth = _bands(salient | np.isin(labels, objects), neck=0.85)
    boxes, areas = ndimage.find_objects(labels), np.bincount(bands.ravel())
    found = []
    for label in objects:
        box = boxes[label - 1]
        inside = labels[box] == label
        band = np.bincount(bands[box][inside]).argmax()
        thin = depth[bands == band].max() < 1.2 * depth[box][inside].max()
        slender = areas[band] > 2.5 * np.pi * depth[box][inside].max() ** 2
        found.append(bool(thin and slender and areas[band] > 1.5 * inside.sum()))
    return found


def join_pieces(labels: np.ndarray, objects: np.ndarray, salient: np.ndarray) -> None:
    """Let some objects run on in the `salient` mask up to a deep neck, in place."""
    in_objects = np.isin(labels, objects)
    bands, _ = _bands(in_objects | (salient & (labels == 0)), neck=0.5)
    owners = np.zeros(bands.max() + 1, labels.dtype)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if label in objects and box:
            owners[np.bincount(bands[box][labels[box] == label]).argmax()] = label
    labels[bands > 0] = owners[bands[bands > 0]]
