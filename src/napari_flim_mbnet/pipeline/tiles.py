"""The one tile driver, for `segment`, batches and the preview.

A tile is looked at with a margin. Each object belongs, whole, to the tile that holds its middle.
One that is too large for any margin is cut into fragments, which are joined across the seams.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import pairwise, product
from operator import attrgetter
from typing import NamedTuple, TypeVar

import numpy as np

from napari_flim_mbnet.analysis.object_runs import ObjectRuns
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.rle import (
    LABEL,
    NO_RUNS,
    ROW,
    START,
    STOP,
    Z,
    bounds,
    intersect,
    relabel,
    to_runs,
)
from napari_flim_mbnet.core.segmentation import Segmentation, renumbered
from napari_flim_mbnet.core.tiling import Halo
from napari_flim_mbnet.pipeline.fragments import Fragments, cut_fragments, join
from napari_flim_mbnet.pipeline.predictor import Pipeline, Predictor, Window

_SLACK = 1.25  # a field this much over the tile's side is still worked whole
_MOST_UNTILED = 80_000_000  # pixels of a plane

Result = TypeVar("Result")
Room = Callable[[float], AbstractContextManager]
"""Is held during each look at a tile, and told the look's area in tiles of the model's own side."""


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
    parts: np.ndarray = NO_RUNS
    """As in `ObjectRuns`, and so are the neighbours."""
    neighbours: np.ndarray | None = None

    def objects(self, pipeline: Pipeline) -> ObjectRuns:
        part_names, part_kinds = pipeline.model.class_names, pipeline.part_kinds
        return ObjectRuns(
            *(self.runs, self.classes, self.scores, pipeline.class_names),
            *(self.parts, part_names, part_kinds, self.neighbours),
        )


NO_OBJECTS = TileResult(NO_RUNS, np.empty(0, str), np.empty(0))


class _Look(NamedTuple):
    """All the N objects in a tile and its margin."""

    found: Segmentation
    window: Window
    runs: np.ndarray
    """In the whole image's coordinates."""
    touching: np.ndarray
    """(N,) whether the object's box reaches into the tile."""
    owned: np.ndarray
    """(N,) whether it belongs to the tile."""
    vast: np.ndarray
    """(N,) whether it crosses a seam, and is too large for the widest margin."""


def plan_tiles(
    predictor: Predictor, side: int | None = None, window: Window | None = None
) -> list[Window]:
    """Tiles of about `side` pixels that cover the field, or a `window` of it, row by row.

    By default the model chooses the side.
    """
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
    for span in window or predictor.whole:
        size = len(span)
        count = 1 if size <= _SLACK * side else -(-size // side)
        edges = span.start + np.arange(count + 1) * size // count
        spans.append([range(start, stop) for start, stop in pairwise(edges)])
    return list(product(spans[0], spans[1]))


def work_tile(
    predictor: Predictor,
    tile: Window,
    with_saliency: bool = False,
    progress: Progress = silent,
    room: Room = nullcontext,
    surroundings: int = 0,
) -> TileResult:
    """The objects that belong to one tile, and the fragments that lie in it.

    With `surroundings`, also the neighbours that come within so many pixels of those objects.
    """
    look = _look(predictor, tile, progress, room, surroundings=surroundings)
    found, (first, last) = look.found, _corners(tile)
    saliency = None
    if with_saliency:
        origin = _corners(look.window)[0]
        rows, columns = map(slice, first - origin, last - origin)
        saliency = found.saliency[..., rows, columns]
    class_names = np.array(found.class_names)[found.classes]

    def only(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        runs = relabel(look.runs, np.cumsum(chosen) * chosen)
        return runs, class_names[chosen], found.scores[chosen]

    fragments = cut_fragments(*only(look.vast), first, last) if look.vast.any() else Fragments()
    result = TileResult(*only(look.owned), found.doubt, saliency, fragments)
    if found.parts:
        axes = predictor.image.grid_axes.replace("T", "")
        parts = to_runs(found.parts.labels, axes, (predictor.t, 0, *_corners(look.window)[0]))
        result = result._replace(parts=intersect(parts, result.runs)[0])
    if surroundings:
        result = result._replace(neighbours=relabel(look.runs, ~look.owned))
    return result


def find_children(
    predictor: Predictor,
    parent_runs: np.ndarray,
    side: int | None = None,
    progress: Progress = silent,
    room: Room = nullcontext,
) -> TileResult:
    """All the objects that could lie in those of another model, and some more."""
    if not len(parent_runs):
        return NO_OBJECTS
    halo, (height, width) = predictor.halo, predictor.image.shape
    window = predictor.whole
    if halo and len(plan_tiles(predictor, side)) > 1:
        top, left = parent_runs[:, [ROW, START]].min(axis=0) - halo.size
        bottom, right = parent_runs[:, [ROW, STOP]].max(axis=0) + halo.size + 1
        window = range(max(top, 0), min(bottom, height)), range(max(left, 0), min(right, width))
    tiles = plan_tiles(predictor, side, window)
    found = (work_tile(predictor, tile, progress=progress, room=room) for tile in tiles)
    results = [*with_seams_joined(found, len(tiles), attrgetter("fragments"), lambda same: same)]
    offset = 0
    for result in results:
        result.runs[:, LABEL] += offset
        offset += len(result.scores)
    runs, classes, scores, parts = (
        np.concatenate([getattr(result, name) for result in results])
        for name in ("runs", "classes", "scores", "parts")
    )
    runs, parts = (some[np.lexsort(some.T[[START, ROW, Z]])] for some in (runs, parts))
    return TileResult(runs, classes, scores, parts=parts)


def with_seams_joined(
    results: Iterable[Result],
    tiles_per_frame: int,
    fragments_of: Callable[[Result], Fragments],
    convert: Callable[[TileResult], Result],
) -> Iterator[Result]:
    """The tiles' results, and after each time point's, one of the objects that its tiles share."""
    fragments = []
    for result in results:
        yield result
        fragments.append(fragments_of(result))
        if len(fragments) == tiles_per_frame:
            joined, fragments = TileResult(*join(fragments)), []
            if len(joined.scores):
                yield convert(joined)


def find_in_view(
    predictor: Predictor, view: Window, progress: Progress = silent
) -> tuple[Segmentation, Window]:
    """The whole image's objects that reach into a view, and the wider window that they fill."""
    look = _look(predictor, view, progress, nullcontext, all_touching=True)
    labels = look.found.labels
    shown = np.append(False, look.touching)[labels]
    return renumbered(replace(look.found, labels=labels * shown)), look.window


def _corners(window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The first (row, column), and the one past the last."""
    rows, columns = window
    return np.array([rows.start, columns.start]), np.array([rows.stop, columns.stop])


def _look(
    predictor: Predictor,
    tile: Window,
    progress: Progress,
    room: Room,
    all_touching: bool = False,
    surroundings: int = 0,
) -> _Look:
    """Widen the margin until the objects that the tile owns, or all that touch it, are right."""
    shape = np.array(predictor.image.shape)
    halo = predictor.halo or Halo(period=1, context=shape.max(), size=0, side=shape.max())
    if surroundings:
        halo = halo._replace(context=halo.context + surroundings + halo.size)
    usual = halo.context + halo.size * (2 if all_touching else 1)
    widest = min(4 * usual, max(2 * usual, halo.side // 2))
    first, last = _corners(tile)
    axes = predictor.image.grid_axes.replace("T", "")
    for margin in sorted({usual, 2 * usual, widest}):
        start, stop = np.maximum(first - margin, 0), np.minimum(last + margin, shape)
        window = range(start[0], stop[0]), range(start[1], stop[1])
        with room(np.prod((stop - start) / halo.side)):
            found = predictor.find(window, progress)
        runs = to_runs(found.labels, axes, (predictor.t, 0, *start))

        low, high = (ends[:, 2:] for ends in bounds(runs, found.count))  # (N, 2) box corners
        middle, extent = (low + high) // 2, (high - low).max(axis=1)
        touching = np.all((high > first) & (low < last), axis=1)
        crossing = ((low < first) | (high > last)).any(axis=1)
        # Every tile that such an object touches sees this much of it, so they all agree.
        vast = touching & crossing & (extent > widest - halo.context)
        owned = ((middle >= first) & (middle < last)).all(axis=1) & ~vast

        # An edge of the window that is not the image's frame hides what lies beyond it.
        gaps = np.hstack([low - start, stop - high])
        gaps = gaps[:, np.concatenate([start > 0, stop < shape])]
        lacks_context, cut_off = (gaps < halo.context).any(axis=1), (gaps <= 0).any(axis=1)
        wanted = touching & ~vast if all_touching else owned
        if not (lacks_context & wanted).any() and not (cut_off & touching & ~vast).any():
            break
    return _Look(found, window, runs, touching, owned, vast)
