"""Remember the markers of stacks as constraints, and know their stack again."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.core.markers import Markers
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.trained import StackConstraint

_SPACING = 8  # pixels of a stroke for each constraint
_MOST = 128  # constraints of each label in an image
_VIEW = 2  # pixels around a marker by which its stack is known
_SAME_VIEW = 0.05  # the most that standardised pixels may differ by, as a standard deviation


def constraints_of(
    image: Image, markers: Markers, numbers: Mapping[str, int]
) -> list[StackConstraint]:
    """Those of a marked image, which has none unless it is a stack. `numbers` number the labels."""
    if image.length("Z") == 1:
        return []
    places: dict[int, set[tuple[int, int, int, int]]] = defaultdict(set)
    for (t, z), in_plane in markers.by_plane(image).items():
        for marker in np.unique(in_plane.ids):
            points = in_plane.points[in_plane.ids == marker]
            label = numbers[in_plane.labels[in_plane.ids == marker][0]]
            first = min(len(points), _SPACING) // 2
            places[label].update((t, z, y, x) for y, x in points[first::_SPACING].tolist())
    constraints = []
    for label, marked in sorted(places.items()):
        for t, z, y, x in evenly(sorted(marked), _MOST):
            view = tuple(_view(image.frame(t), z, y, x).round(2).tolist())
            constraints.append(StackConstraint(point=(z, y, x), label=label, view=view))
    return constraints


def constraints_in(
    frame: Image, window: tuple[range, range], model: Model
) -> list[StackConstraint]:
    """Those that were made for this window of this stack, placed from the window's corner."""
    rows, columns = window
    found = []
    for constraint in model.trained_on.pins:
        z, y, x = constraint.point
        in_window = z < frame.length("Z") and y in rows and x in columns
        if not in_window or constraint.label > len(model.class_names):
            continue
        view = _view(frame, z, y, x)
        comparable = view.any() and len(view) == len(constraint.view)
        if comparable and np.std(view - constraint.view) < _SAME_VIEW:
            point = z, y - rows.start, x - columns.start
            found.append(constraint.model_copy(update={"point": point}))
    return found


def _view(frame: Image, z: int, y: int, x: int) -> np.ndarray:
    """The standardised grey values around a voxel, which gain and offset do not change."""
    window = (slice(max(place - _VIEW, 0), place + _VIEW + 1) for place in (y, x))
    pixels = frame.plane(z).window(*window).planes().mean(axis=0, dtype=float).ravel()
    return (pixels - pixels.mean()) / (pixels.std() or 1)
