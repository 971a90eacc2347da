"""Objects as runs of pixels along rows, which take little room however large the image is.

Runs are an (M, 6) int32 array with the columns t, z, row, start, stop and label.
"""

import numpy as np
from numpy.typing import ArrayLike

from napari_flim_mbnet.compiled.jit import jit

T, Z, ROW, START, STOP, LABEL = range(6)
NO_RUNS = np.empty((0, 6), np.int32)


def four_axes(labels: np.ndarray, axes: str) -> np.ndarray:
    """A (T, Z, Y, X) view of labels with some of those axes."""
    return labels[tuple(slice(None) if axis in axes else None for axis in "TZYX")]


def to_runs(labels: np.ndarray, axes: str = "YX", corner: tuple[int, ...] = (0,) * 4) -> np.ndarray:
    """The runs, in raster order, of labels whose first pixel lies at the (t, z, y, x) `corner`."""
    runs = _scan(np.ascontiguousarray(four_axes(labels, axes), np.int32))
    runs[:, :LABEL] += np.array([*corner, corner[-1]], np.int32)
    return runs


@jit()
def _scan(labels: np.ndarray) -> np.ndarray:
    _, depth, height, width = labels.shape
    lines = labels.reshape(-1, width)
    most = 0
    for line in lines:
        most += line[0] != 0
        for x in range(1, width):
            most += (line[x] != line[x - 1]) & (line[x] != 0)
    runs = np.empty((most, 6), np.int32)
    count = 0
    for index, line in enumerate(lines):
        start = 0
        for x in range(1, width + 1):
            if x == width or line[x] != line[start]:
                if line[start]:
                    plane, row = divmod(index, height)
                    runs[count, :LABEL] = (plane // depth, plane % depth, row, start, x)
                    runs[count, LABEL] = line[start]
                    count += 1
                start = x
    return runs


def paint(
    runs: np.ndarray,
    window: tuple[range, ...],
    out: np.ndarray | None = None,
    values: np.ndarray | None = None,
) -> np.ndarray:
    """The (T, Z, Y, X) labels at four ranges. Where runs overlap, the later one wins.

    With `values`, object `i + 1` is painted as `values[i]`.
    """
    if out is None:
        out = np.zeros([len(part) for part in window], np.int32)
    firsts, steps = np.array([(part.start, part.step) for part in window]).T.copy()
    labels = runs[:, LABEL] if values is None else values[runs[:, LABEL] - 1]
    _paint(runs, labels.astype(out.dtype), firsts, steps, out)
    return out


@jit()
def _paint(
    runs: np.ndarray, labels: np.ndarray, firsts: np.ndarray, steps: np.ndarray, out: np.ndarray
) -> None:
    place = np.empty(3, np.int64)
    for index, run in enumerate(runs):
        for axis in range(3):
            place[axis], rest = divmod(run[axis] - firsts[axis], steps[axis])
            if rest or not 0 <= place[axis] < out.shape[axis]:
                break
        else:
            start = max(-((firsts[3] - run[START]) // steps[3]), 0)
            stop = max(-((firsts[3] - run[STOP]) // steps[3]), 0)
            out[place[0], place[1], place[2], start:stop] = labels[index]


def relabel(runs: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Give object `i + 1` the label `new[i]`. Those that get 0 are dropped."""
    labels = np.asarray(new, np.int32)[runs[:, LABEL] - 1]
    kept = runs[labels > 0]
    kept[:, LABEL] = labels[labels > 0]
    return kept


def clip(runs: np.ndarray, first: ArrayLike, last: ArrayLike) -> np.ndarray:
    """What lies from the (row, column) `first` up to `last`."""
    (top, left), (bottom, right) = np.asarray(first), np.asarray(last)
    inside = runs[(runs[:, ROW] >= top) & (runs[:, ROW] < bottom)]
    inside[:, START:LABEL] = inside[:, START:LABEL].clip(left, right)
    return inside[inside[:, START] < inside[:, STOP]]


@jit()
def bounds(runs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each object's (count, 4) first (t, z, y, x), and one past its last."""
    low, high = np.full((count, 4), 2**31 - 1), np.zeros((count, 4), np.int64)
    for run in runs:
        index = run[LABEL] - 1
        for axis in range(4):
            low[index, axis] = min(low[index, axis], run[axis])
            high[index, axis] = max(high[index, axis], run[axis] + 1 if axis < START else run[STOP])
    return low, high


def pixel_counts(runs: np.ndarray, count: int) -> np.ndarray:
    """The (count,) pixels of each object."""
    return np.bincount(runs[:, LABEL] - 1, runs[:, STOP] - runs[:, START], count).astype(float)


def intersect(runs: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What lies in both, as runs with the labels of `runs`, and each one's label in `others`.

    `others` must be in raster order, and must not overlap each other.
    """
    if not (len(runs) and len(others)):
        return NO_RUNS, NO_RUNS[:, LABEL]
    sizes = np.maximum(runs.max(axis=0), others.max(axis=0))[[T, Z, ROW, STOP]] + 1

    def place(some: np.ndarray, end: int) -> np.ndarray:
        return np.asarray(np.ravel_multi_index(tuple(some.T[[T, Z, ROW, end]]), sizes))

    # The other runs that one run meets follow each other.
    firsts = np.searchsorted(place(others, STOP), place(runs, START), "right")
    met = np.searchsorted(place(others, START), place(runs, STOP)) - firsts
    partners = others[np.repeat(firsts - (met.cumsum() - met), met) + np.arange(met.sum())]
    shared = runs.repeat(met, axis=0)
    shared[:, START] = np.maximum(shared[:, START], partners[:, START])
    shared[:, STOP] = np.minimum(shared[:, STOP], partners[:, STOP])
    return shared, partners[:, LABEL]


def by_label(runs: np.ndarray, count: int) -> np.ndarray:
    """The order that puts each object's runs together, and keeps them in their own order."""
    labels = runs[:, LABEL].astype(np.min_scalar_type(count))  # up to 16 bits, NumPy sorts by radix
    return np.argsort(labels, kind="stable")
