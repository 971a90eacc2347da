"""An image and its outlines as two pictures inside the page, so that a reader can hide one."""

from base64 import b64encode
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from napari_flim_mbnet.batch.report.snapshot import (
    Outlined,
    choose_viewpoint,
    class_colours,
    colour_values,
    display,
    draw_outlines,
)
from napari_flim_mbnet.core.image import Image


class Overlay(NamedTuple):
    picture: str
    """A JPEG, as a data address."""
    outlines: str
    """A clear PNG of the same size."""
    width: int
    height: int
    part: str
    """What it shows, if that is not all of the image."""


def overlay(image: Image, labels: Image, classes: Image | None = None) -> Overlay:
    viewpoint = choose_viewpoint(labels)
    picture = display(image, viewpoint)
    outlined = Outlined(labels.data, classes and classes.data)
    shown, shown_classes = outlined.read(viewpoint, labels.axes)
    colours = class_colours(picture, int(shown_classes.max()) + 1)
    lines = np.zeros((*shown.shape, 1), np.uint8)
    draw_outlines(lines, shown, shown_classes, np.arange(len(colours))[:, None] + 1)
    clear = PIL.Image.fromarray(lines[..., 0])
    clear.putpalette([0, 0, 0, *colour_values(colours).ravel().tolist()])
    return Overlay(
        _address(PIL.Image.fromarray(picture), "jpeg", quality=80),
        _address(clear, "png", transparency=0, compress_level=3),
        *clear.size,
        viewpoint.describe(image),
    )


def data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def _address(picture: PIL.Image.Image, kind: str, **options: Any) -> str:
    picture.save(buffer := BytesIO(), kind, **options)
    return data_address(buffer.getvalue(), kind)
