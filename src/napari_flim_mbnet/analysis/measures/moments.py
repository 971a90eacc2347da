"""Each object's size, centre and second moments."""

import numpy as np

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.core.rle import LABEL, ROW, START, STOP, Z


@jit()
def moments(runs: np.ndarray, low: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each object's pixels, (z, y, x) centre and covariance. `low` is its first (t, z, y, x).

    Sums run from the object's own corner, so they are as exact far out in a slide as near its
    origin.
    """
    sizes, firsts = np.zeros(len(low)), np.zeros((len(low), 3))
    seconds = np.zeros((len(low), 3, 3))
    for run in runs:
        index, length = run[LABEL] - 1, float(run[STOP] - run[START])
        z, y = float(run[Z] - low[index, Z]), float(run[ROW] - low[index, ROW])
        middle = (z, y, run[START] - low[index, START] + (length - 1) / 2)
        sizes[index] += length
        seconds[index, 2, 2] += length * (length**2 - 1) / 12  # the spread along the run
        for i in range(3):
            firsts[index, i] += length * middle[i]
            for j in range(3):
                seconds[index, i, j] += length * middle[i] * middle[j]
    for index, size in enumerate(sizes):
        for i in range(3):
            for j in range(3):
                seconds[index, i, j] -= firsts[index, i] * firsts[index, j] / size
                seconds[index, i, j] /= size
        for i in range(3):
            firsts[index, i] = firsts[index, i] / size + low[index, i + 1]
    return sizes, firsts, seconds
