"""Objects for the user to judge, from any number of images, and what a classifier learns of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_flim_mbnet.analysis.corrections import ERASED, Corrections
from napari_flim_mbnet.classifier.examples import Labelled
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.rle import bounds, four_axes, to_runs
from napari_flim_mbnet.core.segmentation import Segmentation, object_means
from napari_flim_mbnet.io.labels.boxes import box_table
from napari_flim_mbnet.io.projects import Setup
from napari_flim_mbnet.io.tables import write_table
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.preview import Found, find_all
from napari_flim_mbnet.project.project import pipeline_of
from napari_flim_mbnet.settings.classifier import ARTIFACT, UNREVIEWED

MOST_CANDIDATES = 1000
_MARGIN = 0.25  # of an object's longer side, around it in its picture
_MOST_SIDE = 150


@dataclass(frozen=True)
class Candidate:
    """An object, with what a model says of it."""

    sheet: ProjectImage
    mask: np.ndarray
    """(T, Z, Y, X), from `corner`."""
    corner: tuple[int, ...]
    kind: str
    """Its likeliest class, should it be no artifact."""
    rejected: bool
    certainty: float
    picture: np.ndarray
    """(C, h, w) raw pixels around it."""
    box: np.ndarray
    """ymin, xmin, ymax, xmax, in the picture."""

    @property
    def _corrections(self) -> Corrections:
        return self.sheet.notes.amendments.corrections

    @property
    def verdict(self) -> str:
        """The user's, or an empty string."""
        corrections = self._corrections
        return ("", *corrections.classes)[corrections.patch_on(self.mask, "TZYX", self.corner)]

    def judged(self, name: str) -> Corrections:
        """Its sheet's corrections with this verdict. An empty name withdraws it."""
        corrections = self._corrections
        if self.verdict:
            corrections = corrections.without(corrections.patch_on(self.mask, "TZYX", self.corner))
        return corrections.under(self.mask, [name], "TZYX", self.corner) if name else corrections


def doubtful(
    setup: Setup,
    sheets: Sequence[ProjectImage],
    shown: Found | None = None,
    progress: Progress = silent,
) -> tuple[list[Candidate], list[str]]:
    """The least certain objects, those with a verdict last, and the images that were passed over.

    `shown` is what was found in view of a single image that is too large to count whole.
    """
    pipeline, found, skipped = pipeline_of(setup), [], []
    for done, sheet in enumerate(sheets):
        progress(done, len(sheets), f"Looking at {sheet.name}")
        try:
            image = sheet.read(setup.reading)
            kept = every = shown or find_all(pipeline, image)
            if pipeline and pipeline.classifier and not shown:
                every = find_all(replace(pipeline, classifier=None), image)
        except InputError:
            if len(sheets) == 1:
                raise
            skipped.append(sheet.name)
            continue
        found += _candidates(sheet, image, kept, every.result)
        found = sorted(found, key=lambda candidate: candidate.certainty)[:MOST_CANDIDATES]
    return found, skipped


def _candidates(
    sheet: ProjectImage, image: Image, kept: Found, every: Segmentation
) -> list[Candidate]:
    """The objects that count, and those that the user or the classifier rejected."""
    axes, corrections = image.grid_axes, sheet.notes.amendments.corrections
    counted = corrections.apply(kept.result, axes, kept.corner)
    dropped = np.flatnonzero(object_means(every.labels, counted.labels > 0) < 0.5)
    # A classifier that rejects what the first model was sure of deserves a look most.
    lists = [
        (counted, np.arange(counted.count), counted.scores),
        (every, dropped, 1 - every.scores),
    ]
    found = []
    for result, which, certainty in lists:
        labels = four_axes(result.labels, axes)
        boxes = ndimage.find_objects(labels)
        for index in which[np.argsort(certainty[which], kind="stable")][:MOST_CANDIDATES]:
            mask = labels[boxes[index]] == index + 1
            corner = tuple(np.add(kept.corner, [part.start for part in boxes[index]]).tolist())
            patch = corrections.patch_on(mask, "TZYX", corner)
            rejected = which is dropped
            if patch and rejected and corrections.classes[patch - 1] != ARTIFACT:
                continue
            kind = result.class_names[result.classes[index]]
            sure = 2.0 if patch else float(certainty[index])
            found.append(
                Candidate(sheet, mask, corner, kind, rejected, sure, *_picture(image, mask, corner))
            )
    return found


def _picture(
    image: Image, mask: np.ndarray, corner: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    low, size = np.array(corner[2:]), np.array(mask.shape[2:])
    side = int(size.max() * (1 + 2 * _MARGIN)) + 2
    top, left = start = (low + (size - side) // 2).clip(0, np.subtract(image.shape, side).clip(0))
    step = -(-side // _MOST_SIDE)
    plane = image.frame(corner[0]).plane(corner[1] + mask.shape[1] // 2)
    planes = plane.window(slice(top, top + side), slice(left, left + side)).planes()
    return planes[:3, ::step, ::step].copy(), np.concatenate(
        [low - start, low + size - start]
    ) / step


def labelled(
    setup: Setup, sheets: Sequence[ProjectImage], progress: Progress = silent
) -> list[Labelled]:
    """The verdicts as examples. No artifact will be mined from an object that has none."""
    judged = [s for s in sheets if s.source and s.notes.amendments.corrections.classes]
    if not judged:
        raise InputError("There are no verdicts yet. List some objects, and judge them.")
    pipeline, fields = pipeline_of(setup), []
    for done, sheet in enumerate(judged):
        progress(done, len(judged), f"Looking at {sheet.name}")
        image, corrections = sheet.read(setup.reading), sheet.notes.amendments.corrections
        found = find_all(pipeline and replace(pipeline, classifier=None), image).result
        result = corrections.apply(found, image.grid_axes)
        others = result.count - sum(name not in (ARTIFACT, ERASED) for name in corrections.classes)
        own = bounds(corrections.runs, len(corrections.classes))
        rest = bounds(to_runs(result.labels, image.grid_axes), result.count)
        low, high = (np.concatenate([a, b[:others]]) for a, b in zip(own, rest, strict=True))
        classes = np.array([*corrections.classes, *[UNREVIEWED] * others], object)
        middles = (low + high - 1)[:, :2] // 2
        for t, z in np.unique(middles[(classes != ERASED) & (classes != UNREVIEWED)], axis=0):
            crossing = ((low[:, :2] <= (t, z)) & (high[:, :2] > (t, z))).all(axis=1)
            here = crossing & (classes != ERASED)
            names = np.where((middles == (t, z)).all(axis=1), classes, UNREVIEWED)[here]
            boxes = np.hstack([low[here, 2:], high[here, 2:]]).astype(float)
            plane = image.frame(t).plane(z)
            fields.append(Labelled(sheet.name, lambda plane=plane: plane, tuple(names), boxes))  # type: ignore[misc]
    return fields


def export_verdicts(fields: Sequence[Labelled], path: str | Path) -> None:
    """Write a box table that `train classifier --boxes` reads."""
    tables = [box_table(f.name, f.boxes, f.classes) for f in fields if f.boxes is not None]
    write_table(pd.concat(tables), Path(path))
