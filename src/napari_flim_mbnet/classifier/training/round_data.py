"""From the user's labelled images to a round's examples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.classifier.boxes import clip, extents, sizes, whole
from napari_flim_mbnet.classifier.examples import Examples, Labelled, cut_examples, fingerprint
from napari_flim_mbnet.classifier.framing import Framing
from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.classifier.pyramid import Pyramid
from napari_flim_mbnet.classifier.training.mining import Ground
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.settings.classifier import UNREVIEWED, ClassifierSettings

_MOST_CLASSES = 255  # a class map has eight bits


class RoundData(NamedTuple):
    class_names: tuple[str, ...]
    framing: Framing
    examples: Examples
    grounds: list[Ground]


def number_classes(
    classes: Sequence[str], names: Sequence[str], settings: ClassifierSettings
) -> np.ndarray:
    """0 for an artifact, 1 and up for `names` in any letter case, and -1 for all else."""
    numbers = {name.casefold(): number for number, name in enumerate(names, 1)}
    return np.array(
        [0 if settings.means_artifact(c) else numbers.get(c.casefold(), -1) for c in classes], int
    )


def name_classes(
    labelled: Sequence[Labelled], settings: ClassifierSettings, known: tuple[str, ...] = ()
) -> tuple[str, ...]:
    """The kinds of objects: the known ones, then the new ones in alphabetical order."""
    names = {name.casefold(): name for name in known}
    for name in sorted({name for image in labelled for name in image.classes}):
        if not settings.means_artifact(name) and name.casefold() != UNREVIEWED:
            names.setdefault(name.casefold(), name)
    if not names:
        raise InputError("There is no example of an object. Give at least one that is no artifact.")
    if len(names) > _MOST_CLASSES:
        raise InputError(
            f"There are {len(names)} classes, but at most {_MOST_CLASSES} are possible. "
            "Give all objects of one kind the same class."
        )
    return tuple(names.values())


def boxes_in(image: Labelled, shape: tuple[int, ...]) -> np.ndarray:
    """An image's boxes, cut to its frame."""
    if image.boxes is None:
        return whole(shape)
    boxes = clip(image.boxes, shape)
    for ymin, xmin, ymax, xmax in image.boxes[(extents(boxes) <= 0).any(axis=1)]:
        raise InputError(
            f"{image.name} is {shape[-1]} x {shape[-2]} pixels, and the box from x {xmin:g}, "
            f"y {ymin:g} to x {xmax:g}, y {ymax:g} covers none of them. Mend or delete that box."
        )
    return boxes


def check_channels(image: Labelled, planes: np.ndarray, channels: int, source: str) -> None:
    if len(planes) != channels:
        raise InputError(
            f"{image.name} has {len(planes)} channel(s), but {source} has {channels}. "
            "Train on images of one kind."
        )


def prepare(
    labelled: Sequence[Labelled],
    settings: ClassifierSettings,
    start: ClassifierModel | None,
    progress: Progress,
) -> RoundData:
    names = name_classes(labelled, settings, start.class_names if start else ())
    pictures = all(image.boxes is None for image in labelled)
    framing = Framing(context=settings.context, square=settings.square)
    if start:
        framing = start.framing
    elif pictures:
        framing = Framing(context=1, square=settings.square, pictures=(1, 1))
    channels, source = (start.channels, "the model") if start else (0, "")
    parts, grounds = [], []
    for done, image in enumerate(labelled):
        progress(done, len(labelled), f"Reading {image.name}")
        planes = image.read()
        if not channels:
            channels, source = len(planes), image.name
        check_channels(image, planes, channels, source)
        boxes = boxes_in(image, planes.shape)
        labels = number_classes(image.classes, names, settings)
        given = labels >= 0
        parts.append(
            cut_examples(
                Pyramid(planes), fingerprint(planes), boxes[given], labels[given], framing, settings
            )
        )
        if image.boxes is not None and settings.mine:
            grounds.append(Ground(image, boxes[labels != 0], boxes[labels > 0]))
    if not sum(map(len, parts)):
        raise InputError("There is no example. Give at least one box or picture a class.")
    examples = Examples.join(parts)
    if pictures and framing.pictures:
        seen = [*sizes(examples.boxes), *(framing.pictures if start else ())]
        framing = framing.model_copy(update={"pictures": (float(min(seen)), float(max(seen)))})
    return RoundData(names, framing, examples, grounds)
