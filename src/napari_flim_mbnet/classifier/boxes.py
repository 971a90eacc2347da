"""Boxes are (N, 4) rows of ymin, xmin, ymax, xmax. Pixel (i, j) is the box (i, j, i + 1, j + 1)."""

import numpy as np
from scipy import ndimage

CORNERS = ["ymin", "xmin", "ymax", "xmax"]
SAME_OBJECT = 0.5
"""The IoU above which two verdicts are on one object."""
_SAME_IOU = 0.35
_SAME_INSIDE = 0.7


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def extents(boxes: np.ndarray) -> np.ndarray:
    """(N, 2) heights and widths."""
    return boxes[:, 2:] - boxes[:, :2]


def sizes(boxes: np.ndarray) -> np.ndarray:
    """The root mean square of height and width, which stays the same when an ellipse turns."""
    return np.sqrt(np.mean(extents(boxes) ** 2.0, axis=1))


def around(middles: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Boxes from (N, 2) centres and extents that broadcast to them."""
    return np.hstack([middles - spans / 2, middles + spans / 2])


def whole(shape: tuple[int, ...]) -> np.ndarray:
    """The one box of a whole (..., H, W) image."""
    return np.array([[0, 0, *shape[-2:]]], float)


def clip(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return boxes.clip(0, np.tile(shape[-2:], 2))


def boxes_of(labels: np.ndarray) -> np.ndarray:
    """The boxes of objects that are numbered from 1 without gaps."""
    found = [(r.start, c.start, r.stop, c.stop) for r, c in ndimage.find_objects(labels)]
    return np.array(found, float).reshape(-1, 4)


def _shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    low = np.maximum(first[:, None, :2], second[:, :2])
    return (np.minimum(first[:, None, 2:], second[:, 2:]) - low).clip(0).prod(axis=2)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) intersections over unions."""
    shared = _shared(first, second)
    union = extents(first).prod(axis=1)[:, None] + extents(second).prod(axis=1) - shared
    return shared / np.maximum(union, 1e-9)


def suppress(boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The indices of one box for each object, best first.

    A box gives way to a better one that it overlaps much, or that is of its class and lies inside
    it or around it. So a platelet may lie on a red cell, but no egg in an egg.
    """
    areas = extents(boxes).prod(axis=1)
    left, kept = np.argsort(-scores, kind="stable"), []
    while len(left):
        best, left = left[:1], left[1:]
        kept.append(best[0])
        inside = _shared(boxes[best], boxes[left])[0] / np.minimum(areas[best], areas[left])
        same = iou(boxes[best], boxes[left])[0] > _SAME_IOU
        left = left[~(same | ((inside > _SAME_INSIDE) & (classes[left] == classes[best])))]
    return np.array(kept, int)
