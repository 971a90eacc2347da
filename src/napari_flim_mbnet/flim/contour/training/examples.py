"""Turn markers and grown objects into labelled working pixels for the network to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.sparse.csgraph import connected_components

from napari_flim_mbnet.compiled.distance import nearest_labels
from napari_flim_mbnet.compiled.rasterization import hold, rasterise
from napari_flim_mbnet.compiled.smoothing import gaussian
from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.flim.contour.training.click_to_mask import Grown
from napari_flim_mbnet.flim.contour.training.clicks import Click, class_shares, some_of_each
from napari_flim_mbnet.flim.contour.training.layout import Layout

_RING = 0.7  # the ring's width, in radii
_LIKE_AN_OBJECT = 0.6  # the share of object colours from which a ring's pixel stays unknown


class LabelOrigin(IntEnum):
    """Why a pixel's label is known."""

    UNKNOWN = 0
    OBJECT = 1
    SURROUNDINGS = 2
    BACKGROUND = 3
    CORRECTION = 4


@dataclass(frozen=True)
class LabelledPixels:
    """The (h, w) maps of one sheet."""

    labels: np.ndarray
    sources: np.ndarray
    objects: np.ndarray
    """0, or one more than the index of the grown object that holds the pixel."""


def group_parts(grown: Sequence[Grown], clicks: Sequence[Click]) -> list[tuple[int, ...]]:
    """Group the classes into kinds of object. The outermost class of each comes first.

    A class is a part of another if most of its clicks lie in the other's outlines.
    """
    count = max(click.label for click in clicks)
    if count == 1:
        return [(1,)]
    part_of = np.zeros((count, count))
    for click in (click for click in clicks if click.label):
        others = [g for g in grown if g.click.image == click.image and g.click.label != click.label]
        if not others:
            continue
        around = hold(np.array([g.polygon for g in others]), click.point)
        for label in {others[index].click.label for index in np.flatnonzero(around)}:
            part_of[click.label - 1, label - 1] += 1
    totals = np.bincount([click.label for click in clicks])[1:]
    kinds, kind_of = connected_components(part_of > totals[:, None] / 2, directed=False)
    radii = [
        np.median([g.radius for g in grown if g.click.label == c + 1] or 0) for c in range(count)
    ]
    outermost_first = np.argsort(np.negative(radii), kind="stable")
    return [tuple(int(c) + 1 for c in outermost_first if kind_of[c] == k) for k in range(kinds)]


def label_pixels(layout: Layout, kinds: Sequence[tuple[int, ...]]) -> list[LabelledPixels]:
    """Label the pixels of each sheet.

    A ring around each grown object is background, except where it has the colour of an object,
    since a neighbour may touch. The rest stays unknown: unmarked objects are not background.
    """
    smooth = [gaussian(sheet.pixels[:-1], 0.8, 3) for sheet in layout.sheets]
    known, grown = some_of_each(layout.clicks), layout.grown
    colours = np.array([smooth[click.image][:, *click.point] for click in known], float)
    colour_labels = np.array([click.label for click in known])
    widths = np.array([0] + [max(2.5, _RING * g.radius) for g in grown], np.float32)

    def label(index: int) -> LabelledPixels:
        pixels, shape = smooth[index].reshape(len(smooth[index]), -1), smooth[index].shape[1:]
        objects = _paint_objects(grown, index, shape)
        labels = np.array([0] + [g.click.label for g in grown], np.int16).take(objects)
        for kind in (kind for kind in kinds if len(kind) > 1):
            inside, parts = np.flatnonzero(labels == kind[0]), np.isin(colour_labels, kind)
            shares = class_shares(pixels[:, inside], colours[parts], colour_labels[parts])
            labels.put(inside, shares.argmax(axis=0))
        sources = (objects > 0) * np.uint8(LabelOrigin.OBJECT)
        distance, nearest = nearest_labels(objects, widths.max())
        around = (distance > 0) & (distance <= widths.take(nearest))
        ring = np.flatnonzero(around & (layout.sheets[index].windows >= 0))
        likeness = class_shares(pixels[:, ring], colours, np.minimum(colour_labels, 1))[1]
        sources.put(ring[likeness < _LIKE_AN_OBJECT], LabelOrigin.SURROUNDINGS)
        for marker in (m for m in layout.markers if m.image == index and not m.label):
            disk = tuple(marker.as_disk(1.5, shape).pixels.T)
            labels[disk], sources[disk] = 0, LabelOrigin.BACKGROUND
        for marker in (m for m in layout.markers if m.image == index and m.label):
            labels[*marker.pixels.T], sources[*marker.pixels.T] = marker.label, LabelOrigin.OBJECT
        return LabelledPixels(labels, sources, objects)

    return each(label, range(len(smooth)))


def _paint_objects(grown: Sequence[Grown], image: int, shape: tuple[int, ...]) -> np.ndarray:
    """Several clicks on one object give one object: the best outline, widened by the others."""
    objects = np.zeros(shape, np.int32)
    flat = objects.ravel()
    for index in np.argsort([-g.merit for g in grown], kind="stable"):
        if grown[index].click.image == image:
            pixels = rasterise(grown[index].polygon, *shape)
            owners = np.bincount(flat[pixels], minlength=2)[1:]
            same = 2 * owners.max() > len(pixels)
            flat[pixels[flat[pixels] == 0]] = 1 + (owners.argmax() if same else index)
    return objects
