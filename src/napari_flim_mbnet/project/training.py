"""What the images of a project teach its models, and which would teach most."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.core.markers import Markers
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.io.projects import Setup
from napari_flim_mbnet.pipeline.model_input import with_channels_of
from napari_flim_mbnet.pipeline.predictor import Predictor
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.preview import find_all, fits
from napari_flim_mbnet.project.project import pipeline_of

_MOST_TRIED = 40  # images; a larger folder is sampled evenly


def marked_pairs(setup: Setup, sheets: Sequence[ProjectImage]) -> list[tuple[Image, Markers]]:
    images = [sheet.open(setup.reading) for sheet in sheets]
    pairs = zip(sheets, images, strict=True)
    return [(image, sheet.notes.markers(image, setup.class_names)) for sheet, image in pairs]


def masked_pairs(
    setup: Setup, sheets: Sequence[ProjectImage], progress: Progress = silent
) -> list[tuple[Image, np.ndarray]]:
    """Each image with its objects, as the current model found and the user corrected them."""
    pipeline, pairs = pipeline_of(setup), []
    if pipeline and len(pipeline.class_names) > 1:
        raise InputError(
            f"The objects have the classes {', '.join(pipeline.class_names)}, but an MBnet counts "
            "one. Train it in a project with one class."
        )
    for done, sheet in enumerate(sheets):
        progress(done, len(sheets), f"Labelling {sheet.name}")
        image = sheet.read(setup.reading)
        found = find_all(pipeline, image).result
        labels = sheet.notes.amendments.corrections.apply(found, image.grid_axes).labels
        pairs.append((with_channels_of(pipeline.model, image) if pipeline else image, labels))
    return pairs


def next_to_mark(
    setup: Setup, sheets: Sequence[ProjectImage], progress: Progress = silent
) -> tuple[ProjectImage, str]:
    """The unmarked image that would teach most, and why."""
    pipeline, unmarked = (
        pipeline_of(setup),
        [s for s in sheets if s.source and not any(s.notes.marks)],
    )
    if pipeline is None:
        raise InputError("There is no model yet. Mark this image first.")
    some, ranked = evenly(unmarked, _MOST_TRIED), []
    for done, sheet in enumerate(some):
        progress(done, len(some), f"Trying {sheet.name}")
        with suppress(InputError):  # it is no image to mark, and a batch will name it
            if fits(image := sheet.read(setup.reading)):
                doubt = find_all(pipeline, image).result.doubt
                ranked.append((Predictor(pipeline, image).domain_shift(), doubt, sheet))
    if not ranked:
        raise InputError("There is no other image to mark. Open a folder of them.")
    unlike, _, sheet = max(ranked, key=lambda row: (bool(row[0]), row[1]))
    return (
        sheet,
        f"it is unlike the marked ones ({unlike})" if unlike else "the model is least sure of it",
    )
