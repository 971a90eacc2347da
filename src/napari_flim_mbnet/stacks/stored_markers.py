"""Remember the markers of stacks, and know them again."""

from collections.abc import Mapping

import numpy as np

from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.core.markers import Markers
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.trained import StackConstraint

_SPACING = 8  # pixels of a stroke for each pin
_MOST = 128  # pins of each label in an image
_VIEW = 2  # pixels around a pin


def constraints_of(
    image: Image, markers: Markers, numbers: Mapping[str, int]
) -> list[StackConstraint]:
    """The pins of a marked image, which has none unless it is a stack."""
    if image.length("Z") == 1:
        return []
    places: dict[int, list[tuple[int, ...]]] = {}
    for (t, z), own in markers.by_plane(image).items():
        for marker in np.unique(own.ids):
            points, label = own.points[own.ids == marker], own.labels[own.ids == marker][0]
            points = points[min(len(points), _SPACING) // 2 :: _SPACING]
            places.setdefault(numbers[label], []).extend((t, z, *p) for p in points.tolist())
    pins = []
    for label, every in sorted(places.items()):
        for t, z, y, x in evenly(sorted(set(every)), _MOST):
            view = _view(image.frame(t), z, y, x).round(2)
            pins.append(StackConstraint(point=(z, y, x), label=label, view=tuple(view.tolist())))
    return pins


def constraints_in(
    frame: Image, window: tuple[range, range], model: Model
) -> list[StackConstraint]:
    """A model's pins that were made for this window of this stack, placed from its corner."""
    (rows, columns), found = window, []
    for pin in model.trained_on.pins:
        z, y, x = pin.point
        known = pin.label <= len(model.class_names)
        if known and z < frame.length("Z") and y in rows and x in columns:
            view = _view(frame, z, y, x)
            if view.any() and len(view) == len(pin.view) and np.std(view - pin.view) < 0.05:
                found.append(pin.model_copy(update={"point": (z, y - rows[0], x - columns[0])}))
    return found


def _view(frame: Image, z: int, y: int, x: int) -> np.ndarray:
    window = (slice(max(place - _VIEW, 0), place + _VIEW + 1) for place in (y, x))
    pixels = frame.plane(z).window(*window).planes().mean(axis=0, dtype=float).ravel()
    return (pixels - pixels.mean()) / (pixels.std() or 1)
