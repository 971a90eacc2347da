"""Compare a model's objects with the points of a count by hand."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_flim_mbnet.core.rle import four_axes


class Agreement(NamedTuple):
    matched: int
    missed: np.ndarray
    """The (t, z, y, x) points that have no object."""
    false: np.ndarray
    """The centres of the objects that have no point."""

    @property
    def by_hand(self) -> int:
        return self.matched + len(self.missed)

    @property
    def by_model(self) -> int:
        return self.matched + len(self.false)


def centres(objects: pd.DataFrame) -> np.ndarray:
    """(N, 4) each object's (t, z, y, x)."""
    return objects.reindex(columns=list("tzyx"), fill_value=0).to_numpy(float)


def compare(points: np.ndarray, labels: np.ndarray, axes: str, objects: pd.DataFrame) -> Agreement:
    """Pair each of the `objects` with one point: one in it, or else one within its length."""
    middles = centres(objects)
    rows = pd.Index(objects["label"]).get_indexer(four_axes(labels, axes)[*points.T])
    found, used = np.zeros(len(objects), bool), np.zeros(len(points), bool)
    distinct, firsts = np.unique(rows, return_index=True)
    found[distinct[distinct >= 0]] = used[firsts[distinct >= 0]] = True
    left, open_rows = np.flatnonzero(~used), np.flatnonzero(~found)
    if len(left) and len(open_rows):
        apart = np.array([1e9, 1, 1, 1])  # time points never pair
        gaps, nearest = KDTree(middles[open_rows] * apart).query(points[left] * apart)
        reach = 0.6 * objects["length_px"].to_numpy() + 1
        for index in np.argsort(gaps):
            row = open_rows[nearest[index]]
            if gaps[index] <= reach[row] and not found[row]:
                found[row] = used[left[index]] = True
    return Agreement(int(found.sum()), points[~used], middles[~found])
