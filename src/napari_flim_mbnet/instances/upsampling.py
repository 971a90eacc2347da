"""Carry objects from a model's grid to the image's own pixels, with smooth outlines."""

import numpy as np

from napari_flim_mbnet.compiled.interpolation import enlarged_positions, taps
from napari_flim_mbnet.compiled.jit import flat, jit

_LEAST_LOGIT, _MOST_LOGIT = 0.2, 6  # so that an outline stays between the pixels of its two sides
_MIXED = -1


def labels_at(
    labels: np.ndarray, rows: np.ndarray, columns: np.ndarray, logits: np.ndarray | None = None
) -> np.ndarray:
    """Sample (h, w) labels at these positions, which may be denser or sparser than their pixels.

    An outline runs where the interpolated foreground `logits` cross zero, or without them halfway
    between two pixels. Where labels and logits disagree, as in a filled hole or a dropped object,
    the labels win. Between two objects, the nearest pixel decides.
    """
    height, width = labels.shape
    if logits is None:
        field = np.where(labels > 0, np.float32(1), np.float32(-1))
    else:
        inside = logits.clip(_LEAST_LOGIT, _MOST_LOGIT)
        field = np.where(labels > 0, inside, logits.clip(-_MOST_LOGIT, -_LEAST_LOGIT))
    out, drawn = np.empty((len(rows), len(columns)), np.int32), np.zeros(labels.max() + 1, bool)
    grid = tuple(taps(rows, height)), tuple(taps(columns, width))
    _draw(flat(labels, np.int32), flat(field, np.float32), width, *grid, out, drawn)
    if logits is not None and not drawn[1:].all():  # a faint speck may hold no position
        specks = (labels * ~drawn[labels])[np.ix_(_nearest(rows, height), _nearest(columns, width))]
        np.copyto(out, specks, where=specks > 0)
    return out


def enlarge_labels(
    labels: np.ndarray, logits: np.ndarray, factor: int, shape: tuple[int, ...]
) -> np.ndarray:
    """Enlarge (h, w) labels by `factor` to the (H, W) of `shape`. Every object survives."""
    if factor == 1:
        return labels.astype(np.int32, copy=False)
    return labels_at(labels, *enlarged_positions(labels.shape, factor, shape), logits)


def _nearest(positions: np.ndarray, size: int) -> np.ndarray:
    return np.floor(positions + 0.5).clip(0, size - 1).astype(int)


@jit()
def _draw(
    labels: np.ndarray,
    field: np.ndarray,
    width: int,
    rows: tuple,
    columns: tuple,
    out: np.ndarray,
    drawn: np.ndarray,
) -> None:
    """A cell lies between four pixels. Only a cell with several labels costs arithmetic."""
    (above, below, down), (left, right, across) = rows, columns
    cells = np.empty(width, np.int32)
    for y in range(len(out)):
        top, bottom, v = above[y] * width, below[y] * width, np.float64(down[y])
        if y == 0 or above[y] != above[y - 1] or below[y] != below[y - 1]:
            _label_cells(labels[top : top + width], labels[bottom : bottom + width], cells)
        for x in range(len(left)):
            label = cells[left[x]]
            if label == _MIXED:
                corners = top + left[x], top + right[x], bottom + left[x], bottom + right[x]
                u = np.float64(across[x])
                weights = (1 - v) * (1 - u), (1 - v) * u, v * (1 - u), v * u
                label = _label_between(labels, field, corners, weights)
                drawn[label] = True
            elif label:
                drawn[label] = True
            out[y, x] = label


@jit()
def _label_cells(upper: np.ndarray, lower: np.ndarray, cells: np.ndarray) -> None:
    for x in range(len(cells) - 1):
        same = (upper[x] == upper[x + 1]) & (upper[x] == lower[x]) & (upper[x] == lower[x + 1])
        cells[x] = upper[x] if same else _MIXED
    cells[-1] = upper[-1] if upper[-1] == lower[-1] else _MIXED


@jit()
def _label_between(labels: np.ndarray, field: np.ndarray, corners: tuple, weights: tuple) -> int:
    logit, heaviest, label = 0.0, 0.0, 0
    for corner in range(4):
        logit += weights[corner] * field[corners[corner]]
        if labels[corners[corner]] and weights[corner] > heaviest:
            heaviest, label = weights[corner], labels[corners[corner]]
    # On the outline itself the first corner decides, so that objects neither grow nor shrink.
    inside = logit > 0 if logit else labels[corners[0]] > 0
    return label if inside else 0
