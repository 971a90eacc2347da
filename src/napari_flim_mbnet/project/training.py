"""Training data from a project's images, and the image that would help most if it were marked."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, as_image
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.core.markers import Markers
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.uncertainty import expected_errors
from napari_flim_mbnet.flim.tuning.evidence import Evidence
from napari_flim_mbnet.pipeline.model_input import with_channels_of
from napari_flim_mbnet.pipeline.predictor import Predictor
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.results import is_counted_whole, predict_image
from napari_flim_mbnet.project.setup import Setup
from napari_flim_mbnet.project.starting_markers import (
    ENOUGH_BACKGROUND,
    ENOUGH_OBJECTS,
    with_stand_ins,
)

_MOST_TRIED = 40  # images; a larger folder is sampled evenly


def evidence_of(setup: Setup, images: Sequence[ProjectImage]) -> list[Evidence]:
    """For `Project.taught` images. Only the default decoder learns from corrections."""
    evidence = []
    for image in images:
        annotations = image.annotations_for(setup)
        if any(annotations.marks) or setup.learning.decoder == "learned":
            pixels = image.open(setup.reading)
            markers = annotations.markers(pixels, setup.class_names)
            evidence.append(Evidence(pixels, markers, annotations.amendments.corrections))
    if evidence and setup.starting_model:
        pixels, markers = as_image(evidence[0].image), evidence[0].markers
        markers = _topped_up(setup.starting_model, setup, images, pixels, markers)
        evidence[0] = replace(evidence[0], markers=markers)
    return evidence


def _topped_up(
    model: Model, setup: Setup, images: Sequence[ProjectImage], pixels: Image, markers: Markers
) -> Markers:
    """The first image's markers, with stand-ins for those that all the images still lack."""
    objects, background = np.sum([image.annotations_for(setup).marks for image in images], axis=0)
    # The starting model cannot say to which of several classes an object belongs.
    objects_wanted = max(ENOUGH_OBJECTS - objects, 0) if len(setup.class_names) == 1 else 0
    background_wanted = max(ENOUGH_BACKGROUND - background, 0)
    if not (objects_wanted or background_wanted):
        return markers
    name = setup.class_names[0]
    return with_stand_ins(model, pixels, markers, name, objects_wanted, background_wanted)


def masked_pairs(
    setup: Setup, images: Sequence[ProjectImage], progress: Progress = silent
) -> list[tuple[Image, np.ndarray]]:
    """Each image with its objects, as the current model found and the user corrected them."""
    pipeline, pairs = setup.pipeline, []
    if pipeline and len(pipeline.class_names) > 1:
        raise InputError(
            f"The objects have the classes {', '.join(pipeline.class_names)}, but an MBnet counts "
            "one. Train it in a project with one class."
        )
    for done, image in enumerate(images):
        progress(done, len(images), f"Labelling {image.name}")
        pixels, corrections = image.read(setup.reading), image.count_annotations(setup).corrections
        labels = predict_image(pipeline, pixels).corrected(corrections).labels
        pairs.append((with_channels_of(pipeline.model, pixels) if pipeline else pixels, labels))
    return pairs


def next_to_mark(
    setup: Setup, images: Sequence[ProjectImage], progress: Progress = silent
) -> tuple[ProjectImage, str]:
    """An unmarked image with a domain shift, or else the most uncertain one, and the reason."""
    if (pipeline := setup.pipeline) is None:
        raise InputError("There is no model yet. Mark this image first.")
    unmarked = [
        image
        for image in images
        if not any(image.annotations_for(setup).marks)
        and not image.count_annotations(setup).corrections.complete
    ]
    tried, ranked = evenly(unmarked, _MOST_TRIED), []
    for done, image in enumerate(tried):
        progress(done, len(tried), f"Trying {image.name}")
        with suppress(InputError):  # it is no image to mark, and a batch will name it
            if is_counted_whole(pixels := image.read(setup.reading)):
                found = predict_image(pipeline, pixels).segmentation
                uncertainty = expected_errors(found.doubt, found.count)
                ranked.append((Predictor(pipeline, pixels).domain_shift(), uncertainty, image))
    if not ranked:
        raise InputError("There is no other image to mark. Open a folder of them.")
    shift, _, image = max(ranked, key=lambda row: (bool(row[0]), row[1]))
    if shift:
        return image, f"it differs from the marked images ({shift})"
    return image, "the model is most uncertain about it"
