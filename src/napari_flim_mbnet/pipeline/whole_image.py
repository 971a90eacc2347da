"""Put the tiles and time points of an image together in memory. A batch does that on disk."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from operator import attrgetter

import numpy as np

from napari_flim_mbnet.core.lazy import as_slice
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.core.rle import LABEL, four_axes, paint
from napari_flim_mbnet.core.segmentation import Parts, Segmentation, renumbered
from napari_flim_mbnet.pipeline.predictor import Predictor
from napari_flim_mbnet.pipeline.tiles import TileResult, plan_tiles, with_seams_joined, work_tile


def find_in_image(
    predictors: Sequence[Predictor], tile_side: int | None, progress: Progress
) -> Segmentation:
    """All objects of an image, from a predictor for each of its time points."""
    first = predictors[0]
    image, pipeline = first.image, first.pipeline
    tiles = plan_tiles(first, tile_side)
    jobs = list(product(predictors, tiles))
    if len(jobs) == 1:
        return first.find(first.whole, progress)

    labels, saliency = np.zeros(image.grid, np.int32), np.zeros(image.grid, np.float32)
    parts = None
    if pipeline.part_kinds:
        part_labels = np.zeros(image.grid, np.uint8)
        parts = Parts(part_labels, pipeline.model.class_names, pipeline.part_kinds)
    class_names = tuple(dict.fromkeys((*pipeline.class_names, *first.corrections.class_names)))
    classes: list[int] = []
    scores, doubts = [], []

    def work_tiles() -> Iterator[TileResult]:
        for done, (predictor, tile) in enumerate(jobs):
            progress(done, len(jobs), "Counting")
            within_tile = partial(_keep_bar, progress, done, len(jobs))
            result = work_tile(predictor, tile, with_saliency=True, progress=within_tile)
            rows, columns = map(as_slice, tile)
            four_axes(saliency, image.grid_axes)[predictor.t, :, rows, columns] = result.saliency
            doubts.append(result.doubt)
            yield result

    results = with_seams_joined(work_tiles(), len(tiles), attrgetter("fragments"), lambda r: r)
    for result in results:
        result.runs[:, LABEL] += len(classes)
        _paint_on(labels, image.grid_axes, result.runs)
        if parts:
            _paint_on(parts.labels, image.grid_axes, result.parts)
        classes.extend(map(class_names.index, result.classes))
        scores.append(result.scores)
    found = Segmentation(
        labels,
        np.array(classes, int),
        np.concatenate(scores),
        class_names,
        coarse_saliency=saliency,
        doubt=float(np.mean(doubts)),
        parts=parts,
        imaged=first.imaged,
    )
    return renumbered(found)


def _paint_on(array: np.ndarray, axes: str, runs: np.ndarray) -> None:
    canvas = four_axes(array, axes)
    paint(runs, tuple(map(range, canvas.shape)), canvas)


def _keep_bar(progress: Progress, done: int, total: int, _: int, __: int, message: str) -> None:
    """A tile's planes leave the bar where it is, but they are chances to cancel."""
    progress(done, total, message)
