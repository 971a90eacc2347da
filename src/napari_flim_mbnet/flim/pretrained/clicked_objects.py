"""What the clicked objects tell: how sure the network is of them, and which classes are parts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.flim.network.architecture import HEIGHT
from napari_flim_mbnet.flim.network.flim_layer import FlimLayer
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.flim.pretrained.embedding import predict
from napari_flim_mbnet.flim.pretrained.kernels import MarkerKernels
from napari_flim_mbnet.flim.pretrained.objects import candidates
from napari_flim_mbnet.flim.pretrained.scoring import Scoring, sureness_of
from napari_flim_mbnet.flim.pretrained.windows import WindowedImage

_MOST, _MOST_OF_A_CLASS = 64, 16  # clicks that are looked at
_TOGETHER = 1 / 3  # of a class's clicks, in objects that hold another class's click too


class ClickedObject(NamedTuple):
    label: int
    height: float
    """Of the click in the object."""
    labels_inside: set[int]
    """Of all object clicks in it."""
    sureness: float
    """0 if the network finds no object there."""
    neighbours: int
    """In its window, the other objects that are at least half as sure."""


def clicked_objects(
    images: Sequence[WindowedImage],
    thicknesses: Sequence[float],
    object_clicks: Sequence[Marker],
    kernels: MarkerKernels,
) -> list[ClickedObject]:
    """Each is found without the kernel of its own click, as an unclicked one would be."""

    def look_at(click: Marker) -> ClickedObject:
        image, thickness = images[click.image], thicknesses[click.image]
        point = image.working_points(click.pixels[0], thickness)
        window = image.around(point, thickness)
        point -= window.corner
        others = (kernels.origins != (click.image, *click.pixels[0])).any(axis=1)
        others |= not (kernels.labels[others] > 0).any()
        is_object = kernels.labels[others] > 0
        layer = FlimLayer(kernels.values[others], is_object, image.weights.sharpness)
        maps = predict(image.weights, layer, window).maps
        labels = candidates(maps)
        height, number = expit(maps[HEIGHT, *point]), labels[*point]
        if not number:
            return ClickedObject(click.label, height, set(), 0, 0)
        sureness = sureness_of(labels, maps)
        near = [other for other in object_clicks if other.image == click.image]
        places = image.working_points(np.array([other.pixels[0] for other in near]), thickness)
        inside = {
            other.label
            for other, place in zip(near, (places - window.corner).tolist(), strict=True)
            if min(place) >= 0 and np.less(place, labels.shape).all() and labels[*place] == number
        }
        neighbours = int(np.sum(sureness > sureness[number - 1] / 2)) - 1
        return ClickedObject(click.label, height, inside, sureness[number - 1], neighbours)

    labels = sorted({click.label for click in object_clicks})
    share = min(_MOST // len(labels), _MOST_OF_A_CLASS)
    by_class = [
        evenly([click for click in object_clicks if click.label == label], share)
        for label in labels
    ]
    return each(look_at, [click for clicks in by_class for click in clicks])


def scoring_of(clicked: Sequence[ClickedObject]) -> Scoring:
    found = [one for one in clicked if one.sureness]
    sureness = np.array([one.sureness for one in found])
    return Scoring.learn(sureness, np.array([one.neighbours for one in found]))


def kinds_of(clicked: Sequence[ClickedObject], classes: int) -> tuple[tuple[int, ...], ...]:
    """Classes are parts of one kind of object if their clicks often lie in the same objects.

    The outermost part is the one whose clicks lie nearest to the outline.
    """
    kinds, heights = [{index} for index in range(classes)], np.zeros(classes)
    for index in range(classes):
        of_class = [one for one in clicked if one.label == index + 1]
        heights[index] = np.mean([one.height for one in of_class])
        for other in range(classes):
            if np.mean([other + 1 in one.labels_inside for one in of_class]) >= _TOGETHER:
                joined = kinds[index] | kinds[other]
                kinds = [joined if n in joined else kind for n, kind in enumerate(kinds)]
    return tuple(dict.fromkeys(tuple(sorted(kind, key=heights.__getitem__)) for kind in kinds))
