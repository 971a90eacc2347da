"""Outlines along the pixels' edges, traced from runs, so that no image is ever held."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.compiled.union_find import unite
from napari_flim_mbnet.core.rle import LABEL, ROW, START, STOP, T, Z

_AT_ONCE = 2048  # objects


class Outline(NamedTuple):
    """An object in one plane."""

    row: dict[str, Any]
    """Its row of the table, without the values that are missing or infinite."""
    t: int
    z: int
    pieces: list[list[np.ndarray]]
    """For each 4-connected piece, its outer ring and then its holes. A ring is (N, 2) corners as
    (x, y), with (0, 0) at the first pixel's outer corner. It never touches itself."""


def trace(runs: np.ndarray, objects: pd.DataFrame) -> Iterator[Outline]:
    """The outlines of the objects in the table, by label and plane. Other runs are left out."""
    objects = objects.sort_values("label").replace([np.inf, -np.inf], np.nan)
    order = np.argsort(runs[:, LABEL], kind="stable")
    labels = runs[order, LABEL]
    for first in range(0, len(objects), _AT_ONCE):
        table = objects.iloc[first : first + _AT_ONCE]
        wanted = table["label"].to_numpy(np.int32)
        selected = runs[
            order[labels.searchsorted(wanted[0]) : labels.searchsorted(wanted[-1], "right")]
        ]
        selected = selected[np.isin(selected[:, LABEL], wanted)]
        if len(selected):
            rows = dict(zip(wanted.tolist(), table.to_dict("records"), strict=True))
            for label, column in zip(*np.nonzero(table.isna().to_numpy()), strict=True):
                del rows[wanted[label]][table.columns[column]]
            for label, t, z, pieces in _outlines(selected):
                yield Outline(rows[label], t, z, pieces)


def _outlines(runs: np.ndarray) -> Iterator[tuple[int, int, int, list[list[np.ndarray]]]]:
    runs = _joined(runs[np.lexsort(runs.T[[START, ROW, Z, T, LABEL]])])
    planes = np.cumsum(np.diff(runs[:, [LABEL, T, Z]], axis=0, prepend=-1).any(axis=1))
    pieces = _pieces(planes << 32 | runs[:, ROW], runs[:, START], runs[:, STOP])
    corners, starts, owners = _walk(*_links(runs, pieces))
    rings = [corners[start:stop] for start, stop in pairwise(starts.tolist())]
    found: dict[tuple[int, int, int], dict[int, list[np.ndarray]]] = {}
    places = runs[owners][:, [LABEL, T, Z]].tolist()
    for ring, place, piece in zip(rings, places, pieces[owners].tolist(), strict=True):
        found.setdefault(tuple(place), {}).setdefault(piece, []).append(ring)
    return ((*place, list(by_piece.values())) for place, by_piece in found.items())


def _joined(runs: np.ndarray) -> np.ndarray:
    """Sorted runs, with those that a tile's edge cut in two made one."""
    apart = np.diff(runs[:, [LABEL, T, Z, ROW]], axis=0).any(axis=1)
    apart |= runs[1:, START] > runs[:-1, STOP]
    joined = runs[np.append(True, apart)]
    joined[:, STOP] = runs[np.append(apart, True), STOP]
    return joined


@jit()
def _pieces(lines: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """For each sorted run, the first run of its 4-connected piece, by union-find."""
    parents = np.arange(len(lines))
    above = 0
    for run in range(len(lines)):
        while (lines[above], stops[above]) <= (lines[run] - 1, starts[run]):
            above += 1
        other = above
        while lines[other] == lines[run] - 1 and starts[other] < stops[run]:
            unite(parents, other, run)
            other += 1
    for run in range(len(lines)):
        parents[run] = parents[parents[run]]
    return parents


def _links(runs: np.ndarray, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (x, y) of each run's four corners, and the corner that a level edge joins each to.

    A run's corners are its top left, bottom left, top right and bottom right. Along one line of
    the grid, a piece's corners pair off from left to right. Where it touches itself diagonally,
    left corners come first, which keeps its holes apart from each other and from the outside.
    """
    x = runs[:, [START, START, STOP, STOP]].ravel()
    y = (runs[:, [ROW]] + np.array([0, 1, 0, 1], np.int32)).ravel()
    order = np.lexsort((2 * x + np.tile([0, 0, 1, 1], len(runs)), pieces.repeat(4) << 32 | y))
    partners = np.empty_like(order)
    partners[order[::2]], partners[order[1::2]] = order[1::2], order[::2]
    return np.column_stack([x, y]), partners


@jit()
def _walk(points: np.ndarray, partners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All rings' corners end to end, where each ring starts, and a run that each one borders."""
    corners, seen = np.empty_like(points), np.zeros(len(points), np.bool_)
    starts, owners, count = [0], [], 0
    for first in range(0, len(points), 4):
        if seen[first]:
            continue
        corner = first
        while not seen[corner]:
            seen[corner] = True
            partner = partners[corner]
            if points[corner, 0] != points[partner, 0]:
                corners[count], corners[count + 1] = points[corner], points[partner]
                count += 2
            corner = partner ^ 1  # the other end of the same upright edge
        starts.append(count)
        owners.append(first // 4)
    return corners, np.array(starts), np.array(owners)
