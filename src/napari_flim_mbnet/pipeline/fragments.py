"""Objects too large for any tile to see whole: each keeps its fragment, and they are joined."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_flim_mbnet.core.rle import LABEL, NO_RUNS, ROW, START, STOP, Z, clip, relabel


class Fragments(NamedTuple):
    """Labels count from 1."""

    runs: np.ndarray = NO_RUNS
    """Within the tile."""
    beyond: np.ndarray = NO_RUNS
    """The same objects up to one pixel further out, where they meet the next tile's."""
    classes: np.ndarray = np.empty(0, str)
    scores: np.ndarray = np.empty(0)


def cut_fragments(
    runs: np.ndarray, classes: np.ndarray, scores: np.ndarray, first: np.ndarray, last: np.ndarray
) -> Fragments:
    """The parts of objects that lie in a tile from the (row, column) `first` up to `last`."""
    inside = clip(runs, first, last)
    there = np.isin(np.arange(len(scores)) + 1, inside[:, LABEL])
    new, wider = np.cumsum(there) * there, clip(runs, first - 1, last + 1)
    outside = (wider[:, ROW] < first[0]) | (wider[:, ROW] >= last[0])
    sides = (clip(wider, (first[0], x), (last[0], x + 1)) for x in (first[1] - 1, last[1]))
    beyond = np.concatenate([wider[outside], *sides])
    return Fragments(relabel(inside, new), relabel(beyond, new), classes[there], scores[there])


def join(tiles: Sequence[Fragments]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The runs, classes and scores of one time point's joined objects.

    Each takes the class of its largest fragment, and the mean score of its pixels.
    """
    if not any(len(tile.scores) for tile in tiles):
        return NO_RUNS, np.empty(0, str), np.empty(0)
    runs, beyond, classes, scores = map(np.concatenate, zip(*tiles, strict=True))
    offsets = np.cumsum([0, *(len(tile.scores) for tile in tiles[:-1])], dtype=np.int32)
    runs[:, LABEL] += offsets.repeat([len(tile.runs) for tile in tiles])
    beyond[:, LABEL] += offsets.repeat([len(tile.beyond) for tile in tiles])
    runs = runs[np.argsort(_place(runs, START))]

    # Runs do not overlap, so those under a run from beyond a tile follow each other.
    firsts = np.searchsorted(_place(runs, STOP), _place(beyond, START), "right")
    met = np.searchsorted(_place(runs, START), _place(beyond, STOP)) - firsts
    others = np.repeat(firsts - (met.cumsum() - met), met) + np.arange(met.sum())
    pairs = beyond[:, LABEL].repeat(met) - 1, runs[others, LABEL] - 1
    count, owners = connected_components(coo_array((np.ones(met.sum()), pairs), (len(scores),) * 2))

    areas = np.bincount(runs[:, LABEL] - 1, runs[:, STOP] - runs[:, START])
    order = np.lexsort((-areas, owners))
    largest = order[np.searchsorted(owners[order], np.arange(count))]
    means = np.bincount(owners, areas * scores) / np.bincount(owners, areas)
    return relabel(runs, owners + 1), classes[largest], means


def _place(runs: np.ndarray, end: int) -> np.ndarray:
    """One number that orders the runs' starts, or their stops."""
    return (
        (runs[:, Z].astype(np.int64) << 42) + (runs[:, ROW].astype(np.int64) << 21) + runs[:, end]
    )
