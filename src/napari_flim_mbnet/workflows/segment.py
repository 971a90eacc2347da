"""Apply a model of any kind to one image."""

import numpy as np

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.image import Image, as_image
from napari_flim_mbnet.io.models import Model
from napari_flim_mbnet.objects.segmentation import Segmentation


def segment(model: Model, image: Image | np.ndarray) -> Segmentation:
    """Find and count the objects of an image."""
    return model.segment(planes_for(model, as_image(image)))


def block_saliencies(model: Model, image: Image | np.ndarray) -> list[np.ndarray]:
    """A FLIM network's (H, W) saliency after each of its blocks, by the mean-based decoder."""
    if model.kind != "flim":
        raise InputError("This model is no FLIM network, so it has no blocks. Learn or load one.")
    return list(model.block_saliencies(planes_for(model, as_image(image))))


def planes_for(model: Model, image: Image) -> np.ndarray:
    """An image's planes, if the model can use its channels."""
    planes = image.planes()
    if len(planes) == model.channels:
        return planes
    if planes.min() == planes.max():  # a blank field of a colour camera reads as grey
        return np.repeat(planes[:1], model.channels, axis=0)
    raise InputError(
        f"{image.name} has {len(planes)} channel(s), but the model learned from "
        f"{model.channels}. Use a model that learned from images like this one."
    )
