"""Obey the markers in the stack that they were made for, where the planes' votes do not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.core.segmentation import Segmentation, renumbered
from napari_flim_mbnet.core.trained import StackConstraint

_ADDED = 0.3  # the radius of an object that is made for a pin, as a share of the usual extent
_INNER = 2  # voxels from an object's surface; a background pin that is nearer refuses nothing


def obey(
    pins: Sequence[StackConstraint],
    rooms: Sequence[int],
    found: Segmentation,
    keep: np.ndarray,
    kinds: Sequence[Sequence[int]],
    extent: tuple[float, float],
) -> Segmentation:
    """The (Z, H, W) candidates to `keep`, after the pins have had their say.

    `rooms` has the label of the candidate that each pin lies in or beside, or 0. `extent` is an
    object's usual thickness and width.
    """
    labels, keep = found.labels, np.append(False, keep)
    classes, scores = list(found.classes), list(found.scores)
    outer = {part: kind[0] for kind in kinds for part in kind}
    margin = (min(int(extent[0] / 4), _INNER), _INNER, _INNER)
    for pin in (pin for pin in pins if not pin.label):
        around = labels[_box(pin.point, margin)]
        keep[around.flat[0]] &= around.min() != around.max()
    boxes = ndimage.find_objects(labels, len(classes)) if pins else []
    lost = []
    for pin, room in zip(pins, rooms, strict=True):
        if pin.label and room and boxes[room - 1]:
            scores[room - 1] = scores[room - 1] if keep[room] else 1
            keep[room], classes[room - 1] = True, outer[pin.label - 1]
        elif pin.label:
            lost.append(pin)
    labels = labels * keep[labels]
    radii = np.maximum(_ADDED * np.array([*extent, extent[1]]), 0.5)
    for pin in lost:
        box = _box(pin.point, radii.astype(int))
        # Pins that lie close together, as those of a stroke do, are on one object.
        label = labels[box].max()
        if label <= found.count:
            classes, scores = [*classes, outer[pin.label - 1]], [*scores, 1]
            label = len(classes)
        places = zip(np.ogrid[box], pin.point, radii, strict=True)
        ball = np.less_equal(sum(((at - middle) / radius) ** 2 for at, middle, radius in places), 1)
        free = labels[box]
        free[ball[*map(slice, free.shape)] & (free == 0)] = label
    return renumbered(
        replace(found, labels=labels, classes=np.array(classes, int), scores=np.array(scores))
    )


def _box(point: Sequence[int], radii: Sequence[int] | np.ndarray) -> tuple[slice, ...]:
    return tuple(slice(max(p - r, 0), p + r + 1) for p, r in zip(point, radii, strict=True))
