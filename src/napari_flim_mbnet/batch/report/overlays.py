"""Small pictures of an image and its outlines, from a bounded read."""

from base64 import b64encode
from dataclasses import replace
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from napari_flim_mbnet.core.image import Image

_SIDE = 800  # of a picture, at most
_MOST_WHOLE = 25_000_000  # pixels; of a larger plane, a detail is shown
_DETAIL = 2 * _SIDE
_TINTS = np.array([(0.2, 0.45, 1), (0, 0.9, 0.1), (1, 0, 0.6), (0.8, 0.4, 0)], np.float32)
_ON_DARK, _ON_BRIGHT = (255, 214, 10), (0, 214, 60)


class Overlay(NamedTuple):
    picture: str
    """A JPEG, as a data address."""
    outlines: str
    """A clear PNG of the same size."""
    width: int
    height: int
    part: str
    """What it shows, if that is not all of the image."""


def overlay(image: Image, labels: Image) -> Overlay:
    """Of a stack or time-lapse, the fullest of a few planes. The chosen channels come first."""
    window, parts = (slice(0, image.shape[0]), slice(0, image.shape[1])), []
    if np.prod(image.shape) > _MOST_WHOLE:
        window = _detail(labels)
        parts.append(f"detail from x {window[1].start:,}, y {window[0].start:,}")
    step = -(-max(span.stop - span.start for span in window) // _SIDE)
    rows, columns = (slice(span.start, span.stop, step) for span in window)
    times, depths = (_inner(image.length(axis)) for axis in "TZ")
    planes = {
        (t, z): labels.frame(t).plane(z).window(rows, columns).planes()[0]
        for t in times
        for z in depths
    }
    t, z = max(planes, key=lambda place: np.count_nonzero(planes[place]))
    parts += [f"{a.lower()} = {at}" for a, at in (("T", t), ("Z", z)) if a in image.axes]
    colours = "S" in image.axes and image.channel_count == 3
    order = dict.fromkeys((*image.chosen, *range(image.channel_count)))
    shown = replace(image, chosen=() if colours else tuple(order)[: len(_TINTS)])
    pixels = _display(shown.frame(t).plane(z).window(rows, columns).planes(), colours)

    lines = PIL.Image.fromarray(_edges(planes[t, z]).view(np.uint8))
    lines.putpalette((0, 0, 0, *(_ON_DARK if pixels[::8, ::8].mean() < 90 else _ON_BRIGHT)))
    return Overlay(
        _address(PIL.Image.fromarray(pixels), "jpeg", quality=80),
        _address(lines, "png", transparency=0, compress_level=3),
        *lines.size,
        ", ".join(parts),
    )


def _inner(size: int) -> list[int]:
    """Up to three places, clear of the ends, where stacks are mostly empty."""
    return list(dict.fromkeys(size * quarter // 4 for quarter in (2, 1, 3)))


def _detail(labels: Image) -> tuple[slice, slice]:
    """A window around the object nearest to the middle, as the smallest level shows it."""
    shape = np.array(labels.shape)
    centre = shape // 2
    if labels.levels:
        level = Image(labels.levels[-1], labels.axes)
        plane = level.frame(level.length("T") // 2).plane(level.length("Z") // 2).planes()[0]
        places = (np.argwhere(plane) + 0.5) * shape / plane.shape
        if len(places):
            centre = places[np.abs(places - centre).sum(axis=1).argmin()].astype(int)
    top, left = (centre - _DETAIL // 2).clip(0, (shape - _DETAIL).clip(0)).tolist()
    return slice(top, min(top + _DETAIL, shape[0])), slice(left, min(left + _DETAIL, shape[1]))


def _display(planes: np.ndarray, colours: bool) -> np.ndarray:
    """Grey or RGB bytes. Colours keep their balance, and other channels are each stretched."""
    if colours and planes.dtype == np.uint8:
        return np.dstack(list(planes))
    planes = planes.astype(np.float32)
    step = 1 + max(planes.shape[1:]) // 200
    axes = None if colours else (1, 2)
    low, high = np.quantile(planes[:, ::step, ::step], [0.001, 0.999], axes, keepdims=True)
    low = np.minimum(low, 0) if colours else low
    planes -= low
    planes *= (255 / np.where(high > low, high - low, 1)).astype(np.float32)
    if len(planes) > 1 and not colours:
        planes = np.tensordot(_TINTS[: len(planes)].T, planes.clip(0, 255), 1)
    planes = planes.clip(0, 255).astype(np.uint8)
    return planes[0] if len(planes) == 1 else np.dstack(list(planes))


def _edges(labels: np.ndarray) -> np.ndarray:
    """The pixels on both sides of each boundary, or in a small picture those inside it."""
    edges = np.zeros(labels.shape, bool)
    for lines, own in ((edges, labels), (edges.T, labels.T)):
        changes = own[1:] != own[:-1]
        lines[1:] |= changes
        lines[:-1] |= changes
    return edges if max(labels.shape) > _SIDE / 2 else edges & (labels > 0)


def _address(picture: PIL.Image.Image, kind: str, **options: Any) -> str:
    picture.save(buffer := BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{b64encode(buffer.getvalue()).decode()}"
