"""Obey the markers in the stack that they were made for, where the planes' votes do not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.core.segmentation import Segmentation, renumbered
from napari_flim_mbnet.core.trained import StackConstraint
from napari_flim_mbnet.stacks.shape import StackShape

_ADDED = 0.3  # the radius of an object that is made for a marker, as a share of the usual size
_INNER = 2  # voxels from an object's surface; a background marker that is nearer refuses nothing


def obey(
    markers: Sequence[StackConstraint],
    basins: Sequence[int],
    candidates: Segmentation,
    keep: np.ndarray,
    shape: StackShape,
) -> Segmentation:
    """The (Z, H, W) candidates to `keep`, after the markers have had their say.

    `basins` has the label of the candidate that each marker lies in or beside, or 0.
    """
    labels = candidates.labels
    keep = np.append(False, keep)  # by label
    classes, scores = list(candidates.classes), list(candidates.scores)
    outermost = {part: kind[0] for kind in shape.kinds for part in kind}

    margin = (min(int(shape.thickness / 4), _INNER), _INNER, _INNER)
    for marker in markers:
        around = labels[_box(marker.point, margin)]
        if not marker.label and around.min() == around.max():
            keep[around.flat[0]] = False

    boxes = ndimage.find_objects(labels, len(classes)) if markers else []
    without_candidate = []
    for marker, label in zip(markers, basins, strict=True):
        if marker.label and label and boxes[label - 1]:
            if not keep[label]:
                scores[label - 1] = 1
            keep[label] = True
            classes[label - 1] = outermost[marker.label - 1]
        elif marker.label:
            without_candidate.append(marker)
    labels = labels * keep[labels]

    radii = np.maximum(_ADDED * np.array([shape.thickness, shape.width, shape.width]), 0.5)
    for marker in without_candidate:
        # Markers that lie close together, as those of a stroke do, are on one object.
        label = labels[_box(marker.point, radii.astype(int))].max()
        if label <= candidates.count:
            classes.append(outermost[marker.label - 1])
            scores.append(1)
            label = len(classes)
        _paint_ellipsoid(labels, marker.point, radii, label)
    found = replace(candidates, labels=labels, classes=np.array(classes, int))
    return renumbered(replace(found, scores=np.array(scores)))


def _paint_ellipsoid(
    labels: np.ndarray, centre: Sequence[int], radii: np.ndarray, label: int
) -> None:
    """On the background only."""
    box = _box(centre, radii.astype(int))
    axes = zip(np.ogrid[box], centre, radii, strict=True)
    inside = np.less_equal(sum(((at - middle) / radius) ** 2 for at, middle, radius in axes), 1)
    voxels = labels[box]  # fewer than the box has, at the stack's far ends
    voxels[inside[*map(slice, voxels.shape)] & (voxels == 0)] = label


def _box(point: Sequence[int], radii: Sequence[int] | np.ndarray) -> tuple[slice, ...]:
    spans = zip(point, radii, strict=True)
    return tuple(slice(max(middle - radius, 0), middle + radius + 1) for middle, radius in spans)
