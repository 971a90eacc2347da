"""A Euclidean distance transform that looks only as far as is needed."""

import numba
import numpy as np

from napari_flim_mbnet.scaling import flat
from napari_flim_mbnet.threads import by_rows


def nearest_labels(labels: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's float32 distance to the nearest labelled one of (H, W) `labels`, and its label.

    Where there is none within `reach`, the distance is more than that and the label may be 0. Of
    equally near ones, the nearer column wins, and then the left and the upper one.
    """
    (height, width), far = labels.shape, int(min(reach, sum(labels.shape))) + 1
    gaps, owners = np.empty(labels.shape, np.float32), np.empty(labels.shape, np.int32)
    _along_columns(flat(labels, np.int32), np.float32(far), gaps, owners)
    by_rows(lambda *rows: _along_rows(gaps, owners, *rows), height, width)
    return gaps, owners


@numba.njit(cache=True, nogil=True)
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
            further, own, below, label = gap[x] + np.float32(1), gaps[y, x], owner[x], owners[y, x]
            gaps[y, x] = gap[x] = min(further, own)
            owners[y, x] = owner[x] = below if further < own else label


@numba.njit(cache=True, nogil=True)
def _along_rows(gaps: np.ndarray, owners: np.ndarray, first: int, end: int) -> None:
    width = gaps.shape[1]
    squares, labels = np.empty(width, np.float32), np.empty(width, np.int32)
    for y in range(first, end):
        best, owner, longest = gaps[y], owners[y], 0
        for x in range(width):
            longest = max(longest, int(best[x]))
            squares[x] = best[x] = best[x] * best[x]
            labels[x] = owner[x]
        for turn in range(2, 2 * min(longest, width)):
            shift = turn // 2
            start, to = (shift, 0) if turn % 2 else (0, shift)
            offers, offered, held, holders = squares[start:], labels[start:], best[to:], owner[to:]
            for x in range(width - shift):
                offer, new, old = offers[x] + np.float32(shift * shift), offered[x], holders[x]
                holders[x] = new if offer < held[x] else old
                held[x] = min(offer, held[x])
        for x in range(width):
            best[x] = np.sqrt(best[x])
