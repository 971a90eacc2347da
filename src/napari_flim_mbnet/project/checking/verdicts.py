"""The user's verdicts as examples for a classifier, and how well one learns them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_flim_mbnet.analysis.corrections import ERASED
from napari_flim_mbnet.classifier.examples import Labelled
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.rle import bounds, to_runs
from napari_flim_mbnet.io.labels.boxes import box_table
from napari_flim_mbnet.io.tables import write_table
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.results import predict_image
from napari_flim_mbnet.project.setup import Setup
from napari_flim_mbnet.settings.classifier import ARTIFACT, UNREVIEWED, ClassifierSettings

_FOLDS = 3


def verdict_examples(
    setup: Setup, images: Sequence[ProjectImage], progress: Progress = silent
) -> list[Labelled]:
    """A box for each object. Those without a verdict are listed too, so none is mined as debris."""
    judged = [image for image in images if image.count_annotations(setup).corrections.classes]
    if not judged:
        raise InputError("There are no verdicts yet. List some objects, and judge them.")
    examples = []
    for done, image in enumerate(judged):
        progress(done, len(judged), f"Looking at {image.name}")
        examples += _examples_of(setup, image)
    return examples


def _examples_of(setup: Setup, image: ProjectImage) -> list[Labelled]:
    """One for each plane that holds the middle of a judged object."""
    pixels, corrections = image.read(setup.reading), image.count_annotations(setup).corrections
    unchecked = setup.changed(checked=False).pipeline
    found = predict_image(unchecked, pixels).corrected(corrections)
    # The objects that the user drew or kept come last in `found`.
    unjudged = found.count - sum(name not in (ARTIFACT, ERASED) for name in corrections.classes)
    judged_low, judged_high = bounds(corrections.runs, len(corrections.classes))
    found_low, found_high = bounds(to_runs(found.labels, pixels.grid_axes), found.count)
    low = np.concatenate([judged_low, found_low[:unjudged]])
    high = np.concatenate([judged_high, found_high[:unjudged]])
    classes = np.array([*corrections.classes, *[UNREVIEWED] * unjudged], object)

    examples, middles = [], (low + high - 1)[:, :2] // 2
    for t, z in np.unique(middles[(classes != ERASED) & (classes != UNREVIEWED)], axis=0):
        crosses_plane = ((low[:, :2] <= (t, z)) & (high[:, :2] > (t, z))).all(axis=1)
        here = crosses_plane & (classes != ERASED)
        names = np.where((middles == (t, z)).all(axis=1), classes, UNREVIEWED)[here]
        boxes = np.hstack([low[here, 2:], high[here, 2:]]).astype(float)
        plane = pixels.frame(t).plane(z)
        examples.append(Labelled(image.name, lambda plane=plane: plane, tuple(names), boxes))  # type: ignore[misc]
    return examples


def export_verdicts(examples: Sequence[Labelled], path: str | Path) -> None:
    """Write a box table that `train classifier --boxes` reads."""
    tables = [box_table(e.name, e.boxes, e.classes) for e in examples if e.boxes is not None]
    write_table(pd.concat(tables), Path(path))


def cross_validate_verdicts(
    examples: Sequence[Labelled], settings: ClassifierSettings, progress: Progress = silent
) -> tuple[int, int]:
    """How many verdicts a classifier gets right that did not train on them, and of how many.

    The verdicts are dealt into folds one by one, since they may all lie in a single image.
    It gives (0, 0) if there are too few.
    """
    # These import torch, which counting does not need.
    from napari_flim_mbnet.classifier.training.descent import within
    from napari_flim_mbnet.classifier.training.validation import predict
    from napari_flim_mbnet.workflows.labelled import at_one_pixel_size
    from napari_flim_mbnet.workflows.train_classifier import train_classifier

    classes = np.array([name for example in examples for name in example.classes], object)
    judged = np.flatnonzero(classes != UNREVIEWED)
    if np.sum(classes[judged] != ARTIFACT) < 2 or len(judged) < 2 * _FOLDS:
        return 0, 0
    folds = np.full(len(classes), -1)
    objects_first = np.lexsort((classes[judged].astype(str), classes[judged] == ARTIFACT))
    folds[judged[objects_first]] = np.arange(len(judged)) % _FOLDS

    right = 0
    for fold in range(_FOLDS):
        training = _with_classes(examples, np.where(folds == fold, UNREVIEWED, classes))
        held_out = _with_classes(examples, np.where(folds == fold, classes, UNREVIEWED))
        report = within(progress, fold, _FOLDS, "Cross-validation: ")
        model = train_classifier(training, settings, progress=report)
        table = predict(model, at_one_pixel_size(held_out, model)[0])
        right += int((table["true"] == table["said"]).sum())
    return right, len(judged)


def _with_classes(examples: Sequence[Labelled], classes: np.ndarray) -> list[Labelled]:
    """The examples with other classes for their boxes. Those left with no verdict are dropped."""
    ends = np.cumsum([len(example.classes) for example in examples])
    return [
        replace(example, classes=tuple(names))
        for example, names in zip(examples, np.split(classes, ends[:-1]), strict=True)
        if (names != UNREVIEWED).any()
    ]
