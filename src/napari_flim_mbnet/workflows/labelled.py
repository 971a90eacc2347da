"""Examples for a classifier: from fields with a box table, a folder per class, or arrays."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_flim_mbnet.classifier.boxes import CORNERS
from napari_flim_mbnet.classifier.examples import Labelled
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, as_image
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.trained import TrainedOn
from napari_flim_mbnet.io.folders import find_images, is_hidden, stem
from napari_flim_mbnet.io.labels.boxes import read_boxes
from napari_flim_mbnet.pipeline.model_input import (
    check_channel_order,
    describe,
    view,
    with_channels_of,
    zoom_to,
)
from napari_flim_mbnet.settings.images import ImageSettings

_CROP_NAME = re.compile(r"(.*\d.*)[_-]\d+")  # a field's name, which has a digit, and a number
_MOST_DESCRIBED = 16


def label_boxes(
    image: Image | np.ndarray, classes: str | Sequence[str], boxes: np.ndarray | None = None
) -> Labelled:
    """A field with (N, 4) boxes of ymin, xmin, ymax, xmax, or without them a picture of one object.

    `classes` has a name for each box, or is the one name of all.
    """
    image = as_image(image)
    boxes = None if boxes is None else np.array(boxes, float, ndmin=2)
    count = 1 if boxes is None else len(boxes)
    names = (classes,) * count if isinstance(classes, str) else tuple(map(str, classes))
    if boxes is not None and (boxes.shape != (count, 4) or not np.isfinite(boxes).all()):
        raise InputError(f"{image.name}: the boxes are no rows of four finite numbers. Mend them.")
    if len(names) != count:
        raise InputError(
            f"{image.name} has {len(names)} classes for {count} box(es). Give one each."
        )
    return Labelled(image.name, lambda: image, names, boxes)


def read_labelled(
    images: str | Path,
    boxes: str | Path | None = None,
    on_note: Callable[[str], None] = lambda note: None,
    settings: ImageSettings | None = None,
) -> list[Labelled]:
    """The images that a box table lists, or without one the pictures in a folder per class.

    `on_note` is told what was left out.
    """
    if boxes is None:
        return _read_class_folders(Path(images), settings)
    files = find_images(images, settings)
    table, notes = read_boxes(Path(boxes), list(files))
    if unlisted := sorted(set(files) - set(table["image"])):
        notes.append(f"{boxes} has no box for {len(unlisted)} image(s), such as {unlisted[0]}.")
    for note in notes:
        on_note(note)
    return [
        Labelled(files[name].name, files[name].read, tuple(rows["class"]), rows[CORNERS].to_numpy())
        for name, rows in table.sort_values([*CORNERS, "class"]).groupby("image")
    ]


def at_one_pixel_size(
    labelled: Sequence[Labelled], start: Model | None = None
) -> tuple[list[Labelled], TrainedOn]:
    """The examples as a classifier should see them, and what it should remember of their images.

    A further round takes the channels and the pixel size of `start`.
    """
    if start:
        labelled = [
            replace(example, open=partial(_open_for, start, example)) for example in labelled
        ]
    known = start.trained_on if start else TrainedOn()
    first = None
    for example in evenly(labelled, _MOST_DESCRIBED):  # one at a time, to bound the memory
        image = example.open()
        check_channel_order(first := first or image, image)
        known = describe([image], known)
    if known.pixel_size is None:
        return list(labelled), known
    return [_rescaled(example, known.pixel_size) for example in labelled], known


def _open_for(model: Model, labelled: Labelled) -> Image:
    return with_channels_of(model, labelled.open())


def _rescaled(labelled: Labelled, pixel_size: tuple[float, float]) -> Labelled:
    zoom = zoom_to(pixel_size, labelled.open())
    if zoom == (1, 1):
        return labelled
    return replace(
        labelled,
        open=lambda: Image(view(labelled.open(), zoom), "CYX", labelled.name),
        boxes=None if labelled.boxes is None else labelled.boxes * np.tile(zoom, 2),
    )


def _read_class_folders(root: Path, settings: ImageSettings | None) -> list[Labelled]:
    entries = sorted(root.iterdir()) if root.is_dir() else []
    folders = [p for p in entries if p.is_dir() and not (is_hidden(p) or p.name.startswith("__"))]
    if not folders:
        raise InputError(
            f"{root} has no sub-folders. Give a folder with one sub-folder of pictures for each "
            "class, or give a table of boxes."
        )
    labelled = []
    for folder in folders:
        for file in find_images(folder, settings).values():
            crop = _CROP_NAME.fullmatch(stem(file.path))
            field = crop[1] if crop else ""
            labelled.append(Labelled(file.name, file.read, (folder.name,), None, field))
    return labelled
