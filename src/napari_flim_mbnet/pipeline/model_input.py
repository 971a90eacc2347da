"""What a model sees of an image: its own channels, at its own pixel size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import Array, evenly
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.trained import TrainedOn
from napari_flim_mbnet.preprocessing.channels import Planes
from napari_flim_mbnet.preprocessing.domain_shift import profile
from napari_flim_mbnet.preprocessing.resampling import Resampled

_SAME_SIZE = 1.05  # pixel sizes within this ratio are one magnification
_ZOOMS = (1 / 32, 8)
_MOST_LOOKS = 32


def with_channels_of(model: Model, image: Image) -> Image:
    """The image with the channels chosen that the model learned from, unless some are chosen.

    They are found by name, or else by their place among as many channels as in training.
    """
    known = model.trained_on
    names = [known.channel_labels[index] for index in known.channels]
    if not image.chosen and names:
        image = _with_known_channels(image, known, names)
    count = len(image.seen)
    # Named fluorescence channels are no colours.
    colours = "S" in image.axes or not image.channel_names or count == 1
    if count == model.for_channels(count).channels or (
        model.converts_colour and count * model.channels == 3 and colours
    ):
        return image
    if count == 1 and all(glance[0].min() == glance[0].max() for glance in image.glances()):
        return image  # a blank field of a colour camera reads as grey
    raise InputError(
        f"{image.name} has {count} channel(s), but the model learned from {model.channels}"
        + (f" ({', '.join(names)})" if names else "")
        + ". Choose the channels, or use a model that learned from images like this one."
    )


def _with_known_channels(image: Image, known: TrainedOn, names: Sequence[str]) -> Image:
    labels = [label.casefold() for label in image.channel_labels]
    named = "channel1" not in (known.channel_labels[0], labels[0])
    if named and all(name.casefold() in labels for name in names):
        found = image.choose(names)
    elif len(labels) == len(known.channel_labels):
        found = replace(image, chosen=known.channels)
    else:
        found = image
    if named and len(found.seen) == len(names):
        _refuse_other_stains(found, known.channel_labels, names, "the model learned from")
    return image if found.seen == image.seen else found


def _refuse_other_stains(
    image: Image, familiar: Sequence[str], wanted: Sequence[str], whose: str
) -> None:
    """Names from another microscope say nothing, but a `familiar` one in another place does."""
    for index, name in zip(image.seen, wanted, strict=False):
        label = image.channel_labels[index]
        if label.casefold() in {other.casefold() for other in familiar} - {name.casefold()}:
            raise InputError(
                f"{image.name} has the channel {label} where {whose} {name}. "
                "Choose the channels by name."
            )


def check_channel_order(first: Image, image: Image) -> None:
    """Refuse a training image whose channels are those of the `first` in another order."""
    if not (first.chosen or image.chosen):
        labels = first.channel_labels
        _refuse_other_stains(image, labels, labels, f"{first.name} has")


def zoom_to(pixel_size: tuple[float, float] | None, image: Image) -> tuple[float, float]:
    """How many pixels of `pixel_size` one of the image's spans. It is 1 if either is unknown."""
    if not (pixel_size and image.pixel_size):
        return 1, 1
    zoom = np.divide(image.pixel_size, pixel_size)
    if not _ZOOMS[0] <= zoom.min() <= zoom.max() <= _ZOOMS[1]:
        raise InputError(
            f"{image.name} has pixels of {image.pixel_size[1]:g} µm, too far from the "
            f"{pixel_size[1]:g} µm that the model learned from. Correct the pixel size, or learn "
            "at this magnification."
        )
    return (1, 1) if np.abs(np.log(zoom)).max() < np.log(_SAME_SIZE) else (zoom[0], zoom[1])


def view(plane: Image, zoom: tuple[float, float] = (1, 1), channels: int | None = None) -> Array:
    """The still unread (C, h, w) planes for a model."""
    return resampled(Planes(plane, channels), zoom)


def resampled(planes: Array, zoom: tuple[float, float]) -> Array:
    return planes if zoom == (1, 1) else Resampled(planes, zoom)


def planes_for(model: Model, image: Image) -> np.ndarray:
    """A single plane's channels, as the model takes them, at the image's own pixel size."""
    return Planes(with_channels_of(model, image), model.channels)[:]


def describe(images: Sequence[Image], earlier: TrainedOn | None = None) -> TrainedOn:
    """What a model should remember of its training images, which are single planes.

    It takes the first known pixel size, or that of the `earlier` training that it goes on from.
    """
    first = images[0]
    for image in images[1:]:
        check_channel_order(first, image)
    sizes = [earlier.pixel_size if earlier else None, *(image.pixel_size for image in images)]
    pixel_size = next(filter(None, sizes), None)
    looks = [
        profile(view(image, zoom_to(pixel_size, image))) for image in evenly(images, _MOST_LOOKS)
    ]
    return TrainedOn(
        pixel_size=pixel_size,
        channels=first.seen,
        channel_labels=first.channel_labels,
        looks=(*(earlier.looks[-_MOST_LOOKS:] if earlier else ()), *looks),
    )
