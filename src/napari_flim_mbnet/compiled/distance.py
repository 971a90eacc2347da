"""Distance transforms of label images, for what SciPy's cannot do or does far more slowly."""

import numpy as np

from napari_flim_mbnet.compiled.jit import flat, jit
from napari_flim_mbnet.compiled.threads import by_rows

_TURN_BITS = 11
_FARTHEST = 2 ** (_TURN_BITS - 1) - 1  # pixels, so that a squared distance and a turn fit 32 bits


def nearest_labels(labels: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's float32 distance to the nearest labelled one of (H, W) `labels`, and its label.

    Where there is none within `reach`, or 1,000 pixels, the distance is more than that and the
    label may be 0. Of equals, the nearer column wins, and then the left and the upper one.
    """
    (height, width), far = labels.shape, int(min(reach + 1, _FARTHEST))
    gaps, owners = np.empty(labels.shape, np.float32), np.empty(labels.shape, np.int32)
    _along_columns(flat(labels, np.int32), np.float32(far), gaps, owners)
    by_rows(lambda *rows: _along_rows(gaps, owners, *rows), height, width)
    return gaps, owners


@jit()
def _along_columns(
    labels: np.ndarray, far: np.float32, gaps: np.ndarray, owners: np.ndarray
) -> None:
    height, width = gaps.shape
    gap, owner = np.empty(width, np.float32), np.empty(width, np.int32)
    for x in range(width):
        gap[x], owner[x] = far, 0
    for y in range(height):
        row = labels[y * width :]
        for x in range(width):
            label, above, further = row[x], owner[x], min(gap[x] + np.float32(1), far)
            gaps[y, x] = gap[x] = np.float32(0) if label else further
            owners[y, x] = owner[x] = label if label else above if further < far else np.int32(0)
    for y in range(height - 2, -1, -1):
        for x in range(width):
            further, current, below, label = (
                gap[x] + np.float32(1),
                gaps[y, x],
                owner[x],
                owners[y, x],
            )
            gaps[y, x] = gap[x] = min(further, current)
            owners[y, x] = owner[x] = below if further < current else label


@jit()
def _along_rows(gaps: np.ndarray, owners: np.ndarray, first: int, end: int) -> None:
    """A key is a squared distance, and then the turn: twice the shift, and 1 if to the right."""
    width, most = gaps.shape[1], np.uint32(_FARTHEST**2 << _TURN_BITS)
    line, keys = np.empty(width + 2 * _FARTHEST, np.uint32), np.empty(width, np.uint32)
    squares, labels = line[_FARTHEST:], np.empty(width, np.int32)
    for x in range(len(line)):
        line[x] = most
    for y in range(first, end):
        longest = np.int32(0)
        for x in range(width):
            gap, labels[x] = np.int32(gaps[y, x]), owners[y, x]
            longest, keys[x] = max(longest, gap), gap * gap << _TURN_BITS
            squares[x] = keys[x]
        for shift in range(1, min(longest, width)):
            left, right = line[_FARTHEST - shift :], squares[shift:]
            cost = (shift * shift << _TURN_BITS) + 2 * shift
            for x in range(width):
                nearer = min(np.uint32(left[x] + cost), np.uint32(right[x] + (cost + 1)))
                keys[x] = min(keys[x], nearer)
        for x in range(width):
            gaps[y, x] = np.sqrt(np.float32(np.int32(keys[x] >> _TURN_BITS)))
        for x in range(width):
            turn = keys[x] & (2**_TURN_BITS - 1)
            owners[y, x] = labels[np.uintp(x + (turn >> 1) * (2 * (turn & 1) - 1))]


@jit()
def depths(labels: np.ndarray) -> np.ndarray:
    """Each pixel's chamfer distance from the nearest pixel that has another label.

    Unlike a transform of the mask, it falls to 1 between objects that touch.
    """
    height, width = labels.shape
    found = np.where(labels > 0, np.float32(min(height, width)), np.float32(0))
    for way in (1, -1):
        for y in range(height) if way > 0 else range(height - 1, -1, -1):
            for x in range(width) if way > 0 else range(width - 1, -1, -1):
                if not labels[y, x]:
                    continue
                for dy, dx, step in ((0, 1, 1.0), (1, 0, 1.0), (1, 1, 1.4), (1, -1, 1.4)):
                    v, u = y - way * dy, x - way * dx
                    if 0 <= v < height and 0 <= u < width:
                        before = found[v, u] if labels[v, u] == labels[y, x] else 0.0
                        found[y, x] = min(found[y, x], before + step)
    return found
