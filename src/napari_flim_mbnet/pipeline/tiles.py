"""Work a large field in tiles. Each object belongs, whole, to the tile that holds its middle."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.rle import bounds, relabel, to_runs
from napari_flim_mbnet.pipeline.fragments import Fragments, cut_fragments
from napari_flim_mbnet.pipeline.predictor import Predictor, Window

_SLACK = 1.25  # a field this much over the tile's side is still worked whole
_MOST_UNTILED = 80_000_000  # pixels of a plane


class TileResult(NamedTuple):
    """A tile's own objects, in the whole image's coordinates. Labels count from 1."""

    runs: np.ndarray
    classes: np.ndarray
    """Each object's class name."""
    scores: np.ndarray
    doubt: float = 0.0
    saliency: np.ndarray | None = None
    """Of the tile's pixels, if it was asked for."""
    fragments: Fragments = Fragments()
    """Of objects that are too large to belong to one tile."""


def plan_tiles(predictor: Predictor, side: int | None = None) -> list[Window]:
    """Tiles of about `side` pixels that cover the field, row by row. By default the model says."""
    image, halo = predictor.image, predictor.halo
    if halo is None:
        if image.shape[0] * image.shape[1] > _MOST_UNTILED:
            raise InputError(
                f"{image.name} is {image.shape[1]} x {image.shape[0]} pixels, but a model with the "
                f"paper's settings takes only whole images of up to {_MOST_UNTILED:,}. Crop it, or "
                "learn with the default settings, which work in tiles."
            )
        return [predictor.whole]
    margin = halo.context + halo.size
    side = side or max(halo.side - margin, 2 * margin)
    spans = []
    for size in image.shape:
        count = 1 if size <= _SLACK * side else -(-size // side)
        spans.append([range(*ends) for ends in pairwise(np.arange(count + 1) * size // count)])
    return list(product(spans[0], spans[1]))


def work_tile(
    predictor: Predictor,
    tile: Window,
    with_saliency: bool = False,
    progress: Progress = silent,
    room: Callable[[float], AbstractContextManager] = nullcontext,
) -> TileResult:
    """Look at a tile with a margin, and at a wider one if an object is too large for that.

    `room` is held during each look, and is told its area in tiles of the model's own side.
    """
    _, context, size, side = predictor.halo or (1, 0, 0, max(predictor.image.shape))
    usual = context + size
    margins = sorted({usual, 2 * usual, min(4 * usual, max(2 * usual, side // 2))})
    shape = np.array(predictor.image.shape)
    first, last = np.array([(part.start, part.stop) for part in tile]).T
    axes = predictor.image.grid_axes.replace("T", "")
    for margin in margins:
        start, stop = np.maximum(first - margin, 0), np.minimum(last + margin, shape)
        with room(np.prod((stop - start) / side)):
            found = predictor.find((range(start[0], stop[0]), range(start[1], stop[1])), progress)
        runs = to_runs(found.labels, axes, (predictor.t, 0, *start))
        low, high = (ends[:, 2:] for ends in bounds(runs, found.count))
        middle, extent = (low + high) // 2, (high - low).max(axis=1)
        touching = ((high > first) & (low < last)).all(axis=1)
        crossing = ((low < first) | (high > last)).any(axis=1)
        # Every tile that such an object touches sees this much of it, so they all agree.
        vast = touching & crossing & (extent > margins[-1] - context)
        own = ((middle >= first) & (middle < last)).all(axis=1) & ~vast
        near = ((low < start + context) & (start > 0)) | ((high > stop - context) & (stop < shape))
        cut = ((low <= start) & (start > 0)) | ((high >= stop) & (stop < shape))
        if not (near.any(axis=1) & own | cut.any(axis=1) & touching & ~vast).any():
            break
    saliency = None
    if with_saliency:
        rows, columns = map(slice, first - start, last - start)
        saliency = found.saliency[..., rows, columns]
    classes = np.array(found.class_names)[found.classes]

    def some(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return relabel(runs, np.cumsum(chosen) * chosen), classes[chosen], found.scores[chosen]

    fragments = cut_fragments(*some(vast), first, last) if vast.any() else Fragments()
    return TileResult(*some(own), found.doubt, saliency, fragments)
