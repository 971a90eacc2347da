"""Work a large field in tiles. Each object belongs, whole, to the tile that holds its middle."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.objects.runs import bounds, relabel, to_runs
from napari_flim_mbnet.progress import Progress, silent
from napari_flim_mbnet.workflows.field import Field, Window

_SLACK = 1.25  # a field this much over the tile's side is still worked whole
_MOST_WIDENINGS = 2


class Piece(NamedTuple):
    """A tile's own objects, in the whole image's coordinates. Labels count from 1."""

    runs: np.ndarray
    classes: np.ndarray
    """Each object's class name."""
    scores: np.ndarray
    doubt: float
    saliency: np.ndarray | None
    """Of the tile's pixels, if it was asked for."""


def plan_tiles(field: Field, side: int | None = None) -> list[Window]:
    """Tiles of about `side` pixels that cover the field, row by row. By default the model says."""
    if field.reach is None:
        return [field.whole]
    side = side or max(field.reach.side, 2 * (field.reach.context + field.reach.size))
    spans = []
    for size in field.image.shape:
        count = 1 if size <= _SLACK * side else -(-size // side)
        spans.append([range(*ends) for ends in pairwise(np.arange(count + 1) * size // count)])
    return list(product(spans[0], spans[1]))


def work_tile(
    field: Field, tile: Window, with_saliency: bool = False, progress: Progress = silent
) -> Piece:
    """Look at a tile with a margin, and at a wider one if an object is too large for that."""
    context, size = field.reach[1:3] if field.reach else (0, 0)
    shape = np.array(field.image.shape)
    first, last = np.array([(part.start, part.stop) for part in tile]).T
    axes = field.image.grid_axes.replace("T", "")
    for _ in range(_MOST_WIDENINGS + 1):
        start, stop = (
            np.maximum(first - context - size, 0),
            np.minimum(last + context + size, shape),
        )
        found = field.find((range(start[0], stop[0]), range(start[1], stop[1])), progress)
        runs = to_runs(found.labels, axes, (field.t, 0, *start))
        low, high = (ends[:, 2:] for ends in bounds(runs, found.count))
        middle = (low + high) // 2
        own = ((middle >= first) & (middle < last)).all(axis=1)
        near = ((low < start + context) & (start > 0)) | ((high > stop - context) & (stop < shape))
        cut = ((low <= start) & (start > 0)) | ((high >= stop) & (stop < shape))
        touching = ((high > first) & (low < last)).all(axis=1)
        if not (near.any(axis=1) & own | cut.any(axis=1) & touching).any():
            break
        size = 2 * size + context
    else:
        raise InputError(
            f"{field.image.name} has an object near row {first[0]}, column {first[1]} that is far "
            "larger than those the model learned from, and spans tiles. Mark it as background, or "
            "use larger tiles."
        )
    saliency = None
    if with_saliency:
        rows, columns = map(slice, first - start, last - start)
        saliency = found.saliency[..., rows, columns]
    classes = np.array(found.class_names, object)[found.classes[own]]
    return Piece(
        relabel(runs, np.cumsum(own) * own), classes, found.scores[own], found.doubt, saliency
    )
