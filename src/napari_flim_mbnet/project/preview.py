"""Count what a user is looking at: the part in view first, and then the whole image."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_flim_mbnet.analysis.assay import analyse
from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.markers import OBJECT
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.segmentation import Segmentation
from napari_flim_mbnet.pipeline import tiles
from napari_flim_mbnet.pipeline.predictor import Pipeline, Predictor
from napari_flim_mbnet.settings.counting import CountSettings
from napari_flim_mbnet.workflows.segment import segment

MOST_LIVE = 40_000_000
"""The most pixels that are counted after each click. Of a larger image, only the view is."""


class View(NamedTuple):
    t: int
    z: int
    rows: range
    columns: range

    def pixels(self, image: Image) -> int:
        """Those that counting the view takes in."""
        return image.length("Z") * len(self.rows) * len(self.columns)


@dataclass(frozen=True)
class Found:
    """A model's objects, before any correction, with the axes of the image's grid."""

    result: Segmentation
    corner: tuple[int, int, int, int] = (0, 0, 0, 0)
    whole: bool = True


class Counts(NamedTuple):
    counts: pd.DataFrame
    regions: pd.DataFrame


@dataclass(frozen=True)
class Outcome:
    """The objects after corrections and rules."""

    found: Found
    labels: np.ndarray
    """Of the objects that count."""
    objects: pd.DataFrame
    measured: pd.DataFrame
    """With the objects that the rules left out."""
    counts: Counts
    class_names: tuple[str, ...]


def fits(image: Image) -> bool:
    """Whether the window counts and shows an image whole."""
    return bool(np.prod(image.grid, dtype=float) <= MOST_LIVE)


def find_all(pipeline: Pipeline | None, image: Image, progress: Progress = silent) -> Found:
    if not fits(image):
        raise InputError(
            f"{image.name} is too large for that, which takes up to {MOST_LIVE:,} pixels. "
            "Use a smaller image, or a part of this one."
        )
    if pipeline is None:
        labels, saliency = np.zeros(image.grid, np.int32), np.zeros(image.grid, np.float32)
        return Found(Segmentation(labels, np.empty(0, int), np.empty(0), (OBJECT,), saliency))
    return Found(
        segment(pipeline.model, image, pipeline.diameter, pipeline.classifier, progress=progress)
    )


def find_in_view(predictor: Predictor, view: View, progress: Progress = silent) -> Found:
    """The objects that reach into the view, which are those that the whole image has there."""
    result, (rows, columns) = tiles.find_in_view(predictor, (view.rows, view.columns), progress)
    if "T" in predictor.image.axes:
        result = replace(result, labels=result.labels[None])
    return Found(result, (predictor.t, 0, rows.start, columns.start), whole=False)


def settle(
    found: Found, image: Image, amendments: CountAnnotations, counting: CountSettings
) -> Outcome:
    """Correct, measure and count."""
    result = amendments.corrections.apply(found.result, image.grid_axes, found.corner)
    done = analyse(result, image, counting, amendments.regions, corner=found.corner)
    counts = Counts(done.counts, done.regions)
    return Outcome(found, done.labels, done.objects, done.measured, counts, result.class_names)


def unsureness(result: Segmentation) -> np.ndarray:
    """From 0 to 1: patches of middling saliency, and objects with a low score."""
    saliency = result.saliency
    # Every outline passes through one half, which is no sign of doubt.
    patches = ndimage.grey_opening(
        4 * saliency * (1 - saliency), 2 * result.factor + 1, axes=(-2, -1)
    )
    objects = np.append(0, 2 * (1 - result.scores)).clip(0, 1).astype(np.float32)
    return np.maximum(patches, objects[result.labels])
