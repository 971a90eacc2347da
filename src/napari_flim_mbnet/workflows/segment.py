"""Apply a model of any kind to one image."""

from collections.abc import Callable
from functools import partial

import numpy as np

from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.image import Image, as_image
from napari_flim_mbnet.io.models import Model
from napari_flim_mbnet.mbnet.model import MbnetModel
from napari_flim_mbnet.objects.segmentation import Segmentation


def segment(
    model: Model,
    image: Image | np.ndarray,
    diameter: float | None = None,
    classifier: Model | None = None,
) -> Segmentation:
    """Find and count the objects of an image.

    An MBnet takes a `diameter`, in pixels, for objects of another size than it was trained on.
    A `classifier` drops the artifacts among the objects, and gives the rest a class and a score.
    """
    image = as_image(image)
    planes = planes_for(model, image)
    find: Callable[[np.ndarray], Segmentation] = model.segment
    if diameter is not None:
        find = partial(
            as_mbnet(model, "takes a diameter after training").segment, diameter=diameter
        )
    try:
        found = find(planes)
    except InputError as error:
        raise InputError(f"{image.name}: {error}") from error
    if classifier is None:
        return found
    return as_classifier(classifier, "checks objects").verify(planes_for(classifier, image), found)


def block_saliencies(model: Model, image: Image | np.ndarray) -> list[np.ndarray]:
    """A FLIM network's (H, W) saliency after each of its blocks, by the mean-based decoder."""
    if model.kind != "flim":
        raise InputError("This model is no FLIM network, so it has no blocks. Learn or load one.")
    return list(model.block_saliencies(planes_for(model, as_image(image))))


def activation_maps(
    model: Model, image: Image | np.ndarray, diameter: float | None = None
) -> dict[str, np.ndarray]:
    """An MBnet's (maps, rows, columns) activations, by layer."""
    planes = planes_for(model, as_image(image))
    return as_mbnet(model, "has activation maps").activation_maps(planes, diameter)


def as_mbnet(model: Model, ability: str) -> MbnetModel:
    """The model, if it is an MBnet, the only kind with this ability."""
    if not isinstance(model, MbnetModel):
        raise InputError(f"This is a {model.kind} model, but only an MBnet {ability}. Use one.")
    return model


def as_classifier(model: Model, ability: str) -> ClassifierModel:
    """The model, if it is a classifier, the only kind with this ability."""
    if not isinstance(model, ClassifierModel):
        raise InputError(f"This is a {model.kind} model, but only a classifier {ability}. Use one.")
    return model


def planes_for(model: Model, image: Image) -> np.ndarray:
    """An image's planes, if the model can use its channels."""
    planes = image.planes()
    # An MBnet turns grey into colour and back by itself.
    if len(planes) == model.channels or (model.kind, len(planes) * model.channels) == ("mbnet", 3):
        return planes
    if planes.min() == planes.max():  # a blank field of a colour camera reads as grey
        return np.repeat(planes[:1], model.channels, axis=0)
    raise InputError(
        f"{image.name} has {len(planes)} channel(s), but the model learned from "
        f"{model.channels}. Use a model that learned from images like this one."
    )
