"""Outline the one object that the user points at."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, as_image
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.network.architecture import THICKNESS
from napari_flim_mbnet.flim.pretrained.learning import survey
from napari_flim_mbnet.flim.pretrained.model import PretrainedFlimModel
from napari_flim_mbnet.flim.pretrained.windows import WindowedImage
from napari_flim_mbnet.flim.tuning.outlining import SIDE, outline_in
from napari_flim_mbnet.instances.upsampling import labels_at
from napari_flim_mbnet.pipeline.model_input import view, with_channels_of, zoom_to
from napari_flim_mbnet.preprocessing.resampling import positions

Points = np.ndarray | Sequence[Sequence[float]]


def outline(
    model: Model,
    image: Image | np.ndarray,
    inside: Points,
    outside: Points = (),
    diameter: float | None = None,
    *,
    memory: Memory | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the object under the first of the (row, column) clicks `inside`.

    The object also holds the further ones, and none of those `outside`. The image is one plane.
    With one `memory` and the same image object, a further click reruns only the network's head.
    """
    memory = memory or Memory()
    name, plane = memory.name(image), with_channels_of(model, as_image(image))
    model = model.for_channels(len(plane.seen))
    if not isinstance(model, PretrainedFlimModel):
        raise InputError("Only a default FLIM model outlines a click. Learn one, or load cells.")
    if len(plane.grid) > 2:
        raise InputError(f"{plane.name} has the axes {plane.grid_axes}. Give one of its planes.")
    clicks = np.rint(np.reshape([*inside, *outside], (-1, 2))).astype(int)
    if not len(inside) or ((clicks < 0) | (clicks >= plane.shape)).any():
        raise InputError(f"{plane.name}: a click must lie in the image. Click inside an object.")

    zoom = zoom_to(None if diameter else model.trained_on.pixel_size, plane)
    planes, name = view(plane, zoom, model.channels), (name, plane.seen, zoom)
    found = partial(model.find_diameter, planes)
    thickness = diameter or memory.recall((name, model.thickness), found) or model.thickness
    repair, brightness = memory.recall(
        (name, "survey", thickness), partial(survey, planes, thickness)
    )
    windowed = WindowedImage(
        repair.filled(planes),
        (0, 0),
        brightness,
        model.inputs,
        model.weights,
        name,
        memory,
        lambda: None,
    )
    points = windowed.working_points((clicks + 0.5) * zoom - 0.5, thickness)
    window = windowed.around(points[0], thickness, SIDE)
    shape = window.features.fine.height * 2, window.features.fine.width * 2
    if ((points < window.corner) | (points >= np.add(window.corner, shape))).any():
        raise InputError("That click is too far from the object. Drag around it instead.")
    mask, logits = outline_in(model, window, points[: len(inside)], points[len(inside) :])

    spans, places = [], []
    zooms = np.multiply(zoom, THICKNESS / thickness)
    for used, corner, axis_zoom, size in zip(
        mask.nonzero(), window.corner, zooms, plane.shape, strict=True
    ):
        start, stop = (used.min() + corner - 1) / axis_zoom, (used.max() + corner + 2) / axis_zoom
        spans.append(range(max(int(start), 0), min(int(stop) + 1, size)))
        places.append(positions(spans[-1], axis_zoom, corner))
    drawn = labels_at(mask.astype(np.int32), places[0], places[1], logits) > 0
    top, left = spans[0].start, spans[1].start
    drawn[*(clicks[: len(inside)] - (top, left)).T] = True
    rows, columns = drawn.nonzero()
    return rows + top, columns + left
