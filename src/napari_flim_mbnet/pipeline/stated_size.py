"""Checking the pixel size that a file states against the objects in it.

Some files state a stand-in, such as 1, or the size of the camera's own pixels. An image that is
resampled by such a size gives a plausible count that is many times too high or too low.
"""

from dataclasses import replace

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.segmentation import object_areas
from napari_flim_mbnet.pipeline.model_input import view, with_channels_of, zoom_to
from napari_flim_mbnet.preprocessing.domain_shift import detail_size, difference, profile

_WINDOW_DIAMETERS, _WINDOW_SIDES = 8, (256, 512)  # of the sample, in objects and in pixels
_FEWEST_OBJECTS = 3
_MUCH_NEARER = 0.6  # octaves by which the detail is nearer to that of the training images
_SAME_SCORE, _TIMES_SURER = 0.04, 1.5


def with_checked_pixel_size(model: Model, image: Image) -> Image:
    """The image without its file's pixel size if that is false. Its `warnings` tell the outcome."""
    learned, stated = model.trained_on.pixel_size, image.pixel_size
    if not (learned and stated and image.pixel_size_from_file):
        return image
    image = replace(image, pixel_size_from_file=False)
    plane = with_channels_of(model, image).frame(0).plane(image.length("Z") // 2)
    as_stored = view(plane, channels=model.channels)
    try:
        zoom = zoom_to(learned, image)
    except InputError:  # too far apart to resample, so only the image as it is can be judged
        traits = profile(as_stored)
        if not traits or not model.trained_on.looks or difference(model.trained_on.looks, traits):
            raise
    else:
        if zoom == (1, 1):
            return image
        if not _fits_better(model, as_stored, view(plane, zoom, model.channels)):
            # It names no image, so that a run says it once.
            note = (
                f"Images that state pixels of {stated[1]:g} µm were resampled to the "
                f"{learned[1]:g} µm that the model learned from. If that size is wrong, give the "
                "right one."
            )
            return replace(image, warnings=(*image.warnings, note))
    note = (
        f"{image.name} states pixels of {stated[1]:g} µm, but its objects look as they did with "
        f"the {learned[1]:g} µm that the model learned from. It is counted as it is, and measured "
        "in pixels. Give the pixel size to overrule this."
    )
    return replace(image, pixel_size=None, warnings=(*image.warnings, note))


def _fits_better(model: Model, as_stored: Array, resampled: Array) -> bool:
    """Whether the size of the detail or the model's scores speak clearly against resampling.

    The other of the two must not speak for it.
    """
    known = [size for size in map(detail_size, model.trained_on.looks) if size is not None]
    unscaled, other = (detail_size(profile(planes)) for planes in (as_stored, resampled))
    if not known or unscaled is None:
        return False
    usual = np.median(known)
    nearer = 0 if other is None else abs(other - usual) - abs(unscaled - usual)
    if nearer < 0:
        return False
    count, score = _sample(model, as_stored)
    if count < _FEWEST_OBJECTS:
        return False
    _, other_score = _sample(model, resampled)
    if nearer > _MUCH_NEARER:
        return score > other_score - _SAME_SCORE
    return score > other_score + _SAME_SCORE and 1 - other_score > _TIMES_SURER * (1 - score)


def _sample(model: Model, planes: Array) -> tuple[int, float]:
    """The objects in the middle of an image, and their mean score over their pixels."""
    side = int(np.clip(_WINDOW_DIAMETERS * max(model.object_sizes().diameters), *_WINDOW_SIDES))
    top, left = (max(size - side, 0) // 2 for size in planes.shape[1:])
    found = model.segment(planes[:, top : top + side, left : left + side])
    areas = object_areas(found.labels)
    return found.count, float(np.average(found.scores, weights=areas)) if found.count else 0.0
