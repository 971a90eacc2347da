"""What the network learns to predict from a label image."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.segmentation import find_boundaries

from napari_flim_mbnet.compiled.jit import jit

_PLATEAU = 0.7  # of an object's greatest depth, from where its height is 1
_RIM_SPEED = 0.2  # paths to the centre are slow along the rim, so they lead inwards first


class Targets(NamedTuple):
    """(H, W) maps, and one thickness for each label."""

    distance: np.ndarray
    """To the nearest outline, in pixels. It is negative outside objects."""
    height: np.ndarray
    """0 on an object's outline, and 1 in its middle."""
    flow: np.ndarray
    """(2, H, W) unit vectors along the quickest path to the object's centre, and 0 outside."""
    from_centre: np.ndarray
    """The length of that path."""
    thickness: np.ndarray
    """From label 0 on: six times the mean distance to the outline, which is a disk's diameter.
    Unlike an area, it does not grow with the length of a rod or a worm."""


def targets_of(labels: np.ndarray) -> Targets:
    """For an (H, W) label image. The frame is no outline."""
    labels = np.ascontiguousarray(labels, np.int32)
    inside = labels > 0
    distance = (ndimage.distance_transform_edt(~find_boundaries(labels)) + 0.5).astype(np.float32)
    distance[~inside] *= -1
    areas = np.bincount(labels.ravel())
    thickness = 6 * np.bincount(labels.ravel(), distance.ravel()) / np.maximum(areas, 1)
    deepest = np.full(len(areas), 0.5, np.float32)
    np.maximum.at(deepest, labels[inside], distance[inside])
    height = np.clip(distance / (_PLATEAU * deepest[labels]), 0, 1)

    times = np.full(np.add(labels.shape, 2), 1e6, np.float32)
    rows, columns = _centres(labels, distance, height)
    times[rows + 1, columns + 1] = 0
    flow = np.zeros((2, *labels.shape), np.float32)
    _travel(np.pad(labels, 1), 1 / (_RIM_SPEED + height), times, flow)
    from_centre = np.where(inside, np.minimum(times[1:-1, 1:-1], 1e3), 0)
    return Targets(distance, height, flow, from_centre, thickness)


def _centres(
    labels: np.ndarray, distance: np.ndarray, height: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of each object, the pixel of its plateau that is nearest to the middle of its bulk."""
    rows, columns = np.nonzero(labels)
    owners, weights = labels[rows, columns], np.square(distance[rows, columns])
    totals = np.maximum(np.bincount(owners, weights), 1e-9)
    middles = [np.bincount(owners, weights * places) / totals for places in (rows, columns)]
    gaps = np.hypot(rows - middles[0][owners], columns - middles[1][owners])
    order = np.lexsort((gaps + 1e4 * (height[rows, columns] < 1), owners))
    nearest = order[np.unique(owners[order], return_index=True)[1]]
    return rows[nearest], columns[nearest]


@jit()
def _travel(labels: np.ndarray, slowness: np.ndarray, times: np.ndarray, flow: np.ndarray) -> None:
    """Solve the eikonal equation in each object by fast sweeping (Zhao 2005).

    `labels` and `times` have a margin of one pixel. `flow` gets the direction of falling time.
    """
    height, width = slowness.shape
    far = np.float32(1e6)
    for sweep in range(12):
        for row in range(height):
            y = row + 1 if sweep & 1 else height - row
            for column in range(width):
                x = column + 1 if sweep & 2 else width - column
                label = labels[y, x]
                if label == 0:
                    continue
                above = times[y - 1, x] if labels[y - 1, x] == label else far
                below = times[y + 1, x] if labels[y + 1, x] == label else far
                left = times[y, x - 1] if labels[y, x - 1] == label else far
                right = times[y, x + 1] if labels[y, x + 1] == label else far
                vertical, horizontal = min(above, below), min(left, right)
                step, gap = slowness[y - 1, x - 1], abs(vertical - horizontal)
                if gap >= step:
                    time = min(vertical, horizontal) + step
                else:
                    time = (vertical + horizontal + np.sqrt(2 * step * step - gap * gap)) / 2
                if time < times[y, x]:
                    times[y, x] = time
                    down = max(time - vertical, 0) / step
                    across = max(time - horizontal, 0) / step
                    flow[0, y - 1, x - 1] = down if below < above else -down
                    flow[1, y - 1, x - 1] = across if right < left else -across
