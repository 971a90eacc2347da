"""From boxes to a label image."""

import numpy as np

from napari_flim_mbnet.classifier.boxes import sizes

_SMALL = 0.6  # of the other's size


def paint_ellipses(
    boxes: np.ndarray, tilts: np.ndarray, shape: tuple[int, ...], corner: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """(H, W) labels from 1: in each box, the ellipse of that tilt that touches all four sides.

    A pixel in several goes to the one whose middle it is relatively nearest, but a small
    object on a large one stays whole. The labels' first pixel is the boxes' `corner`.
    """
    labels, nearest = np.zeros(shape, np.int32), np.full(shape, np.inf, np.float32)
    size = np.append(0, sizes(boxes))
    for label in 1 + np.argsort(-size[1:], kind="stable"):
        box, tilt = boxes[label - 1].round().astype(int) - np.tile(corner, 2), tilts[label - 1]
        ends = [(low, max(high, low + 1)) for low, high in box.reshape(2, 2).T]
        part = tuple(slice(*np.clip(pair, 0, size)) for pair, size in zip(ends, shape, strict=True))
        y, x = (
            (2 * np.arange(span.start, span.stop) + 1 - low - high) / (high - low)
            for span, (low, high) in zip(part, ends, strict=True)
        )
        radius = (y[:, None] ** 2 - 2 * tilt * y[:, None] * x + x**2) / (1 - tilt**2)
        won = (radius <= 1) & (
            (radius < nearest[part]) | (size[label] < _SMALL * size[labels[part]])
        )
        labels[part][won], nearest[part][won] = label, radius[won]
    return labels
