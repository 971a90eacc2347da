"""What one plane of a stack tells of the objects that it cuts through."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.compiled.distance import depths
from napari_flim_mbnet.core.segmentation import Segmentation, keep_objects, object_means

_RIM = 5  # pixels across the square that clears a section's salient rim away
_WIDEST = 1.6  # of a patch, in usual widths
_RING = 9  # pixels across the square in which a section's surroundings are looked for


class Sections(NamedTuple):
    """Section `i` has the label `i + 1`. First come the model's objects.

    Then come patches that the model passed over. They may be an object's small end, or its
    section in a plane where it was missed, but they make no object by themselves.
    """

    labels: np.ndarray
    contrasts: np.ndarray
    """(N,) how far each stands out from its surroundings, in raw units."""
    scores: np.ndarray
    kinds: np.ndarray
    """(N,) each one's index among the kinds, or -1 for a patch."""


def plane_sections(
    found: Segmentation,
    planes: np.ndarray,
    likely: np.ndarray,
    kinds: Sequence[Sequence[int]],
    width: float,
) -> Sections:
    """Describe the objects that were found in raw (C, H, W) planes, and patches that are `likely`.

    Each of `kinds` lists the classes of one kind of object, the outermost first. A patch that is
    much wider than an object's usual `width` belongs to none.
    """
    labels = found.labels.astype(np.int32)
    patches = ndimage.label(likely & ~ndimage.maximum_filter(labels > 0, _RIM))[0]
    widths = [max(side.stop - side.start for side in box) for box in ndimage.find_objects(patches)]
    narrow = np.less_equal(widths, _WIDEST * width)
    patches = keep_objects(patches, narrow)
    labels[patches > 0] = patches[patches > 0] + found.count
    kind_of = {part: index for index, kind in enumerate(kinds) for part in kind}
    return Sections(
        labels,
        _contrasts(labels, planes),
        np.pad(found.scores, (0, narrow.sum())),
        np.array([*map(kind_of.get, found.classes), *[-1] * narrow.sum()], int),
    )


def _contrasts(labels: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """The root of the mean square, so that a clear egg with a dark shell stands out too."""
    count = labels.max()
    rings = ndimage.maximum_filter(labels, _RING)
    rings[ndimage.maximum_filter(labels > 0, 3)] = 0
    # In packed tissue there is no background, and a section's own rim shows what parts it.
    enclosed = np.bincount(rings.ravel(), minlength=count + 1) < _RING
    enclosed[0] = False
    if enclosed.any():
        rims = enclosed[labels] & (depths(labels) <= 1)
        rings[rims] = labels[rims]
    areas = np.bincount(rings.ravel(), minlength=count + 1).clip(1)
    squares = np.zeros(count)
    for plane in ndimage.uniform_filter(planes.astype(np.float32), 5, axes=(1, 2)):
        around = np.bincount(rings.ravel(), plane.ravel(), count + 1) / areas
        squares += object_means(labels, np.square(plane - around[labels]))
    return np.sqrt(squares)
