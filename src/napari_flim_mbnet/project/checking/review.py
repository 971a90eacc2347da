"""Objects for the user to judge, from any number of images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.rle import four_axes
from napari_flim_mbnet.core.segmentation import Segmentation, object_means
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.pipeline.predictor import Pipeline
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.results import ModelResult, predict_image
from napari_flim_mbnet.project.setup import Setup
from napari_flim_mbnet.settings.classifier import ARTIFACT

MOST_CANDIDATES = 1000
JUDGED = 2.0
"""The certainty of an object that the user has judged, which puts it after all others."""
_MARGIN = 0.25  # of an object's longer side, around it in its thumbnail
_LONGEST_THUMBNAIL = 150  # pixels


@dataclass(frozen=True)
class Candidate:
    """An object, with what a model says of it."""

    image: ProjectImage
    setup: Setup
    mask: np.ndarray
    """(T, Z, Y, X), from `corner`."""
    corner: tuple[int, ...]
    class_name: str
    """Its likeliest class, if it is no artifact."""
    rejected: bool
    certainty: float
    thumbnail: np.ndarray
    """(C, h, w) raw pixels around it."""
    box: np.ndarray
    """ymin, xmin, ymax, xmax, in the thumbnail."""
    score: float | None = None
    """If the threshold alone decides whether it counts."""

    def is_left_out(self, threshold: float | None) -> bool:
        """By the models, with the finder's threshold where it is now."""
        if self.score is None or threshold is None:
            return self.rejected
        return self.score < threshold

    @property
    def verdict(self) -> str:
        """The class that the user gave it, or an empty string."""
        corrections = self.image.count_annotations(self.setup).corrections
        return ("", *corrections.classes)[corrections.patch_on(self.mask, "TZYX", self.corner)]


def with_verdicts(verdicts: Sequence[tuple[Candidate, str]]) -> dict[ProjectImage, Corrections]:
    """Their images' corrections with these class names. An empty name withdraws a verdict."""
    changed: dict[ProjectImage, Corrections] = {}
    for candidate, name in verdicts:
        image, mask, corner = candidate.image, candidate.mask, candidate.corner
        corrections = changed.get(image) or image.count_annotations(candidate.setup).corrections
        if patch := corrections.patch_on(mask, "TZYX", corner):
            corrections = corrections.without(patch)
        changed[image] = corrections.under(mask, [name], "TZYX", corner) if name else corrections
    return changed


def least_certain(
    setup: Setup,
    images: Sequence[ProjectImage],
    in_view: ModelResult | None = None,
    progress: Progress = silent,
) -> tuple[list[Candidate], list[str]]:
    """The least certain objects and near misses, judged ones last, and the skipped images.

    `in_view` is the prediction for a single image that is too large to count whole.
    """
    pipeline, candidates, skipped = setup.pipeline, [], []
    lenient, memory = _lenient(setup), Memory()
    for done, image in enumerate(images):
        progress(done, len(images), f"Looking at {image.name}")
        try:
            pixels = image.read(setup.reading)
            with memory.in_use():
                checked = unchecked = in_view or predict_image(pipeline, pixels)
                if lenient and not in_view:
                    unchecked = predict_image(lenient, pixels)
        except InputError:
            if len(images) == 1:
                raise
            skipped.append(image.name)
            continue
        candidates += _candidates(setup, image, pixels, checked, unchecked.segmentation)
        candidates.sort(key=lambda candidate: candidate.certainty)
        del candidates[MOST_CANDIDATES:]
    return candidates, skipped


def _lenient(setup: Setup) -> Pipeline | None:
    """What also finds the objects that the setup drops, or None if there is no such thing."""
    pipeline, finder = setup.pipeline, setup.default_finder
    if pipeline and finder:
        return Pipeline(finder.model_copy(update={"threshold": 0}), pipeline.diameter)
    return replace(pipeline, classifier=None) if pipeline and pipeline.classifier else None


def _candidates(
    setup: Setup, image: ProjectImage, pixels: Image, checked: ModelResult, unchecked: Segmentation
) -> list[Candidate]:
    """The objects that count, and those that the user, the threshold or the classifier rejected."""
    corrections = image.count_annotations(setup).corrections
    counted = checked.corrected(corrections)
    dropped = np.flatnonzero(object_means(unchecked.labels, counted.labels > 0) < 0.5)
    finder = setup.default_finder
    by_threshold = finder and setup.pipeline and not setup.pipeline.classifier
    # A classifier that rejects what the first model was sure of deserves a look most.
    of_dropped = 1 - unchecked.scores
    if finder and by_threshold:  # a near miss ranks with a find that is as near to the threshold
        of_dropped = np.interp(unchecked.scores, (0, finder.threshold), (1, finder.threshold))
    groups = [
        (False, counted, np.arange(counted.count), counted.scores),
        (True, unchecked, dropped, of_dropped),
    ]
    candidates = []
    for rejected, segmentation, indices, certainties in groups:
        labels = four_axes(segmentation.labels, pixels.grid_axes)
        boxes = ndimage.find_objects(labels)
        for index in indices[np.argsort(certainties[indices], kind="stable")][:MOST_CANDIDATES]:
            mask = labels[boxes[index]] == index + 1
            corner = tuple(np.add(checked.corner, [span.start for span in boxes[index]]).tolist())
            patch = corrections.patch_on(mask, "TZYX", corner)
            if patch and rejected and corrections.classes[patch - 1] != ARTIFACT:
                continue
            if rejected and not patch and corrections.complete:
                continue
            name = segmentation.class_names[segmentation.classes[index]]
            certainty = JUDGED if patch else float(certainties[index])
            score = float(segmentation.scores[index]) if by_threshold and not patch else None
            thumbnail, box = _thumbnail(pixels, mask, corner)
            candidates.append(
                Candidate(
                    image, setup, mask, corner, name, rejected, certainty, thumbnail, box, score
                )
            )
    return candidates


def _thumbnail(
    image: Image, mask: np.ndarray, corner: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """A square around the object in its middle plane, and the object's box in that square."""
    low, size = np.array(corner[2:]), np.array(mask.shape[2:])
    side = int(size.max() * (1 + 2 * _MARGIN)) + 2
    last_start = np.subtract(image.shape, side).clip(0)
    top, left = start = (low + (size - side) // 2).clip(0, last_start)
    plane = image.frame(corner[0]).plane(corner[1] + mask.shape[1] // 2)
    square = plane.window(slice(top, top + side), slice(left, left + side)).planes()
    step = -(-side // _LONGEST_THUMBNAIL)
    box = np.concatenate([low - start, low + size - start]) / step
    return square[:3, ::step, ::step].copy(), box
