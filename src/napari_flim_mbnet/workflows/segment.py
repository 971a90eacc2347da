"""Apply a model of any kind to one image."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from operator import attrgetter

import numpy as np

from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, as_image, check_size
from napari_flim_mbnet.core.lazy import as_slice
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.rle import LABEL, four_axes, paint
from napari_flim_mbnet.core.segmentation import Parts, Segmentation, renumbered
from napari_flim_mbnet.flim.model import FlimModel
from napari_flim_mbnet.pipeline.kinds import as_mbnet
from napari_flim_mbnet.pipeline.model_input import planes_for
from napari_flim_mbnet.pipeline.predictor import Pipeline, Predictor
from napari_flim_mbnet.pipeline.tiles import TileResult, plan_tiles, with_seams_joined, work_tile


def segment(
    model: Model,
    image: Image | np.ndarray,
    diameter: float | None = None,
    classifier: Model | None = None,
    *,
    corrections: Corrections | None = None,
    tile: int | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """Find and count the objects of an image. Those of a time-lapse are numbered on through it.

    An MBnet takes a `diameter`, in pixels, for objects of another size than it was trained on.
    A `classifier` drops the artifacts among the objects, and gives the rest a class and a score.
    A large image is worked in tiles, whose side `tile` overrides.
    """
    image, pipeline = as_image(image), Pipeline(model, diameter, classifier)
    check_size(image.name, *image.grid)
    predictors = [Predictor(pipeline, image, t, corrections) for t in range(image.length("T"))]
    jobs = list(product(predictors, plan_tiles(predictors[0], tile)))
    if len(jobs) == 1:
        return predictors[0].find(predictors[0].whole, progress)

    labels, saliency = np.zeros(image.grid, np.int32), np.zeros(image.grid, np.float32)
    canvas = four_axes(labels, image.grid_axes)
    names = tuple(dict.fromkeys((*pipeline.class_names, *predictors[0].corrections.class_names)))
    parts = None
    if pipeline.part_kinds:
        parts = Parts(np.zeros(image.grid, np.uint8), model.class_names, pipeline.part_kinds)
    classes: list[int] = []
    scores, doubts = [], []

    def work() -> Iterator[TileResult]:
        for done, (predictor, window) in enumerate(jobs):
            progress(done, len(jobs), "Counting")
            result = work_tile(predictor, window, True, partial(_within, progress, done, len(jobs)))
            rows, columns = map(as_slice, window)
            four_axes(saliency, image.grid_axes)[predictor.t, :, rows, columns] = result.saliency
            doubts.append(result.doubt)
            yield result

    tiles = len(jobs) // len(predictors)
    for result in with_seams_joined(work(), tiles, attrgetter("fragments"), lambda joined: joined):
        result.runs[:, LABEL] += len(classes)
        paint(result.runs, tuple(map(range, canvas.shape)), canvas)
        if parts:
            part_canvas = four_axes(parts.labels, image.grid_axes)
            paint(result.parts, tuple(map(range, canvas.shape)), part_canvas)
        classes.extend(map(names.index, result.classes))
        scores.append(result.scores)
    kinds, doubt = np.array(classes, int), float(np.mean(doubts))
    return renumbered(
        Segmentation(
            labels,
            kinds,
            np.concatenate(scores),
            names,
            saliency,
            1,
            doubt,
            parts,
            predictors[0].imaged,
        )
    )


def _within(progress: Progress, done: int, total: int, _: int, __: int, message: str) -> None:
    """A tile's planes leave the bar where it is, but they are chances to cancel."""
    progress(done, total, message)


def block_saliencies(model: Model, image: Image | np.ndarray) -> list[np.ndarray]:
    """A FLIM network's (H, W) saliency after each of its blocks, by the mean-based decoder."""
    if not isinstance(model, FlimModel):
        raise InputError("This model is no FLIM network, so it has no blocks. Learn or load one.")
    return list(model.block_saliencies(planes_for(model, as_image(image))))


def activation_maps(
    model: Model, image: Image | np.ndarray, diameter: float | None = None
) -> dict[str, np.ndarray]:
    """An MBnet's (maps, rows, columns) activations, by layer."""
    planes = planes_for(model, as_image(image))
    return as_mbnet(model, "has activation maps").activation_maps(planes, diameter)
