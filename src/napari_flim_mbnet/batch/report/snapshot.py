"""One plane of an image with its objects, ready to be shown, from a bounded read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import ImageColor

from napari_flim_mbnet.core.image import Image

CLASS_COLOURS = (
    "#ffd60a", "#ff4fd8", "#00d5ff", "#3ddc4a", "#ff7a1a",
    "#9d7bff", "#ff3b3b", "#00c2a0", "#c8ff3d", "#ffb3c7",
)  # fmt: skip
"""By a class's index, over and over."""
_BRIGHT_COLOURS = ("#00c83c", "#0064ff", "#e6008c", "#ff7a00", *CLASS_COLOURS[5:8])

PREVIEW_SIDE = 800
_MOST_WHOLE = 25_000_000  # pixels; of a larger plane, a detail is shown
_DETAIL = 1600
_TINTS = np.array([(0.2, 0.45, 1), (0, 0.9, 0.1), (1, 0, 0.6), (0.8, 0.4, 0)], np.float32)
_BRIGHT = 90  # the mean level, of 255, from which a picture counts as bright


class Viewpoint(NamedTuple):
    """Which pixels are shown."""

    t: int
    z: int
    rows: slice
    columns: slice

    def read(self, image: Image) -> np.ndarray:
        return image.frame(self.t).plane(self.z).window(self.rows, self.columns).planes()

    def describe(self, image: Image) -> str:
        """What is shown, if that is not all of the image."""
        words = []
        if (
            self.rows.stop - self.rows.start,
            self.columns.stop - self.columns.start,
        ) != image.shape:
            words.append(f"detail from x {self.columns.start:,}, y {self.rows.start:,}")
        planes = (("T", self.t), ("Z", self.z))
        return ", ".join(words + [f"{a.lower()} = {at}" for a, at in planes if a in image.axes])


class Outlined(NamedTuple):
    """Objects to outline. Both arrays have the image's grid, and may be lazy."""

    labels: Any
    class_map: Any = None
    """Without one, all objects are of the first class."""
    class_names: Sequence[str] = ()

    @classmethod
    def of(
        cls, labels: np.ndarray, objects: pd.DataFrame, class_names: Sequence[str] = ()
    ) -> "Outlined":
        """The objects of a table. `class_names` gives the classes their colours' order."""
        names = list(dict.fromkeys((*class_names, *sorted(set(objects["class"])))))
        classes = np.zeros(int(labels.max()) + 1, np.uint8)
        there = objects[objects["label"] < len(classes)]
        classes[there["label"]] = pd.Index(names).get_indexer(there["class"]) + 1
        class_map = classes[labels]
        return cls(labels * (class_map > 0), class_map, names)

    def read(self, viewpoint: Viewpoint, axes: str) -> tuple[np.ndarray, np.ndarray]:
        """The (h, w) labels, and their classes from 1."""
        labels = viewpoint.read(Image(self.labels, axes))[0]
        if self.class_map is None:
            return labels, (labels > 0).view(np.uint8)
        return labels, viewpoint.read(Image(self.class_map, axes))[0]


def choose_viewpoint(
    labels: Image,
    side: int = PREVIEW_SIDE,
    *,
    t: int | None = None,
    z: int | None = None,
    near: np.ndarray | None = None,
) -> Viewpoint:
    """At most `side` pixels a side. Of a stack or time-lapse, the fullest of a few planes.

    Of a slide, a detail around the one of some objects' (N, 2) places `near` its middle.
    """
    window = slice(0, labels.shape[0]), slice(0, labels.shape[1])
    if np.prod(labels.shape) > _MOST_WHOLE:
        window = _detail(labels, _places(labels) if near is None else near)
    step = -(-max(span.stop - span.start for span in window) // side)
    rows, columns = (slice(span.start, span.stop, step) for span in window)
    times = _inner(labels.length("T")) if t is None else [t]
    depths = _inner(labels.length("Z")) if z is None else [z]
    choices = [Viewpoint(t, z, rows, columns) for t in times for z in depths]
    if len(choices) == 1:
        return choices[0]
    return max(choices, key=lambda viewpoint: np.count_nonzero(viewpoint.read(labels)))


def _inner(size: int) -> list[int]:
    """Up to three places, clear of the ends, where stacks are mostly empty."""
    return list(dict.fromkeys(size * quarter // 4 for quarter in (2, 1, 3)))


def _places(labels: Image) -> np.ndarray:
    """Where objects are, as the smallest level of a pyramid shows it."""
    if not labels.levels:
        return np.empty((0, 2))
    level = Image(labels.levels[-1], labels.axes)
    plane = level.frame(level.length("T") // 2).plane(level.length("Z") // 2).planes()[0]
    return np.asarray((np.argwhere(plane) + 0.5) * labels.shape / plane.shape)


def _detail(labels: Image, places: np.ndarray) -> tuple[slice, slice]:
    shape = np.array(labels.shape)
    centre = shape // 2
    if len(places):
        centre = places[np.abs(places - centre).sum(axis=1).argmin()].astype(int)
    top, left = (centre - _DETAIL // 2).clip(0, (shape - _DETAIL).clip(0)).tolist()
    return slice(top, min(top + _DETAIL, shape[0])), slice(left, min(left + _DETAIL, shape[1]))


def display(image: Image, viewpoint: Viewpoint) -> np.ndarray:
    """(h, w, 3) bytes. Colours keep their balance. Other channels, the chosen ones first, are each
    stretched and tinted."""
    colours = "S" in image.axes and image.channel_count == 3
    order = tuple(dict.fromkeys((*image.chosen, *range(image.channel_count))))
    planes = viewpoint.read(replace(image, chosen=() if colours else order[: len(_TINTS)]))
    if not (colours and planes.dtype == np.uint8):
        step = 1 + max(planes.shape[1:]) // 100
        sample = planes[:, ::step, ::step].reshape(1 if colours else len(planes), -1)
        ranked = np.sort(sample.astype(np.float32))[:, :, None, None]
        clipped = ranked.shape[1] // 1000  # at either end
        low, high = ranked[:, clipped], ranked[:, -1 - clipped]
        low = np.minimum(low, 0) if colours else low
        planes = planes - low
        planes *= 255 / np.where(high > low, high - low, 1)
        planes.clip(0, 255, out=planes)
        if len(planes) > 1 and not colours:
            planes = np.tensordot(_TINTS[: len(planes)].T, planes, 1).clip(0, 255)
        planes = planes.astype(np.uint8)
    return np.stack([planes[band % len(planes)] for band in range(3)], axis=-1)


def class_colours(picture: np.ndarray, count: int) -> list[str]:
    """Colours for so many classes, which can be seen on this picture."""
    colours = _BRIGHT_COLOURS if picture[::8, ::8].mean() >= _BRIGHT else CLASS_COLOURS
    return [colours[index % len(colours)] for index in range(count)]


def colour_values(colours: Sequence[str]) -> np.ndarray:
    """(N, 3) bytes."""
    return np.array([ImageColor.getrgb(colour) for colour in colours], np.uint8)


def draw_outlines(
    picture: np.ndarray, labels: np.ndarray, classes: np.ndarray, palette: np.ndarray
) -> None:
    """Colour both sides of each edge in a (h, w, bands) picture, or in a small one the inside."""
    width, wide = labels.shape[1], max(labels.shape) > PREVIEW_SIDE / 2
    pixels, labels, classes = picture.reshape(-1, picture.shape[2]), labels.ravel(), classes.ravel()
    for step in (1, width):
        changes = (labels[:-step] != labels[step:]) | (classes[:-step] != classes[step:])
        if step == 1:
            changes[width - 1 :: width] = False  # from a row's end to the next one's start
        before = np.flatnonzero(changes)
        stronger = np.maximum(classes[before], classes[before + step])
        for side in (before, before + step):
            shown = slice(None) if wide else classes[side] > 0
            pixels[side[shown]] = palette[stronger[shown] - 1]


def outlined_picture(image: Image, layers: Sequence[Outlined], viewpoint: Viewpoint) -> np.ndarray:
    """(h, w, 3) bytes. Each class of each layer has its own colour."""
    picture = display(image, viewpoint)
    sizes = [max(len(layer.class_names), 1) for layer in layers]
    colours = class_colours(picture, sum(sizes))
    for layer, size in zip(layers, sizes, strict=True):
        draw_outlines(
            picture, *layer.read(viewpoint, image.grid_axes), colour_values(colours[:size])
        )
        colours = colours[size:]
    return picture


def preview(
    image: Image, labels: np.ndarray, objects: pd.DataFrame, class_names: Sequence[str] = ()
) -> np.ndarray:
    """(h, w, 3) bytes of an image with the outlines of a table's objects."""
    viewpoint = choose_viewpoint(Image(labels, image.grid_axes))
    return outlined_picture(image, [Outlined.of(labels, objects, class_names)], viewpoint)
