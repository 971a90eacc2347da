"""Turn markers and grown objects into labelled working pixels for the network to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components
from skimage.measure import points_in_poly

from napari_flim_mbnet.flim.growing import Click, Grown, class_shares, some_of_each
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.objects.contours import rasterise

_RING = 0.7  # the ring's width, in radii
_LIKE_AN_OBJECT = 0.6  # the share of object colours from which a ring's pixel stays unknown


class Source(IntEnum):
    """Why a pixel's label is known."""

    UNKNOWN = 0
    OBJECT = 1
    SURROUNDINGS = 2
    BACKGROUND = 3
    CORRECTION = 4


@dataclass(frozen=True)
class Examples:
    """The (h, w) maps of one marked image."""

    labels: np.ndarray
    sources: np.ndarray
    objects: np.ndarray
    """0, or one more than the index of the grown object that holds the pixel."""


def group_parts(grown: Sequence[Grown], clicks: Sequence[Click]) -> list[tuple[int, ...]]:
    """Group the classes into kinds of object. The outermost class of each comes first.

    A class is a part of another if most of its clicks lie in the other's outlines.
    """
    count = max(click.label for click in clicks)
    part_of = np.zeros((count, count))
    for click in (click for click in clicks if click.label):
        around = (g for g in grown if g.click.image == click.image and g.click.label != click.label)
        for label in {g.click.label for g in around if points_in_poly([click.point], g.polygon)[0]}:
            part_of[click.label - 1, label - 1] += 1
    totals = np.bincount([click.label for click in clicks])[1:]
    kinds, kind_of = connected_components(part_of > totals[:, None] / 2, directed=False)
    radii = [
        np.median([g.radius for g in grown if g.click.label == c + 1] or 0) for c in range(count)
    ]
    outermost_first = np.argsort(np.negative(radii), kind="stable")
    return [tuple(int(c) + 1 for c in outermost_first if kind_of[c] == k) for k in range(kinds)]


def label_pixels(
    images: Sequence[np.ndarray],
    markers: Sequence[Marker],
    clicks: Sequence[Click],
    grown: Sequence[Grown],
    kinds: Sequence[tuple[int, ...]],
) -> list[Examples]:
    """Label levelled (C, h, w) images. All positions are in working pixels.

    A ring around each grown object is background, except where it has the colour of an object,
    since a neighbour may touch. The rest stays unknown: unmarked objects are not background.
    """
    smooth = [np.moveaxis(ndimage.gaussian_filter(x[:-1], (0, 0.8, 0.8)), 0, -1) for x in images]
    known = some_of_each(clicks)
    colours = np.array([smooth[click.image][*click.point] for click in known])
    colour_labels = np.array([click.label for click in known])
    found = []
    for index, pixels in enumerate(smooth):
        objects = _paint_objects(grown, index, pixels.shape[:2])
        labels = np.array([0] + [g.click.label for g in grown])[objects]
        for kind in (kind for kind in kinds if len(kind) > 1):
            inside, parts = labels == kind[0], np.isin(colour_labels, kind)
            shares = class_shares(pixels[inside], colours[parts], colour_labels[parts])
            labels[inside] = shares.argmax(axis=1)
        sources = np.where(objects > 0, Source.OBJECT, Source.UNKNOWN)
        if objects.any():
            distance, nearest = ndimage.distance_transform_edt(objects == 0, return_indices=True)
            widths = np.array([0] + [max(2.5, _RING * g.radius) for g in grown])
            ring = (distance > 0) & (distance <= widths[objects[*nearest]])
            ring[ring] = (
                class_shares(pixels[ring], colours, np.minimum(colour_labels, 1))[:, 1]
                < _LIKE_AN_OBJECT
            )
            sources[ring] = Source.SURROUNDINGS
        for marker in (m for m in markers if m.image == index and not m.label):
            around = tuple(marker.as_disk(1.5, objects.shape).pixels.T)
            labels[around], sources[around] = 0, Source.BACKGROUND
        for marker in (m for m in markers if m.image == index and m.label):
            labels[*marker.pixels.T], sources[*marker.pixels.T] = marker.label, Source.OBJECT
        found.append(Examples(labels, sources, objects))
    return found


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
