"""Let the first clicks carry on from the count that the ready model `cells` made without any.

Until the user has marked enough, that model's surest objects and plainest background stand in for
the markers that are still missing. Each marker of the user takes the place of one of them.
"""

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.core.markers import BACKGROUND, Markers
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.segmentation import Segmentation
from napari_flim_mbnet.workflows.segment import segment

ENOUGH_OBJECTS, ENOUGH_BACKGROUND = 4, 8
"""The numbers of clicks that the manual asks for."""
_REACH = 512  # pixels around the first marker, in which stand-ins are looked for


def with_stand_ins(
    model: Model, image: Image, markers: Markers, name: str, objects: int, background: int
) -> Markers:
    """Add up to so many clicks on objects of the class `name`, and on the background.

    The markers have (t, z, y, x) points. The new ones lie in the first one's plane.
    """
    t, z, *first = markers.points[0]
    corner = np.subtract(first, _REACH).clip(0)
    window = (slice(start, start + 2 * _REACH) for start in corner)
    found = segment(model, image.frame(t).plane(z).window(*window))

    marked = markers.points[(markers.points[:, :2] == (t, z)).all(axis=1), 2:] - corner
    marked = marked[((marked >= 0) & (marked < found.labels.shape)).all(axis=1)]
    on_objects = _surest_objects(found, marked, objects)
    on_background = _plainest_background(found, marked, background)
    new = np.reshape([*on_objects, *on_background], (-1, 2)).astype(int) + corner
    labels = [name] * len(on_objects) + [BACKGROUND] * len(on_background)
    return Markers(
        np.vstack([markers.points, np.column_stack([np.tile((t, z), (len(new), 1)), new])]),
        np.array([*markers.labels, *labels], str),
        np.concatenate([markers.ids, markers.ids.max() + 1 + np.arange(len(new))]),
        name=markers.name,
        axes=markers.axes,
    )


def _surest_objects(found: Segmentation, marked: np.ndarray, count: int) -> list[tuple[int, ...]]:
    """The deepest pixel of each. Objects that the user clicked are left to the user."""
    labels = np.argsort(-found.scores, kind="stable") + 1
    labels = labels[~np.isin(labels, found.labels[*marked.T])][:count]
    depth = ndimage.distance_transform_edt(np.pad(np.isin(found.labels, labels), 1))[1:-1, 1:-1]
    return ndimage.maximum_position(depth, found.labels, labels) if len(labels) else []


def _plainest_background(found: Segmentation, marked: np.ndarray, count: int) -> list[np.ndarray]:
    """Pixels of low saliency that lie far from objects and from the user's markers."""
    is_free = found.labels == 0
    is_free[*marked.T] = False
    if not (count and is_free.any()):
        return []
    distance, saliency = ndimage.distance_transform_edt(is_free), found.saliency
    is_far = is_free & (distance >= np.median(distance[is_free]))
    plain = np.argwhere(is_far & (saliency <= np.median(saliency[is_far])))
    return [plain[index] for index in evenly(range(len(plain)), count)]
