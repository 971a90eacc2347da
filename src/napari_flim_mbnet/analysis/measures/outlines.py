"""Perimeter, convex area and Feret diameter, as scikit-image's `regionprops` defines them.

`regionprops` needs a label image, and takes longer than finding the objects. These work on runs.
"""

from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.core.rle import LABEL, ROW, START, STOP, Z, by_label, pixel_counts

_NO_PIXEL = 2**40  # the first column of a row in which an object has no pixel

# A border pixel's share of the perimeter, by 1 + 2 x the border pixels beside it + 10 x those at
# its corners. See `skimage.measure.perimeter`.
_LENGTHS = np.zeros(50)
_LENGTHS[[5, 7, 15, 17, 25, 27]] = 1
_LENGTHS[[21, 33]] = np.sqrt(2)
_LENGTHS[[13, 23]] = (1 + np.sqrt(2)) / 2


class OutlineMeasures(NamedTuple):
    """One value for each object, in pixels."""

    area: np.ndarray
    perimeter: np.ndarray
    convex_area: np.ndarray
    feret: np.ndarray
    feret_um: np.ndarray


def outline_measures(
    runs: np.ndarray, count: int, pixel_size: tuple[float, float] | None
) -> OutlineMeasures:
    """For runs in raster order. An object in a stack is measured in its largest plane."""
    runs = runs.take(by_label(runs, count), axis=0)
    if runs[:, Z].any():
        runs = _largest_sections(runs)
    firsts = np.searchsorted(runs[:, LABEL], np.arange(count + 1) + 1)
    height, width = pixel_size or (1, 1)
    measures = _measure(runs, firsts, float(height), float(width), np.empty((4, count)))
    return OutlineMeasures(pixel_counts(runs, count), *measures)


def _largest_sections(runs: np.ndarray) -> np.ndarray:
    """Of runs sorted by label and plane, those in each object's first largest plane."""
    starts_section = np.diff(runs[:, [LABEL, Z]], axis=0, prepend=-1).any(axis=1)
    sections = np.cumsum(starts_section) - 1
    areas = np.bincount(sections, runs[:, STOP] - runs[:, START])
    labels = runs[starts_section, LABEL]
    largest_first = np.lexsort((-areas, labels))
    largest = largest_first[np.diff(labels, prepend=0) > 0]
    return runs[np.isin(sections, largest)]


@jit()
def _measure(
    runs: np.ndarray, firsts: np.ndarray, height: float, width: float, out: np.ndarray
) -> np.ndarray:
    for index in range(len(firsts) - 1):
        section = runs[firsts[index] : firsts[index + 1]]
        top = section[0, ROW]
        # Each row's first column, and the negative of its last: mirrored, a right side is a left.
        sides = np.empty((2, section[-1, ROW] - top + 1), np.int64)
        for row in range(sides.shape[1]):
            sides[0, row] = sides[1, row] = _NO_PIXEL
        left, right = _NO_PIXEL, 0
        for run in section:
            row = run[ROW] - top
            sides[0, row] = min(sides[0, row], run[START])
            sides[1, row] = min(sides[1, row], 1 - run[STOP])
            left, right = min(left, run[START]), max(right, run[STOP])
        out[0, index] = _perimeter(section, left, right)

        _fill_hull(sides[0])
        _fill_hull(sides[1])
        out[1, index] = 0
        for row in range(sides.shape[1]):
            out[1, index] += 1 - sides[1, row] - sides[0, row]
        left_corners, right_corners = _left_hull(sides[0]), _left_hull(sides[1])
        out[2, index] = _longest_chord(left_corners, right_corners, 1.0, 1.0)
        out[3, index] = _longest_chord(left_corners, right_corners, height, width)
    return out


@jit()
def _perimeter(runs: np.ndarray, left: int, right: int) -> float:
    """Only three rows are held at a time, since an object may span a slide."""
    width = right - left + 2
    rows = np.zeros((6, width), np.uint8)
    above, inside, below = rows[0], rows[1], rows[2]
    border_above, border, border_below = rows[3], rows[4], rows[5]
    perimeter, next_run = 0.0, 0
    for row in range(runs[0, ROW], runs[-1, ROW] + 3):
        above, inside, below = inside, below, above
        for x in range(width):
            below[x] = 0
        while next_run < len(runs) and runs[next_run, ROW] == row:
            for x in range(runs[next_run, START], runs[next_run, STOP]):
                below[np.uintp(x - left + 1)] = 1
            next_run += 1
        border_above, border, border_below = border, border_below, border_above
        for x in range(width - 2):
            enclosed = above[x + 1] & below[x + 1] & inside[x] & inside[x + 2]
            border_below[x + 1] = inside[x + 1] > enclosed
        for x in range(width - 2):
            if border[x + 1]:
                beside = border[x] + border[x + 2] + border_above[x + 1] + border_below[x + 1]
                corners = border_above[x] + border_above[x + 2]
                corners += border_below[x] + border_below[x + 2]
                perimeter += _LENGTHS[1 + 2 * int(beside) + 10 * int(corners)]
    return perimeter


@jit()
def _left_hull(columns: np.ndarray) -> np.ndarray:
    """The (y, x) corners, in half pixels, of the convex hull's left side, by Andrew's algorithm.

    `columns` has each row's first pixel. The hull is that of the midpoints of the pixels' edges.
    """
    corners, count = np.empty((2 * len(columns) + 1, 2), np.int64), 0
    for y in range(-1, 2 * len(columns)):
        if y % 2:  # between two rows
            column = min(columns[max(y // 2, 0)], columns[min(y // 2 + 1, len(columns) - 1)])
        else:
            column = columns[y // 2]
        if column == _NO_PIXEL:
            continue
        x = 2 * column - (y % 2 == 0)
        while count > 1:
            y0, x0 = corners[count - 2, 0], corners[count - 2, 1]
            y1, x1 = corners[count - 1, 0], corners[count - 1, 1]
            if (x1 - x0) * (y - y0) < (x - x0) * (y1 - y0):
                break
            count -= 1
        corners[count, 0], corners[count, 1] = y, x
        count += 1
    return corners[:count]


@jit()
def _fill_hull(columns: np.ndarray) -> None:
    """Move each row's first column out to the first pixel whose centre lies in the hull."""
    corners, edge = _left_hull(columns), 0
    for row in range(len(columns)):
        while corners[edge + 1, 0] < 2 * row:
            edge += 1
        y0, x0 = corners[edge, 0], corners[edge, 1]
        down, across = corners[edge + 1, 0] - y0, corners[edge + 1, 1] - x0
        columns[row] = np.ceil((x0 * down + across * (2 * row - y0)) / (2 * down))


@jit()
def _longest_chord(left: np.ndarray, mirrored: np.ndarray, height: float, width: float) -> float:
    """The longest chord of a convex shape always joins its left side to its right."""
    longest = 0.0
    for i in range(len(left)):
        for j in range(len(mirrored)):
            down = (left[i, 0] - mirrored[j, 0]) * height
            across = (left[i, 1] + mirrored[j, 1]) * width
            longest = max(longest, down * down + across * across)
    return np.sqrt(longest) / 2
