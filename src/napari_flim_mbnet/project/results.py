"""One image's objects: as a model predicts them, and after the corrections and counting rules."""

from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.analysis.assay import Analysis, analyse
from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.analysis.measures.rings import rings
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.markers import OBJECT
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.rle import LABEL, NO_RUNS, four_axes, paint, to_runs
from napari_flim_mbnet.core.segmentation import Segmentation, renumbered
from napari_flim_mbnet.pipeline.predictor import Pipeline, Predictor
from napari_flim_mbnet.pipeline.tiles import find_in_view
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.setup import Setups, Target
from napari_flim_mbnet.workflows.segment import segment

MOST_LIVE = 40_000_000
"""The most pixels that are counted after each click. Of a larger image, only the view is."""


class View(NamedTuple):
    """The part of an image that is on the screen."""

    t: int
    z: int
    rows: range
    columns: range

    def pixels(self, image: Image) -> int:
        """How many pixels must be read to count the view."""
        return image.length("Z") * len(self.rows) * len(self.columns)


@dataclass(frozen=True)
class ModelResult:
    """A model's objects, before any correction, with the axes of the image's grid."""

    segmentation: Segmentation
    image: Image
    """As the model took it: without a pixel size that proved false, and with any warnings."""
    corner: tuple[int, int, int, int] = (0, 0, 0, 0)
    """The (t, z, y, x) of its first pixel."""
    is_whole: bool = True

    def corrected(self, corrections: Corrections) -> Segmentation:
        return corrections.apply(self.segmentation, self.image.grid_axes, self.corner)


@dataclass(frozen=True)
class ImageResult:
    """What the user sees of one target in one image."""

    target: Target
    prediction: ModelResult
    corrected: Segmentation
    analysis: Analysis
    objects_analysis: Analysis
    """That of the objects, which counts their children. For the objects, it is `analysis`."""
    other_labels: np.ndarray | None = None
    """The objects around the children, or the children inside the objects."""
    ring_labels: np.ndarray | None = None
    """The rings that are measured around the objects."""


def is_counted_whole(image: Image) -> bool:
    """Whether an image is small enough to be counted whole after each click."""
    return prod(image.grid) <= MOST_LIVE


def predict_image(
    pipeline: Pipeline | None, image: Image, progress: Progress = silent
) -> ModelResult:
    """Without a pipeline there are no objects, to which the user can still add some."""
    if not is_counted_whole(image):
        raise InputError(
            f"{image.name} is too large for that, which takes up to {MOST_LIVE:,} pixels. "
            "Use a smaller image, or a part of this one."
        )
    if pipeline is None:
        return ModelResult(no_objects(image.grid), image)
    image = Predictor(pipeline, image).image
    found = segment(
        pipeline.model, image, pipeline.diameter, pipeline.classifier, progress=progress
    )
    return ModelResult(found, image)


def no_objects(shape: tuple[int, ...]) -> Segmentation:
    labels, saliency = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    return Segmentation(labels, np.empty(0, int), np.empty(0), (OBJECT,), saliency)


def predict_view(predictor: Predictor, view: View, progress: Progress = silent) -> ModelResult:
    """The objects that reach into the view. They are those that the whole image has there."""
    found, (rows, columns) = find_in_view(predictor, (view.rows, view.columns), progress)
    if "T" in predictor.image.axes:
        found = replace(found, labels=found.labels[None])
    corner = (predictor.t, 0, rows.start, columns.start)
    return ModelResult(found, predictor.image, corner, is_whole=False)


def predict_children(
    predictor: Predictor, parents: ModelResult, progress: Progress = silent
) -> ModelResult:
    """The children in just the window that the prediction of a view fills."""
    t, _, top, left = parents.corner
    height, width = parents.segmentation.labels.shape[-2:]
    window = View(t, 0, range(top, top + height), range(left, left + width))
    wider = predict_view(predictor, window, progress)
    found, top, left = wider.segmentation, top - wider.corner[2], left - wider.corner[3]
    crop = np.s_[..., top : top + height, left : left + width]
    found = replace(
        found, labels=found.labels[crop], coarse_saliency=found.saliency[crop], factor=1, parts=None
    )
    return replace(parents, segmentation=renumbered(found))


def correct_and_count(
    predictions: dict[Target, ModelResult],
    setups: Setups,
    image: ProjectImage,
    target: Target = "objects",
) -> ImageResult:
    """`predictions` has the objects, and may have their children, in the same window."""
    pixels, corner = predictions["objects"].image, predictions["objects"].corner
    corrected = {
        key: prediction.corrected(image.count_annotations(setups[key]).corrections)
        for key, prediction in predictions.items()
    }
    counting, children = setups["objects"].counting, corrected.get("children")
    objects = analyse(corrected["objects"], pixels, counting, image.regions, children, corner)
    if children is None or objects.children is None:
        analysis, other_labels = objects, None
    elif target == "children":
        analysis, other_labels = analyse(children, pixels, corner=corner), objects.labels
    else:
        has_parent = np.isin(np.arange(children.count + 1), objects.children["label"])
        analysis, other_labels = objects, children.labels * has_parent[children.labels]
    ring_labels = None
    if counting.ring and target == "objects":
        ring_labels = _ring_labels(corrected["objects"], objects, counting.ring, pixels.grid_axes)
    return ImageResult(
        target, predictions[target], corrected[target], analysis, objects, other_labels, ring_labels
    )


def _ring_labels(found: Segmentation, analysis: Analysis, width: int, axes: str) -> np.ndarray:
    """The rings of the objects that count. All other objects still take their room."""
    shape = four_axes(found.labels, axes).shape
    runs = rings(to_runs(found.labels, axes), NO_RUNS, width, shape[2:])
    runs = runs[np.isin(runs[:, LABEL], analysis.objects["label"])]
    return paint(runs, tuple(map(range, shape))).reshape(found.labels.shape)


def uncertainty_map(segmentation: Segmentation) -> np.ndarray:
    """From 0 to 1: patches of middling saliency, and objects with a low score."""
    saliency = segmentation.saliency
    middling = 4 * saliency * (1 - saliency)
    # Saliency passes through one half at every outline. The opening removes those thin lines.
    patches = ndimage.grey_opening(middling, 2 * segmentation.factor + 1, axes=(-2, -1))
    by_label = np.append(0, 2 * (1 - segmentation.scores)).clip(0, 1).astype(np.float32)
    return np.maximum(patches, by_label[segmentation.labels])
