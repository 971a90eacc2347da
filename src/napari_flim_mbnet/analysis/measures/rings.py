"""The ring around each object, which stands for the cytoplasm around a nucleus."""

import numpy as np
from skimage.segmentation import expand_labels

from napari_flim_mbnet.core.rle import LABEL, NO_RUNS, ROW, START, STOP, T, Z, paint, to_runs

_MOST_PAINTED = 2**22  # pixels at once


def rings(
    runs: np.ndarray, neighbours: np.ndarray, width: int, shape: tuple[int, int]
) -> np.ndarray:
    """The runs of the pixels within `width` of an object, in each of its planes.

    A pixel belongs to the nearest object, and to no ring if that is one of the `neighbours`.
    `shape` is the image's (H, W).
    """
    if not len(runs):
        return NO_RUNS
    other = runs[:, LABEL].max() + 1
    every = np.concatenate([runs, neighbours])
    every[len(runs) :, LABEL] = other
    found = []
    for t, z in np.unique(runs[:, [T, Z]], axis=0):
        plane = every[(every[:, T] == t) & (every[:, Z] == z)]
        wanted = plane[plane[:, LABEL] != other]
        top, bottom = wanted[0, ROW] - width, wanted[-1, ROW] + 1 + width
        left, right = wanted[:, START].min() - 2 * width, wanted[:, STOP].max() + 2 * width
        columns = range(max(left, 0), min(right, shape[1]))
        height = max(_MOST_PAINTED // len(columns), 2 * width)
        for row in range(max(top, 0), min(bottom, shape[0]), height):
            rows = range(row - width, min(row + height, bottom, shape[0]) + width)
            labels = paint(plane, (range(t, t + 1), range(z, z + 1), rows, columns))[0, 0]
            grown = expand_labels(labels, width)
            grown[(labels > 0) | (grown == other)] = 0
            found.append(to_runs(grown[width:-width], "YX", (t, z, row, columns.start)))
    return np.concatenate(found)
