"""Take markers and objects from Points and Labels layers that the user made."""

import re
from typing import Any, Literal

import numpy as np
from napari import Viewer, layers

from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import BACKGROUND, Markers
from napari_flim_mbnet.core.rle import to_runs
from napari_flim_mbnet.core.segmentation import as_objects
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.widgets.layers.annotation_layers import stroke_value
from napari_flim_mbnet.widgets.layers.metadata import is_sample
from napari_flim_mbnet.widgets.layers.overlay_layers import is_ours
from napari_flim_mbnet.widgets.session.canvas import Canvas

Role = Literal["objects", "background"]
"""What a layer marks. Under "objects", a layer that has labels of its own keeps them."""
_MOST_STROKE_CLASSES = 40


def user_layers(viewer: Viewer, kinds: Any = layers.Points | layers.Labels) -> list[layers.Layer]:
    return [layer for layer in viewer.layers if isinstance(layer, kinds) and not is_ours(layer)]


def guess_roles(candidates: list[layers.Layer]) -> dict[Role, layers.Layer]:
    """By a name that says background. Otherwise the user must say which layer that is."""
    named = [c for c in candidates if re.search(r"back|\bbg\b", c.name.replace("_", " "), re.I)]
    others = [layer for layer in candidates if layer not in named]
    roles: dict[Role, layers.Layer] = {}
    if len(others) == 1:
        roles["objects"] = others[0]
    if len(named) == 1:
        roles["background"] = named[0]
    return roles


def take_named_markers(project: Project, canvas: Canvas) -> None:
    """An unmarked image takes a visible layer with the name `<image> markers` by itself."""
    image = canvas.shown_image()
    if any(image.annotations_for(project.setup).marks):
        return
    for layer in user_layers(canvas.overlays.viewer):
        has_labels = isinstance(layer, layers.Labels) or "label" in layer.features
        if layer.name == f"{image.name} markers" and layer.visible and has_labels:
            take_markers(project, canvas, {"objects": layer})


def take_markers(project: Project, canvas: Canvas, roles: dict[Role, layers.Layer]) -> None:
    """Add the layers' markers to the image's, from where they lie on the screen."""
    image, geometry = canvas.shown_image(), canvas.geometry
    before = image.annotations_for(project.setup)
    clicks = dict(zip(map(tuple, before.clicks.tolist()), before.click_labels, strict=True))
    painted = None
    names: list[str] = []
    for role, layer in roles.items():
        label = BACKGROUND if role == "background" else canvas.class_name
        if isinstance(layer, layers.Points):
            taken = _clicks_of(layer, canvas, label)
            clicks |= taken
            names += taken.values()
        else:
            if painted is None:
                painted = before.painted(geometry.image).reshape(geometry.image.grid)
            values = geometry.labels_of(layer)
            background = stroke_value(BACKGROUND, ())
            painted[values > 0] = background if label == BACKGROUND else values[values > 0]

    changes: dict[str, Any] = {
        "clicks": np.array(list(clicks), np.int32).reshape(-1, 4),
        "click_labels": tuple(clicks.values()),
    }
    if painted is not None:
        if painted.max() > _MOST_STROKE_CLASSES:
            raise InputError(
                f"The layer has values up to {painted.max()}, but markers are 1 for objects and 2 "
                "for background. To use its objects as they are, choose Correct > Use my labels."
            )
        changes["strokes"] = to_runs(painted, geometry.image.grid_axes)
        class_values = np.array([[1, *range(3, painted.max() + 1)]])
        known = project.setup.learning.class_names or project.setup.class_names
        names = [*Markers.from_label_image(class_values, known).labels.tolist(), *names]
    project.declare_classes(names)
    for layer in roles.values():
        _retire(layer, canvas)
    project.annotate(image, **changes)


def _clicks_of(layer: layers.Points, canvas: Canvas, label: str) -> dict[tuple[int, ...], str]:
    matrix, offset = canvas.geometry.mapping(layer)
    places, inside = canvas.geometry.pixels(layer.data @ matrix.T + offset)
    if not inside.all():
        name = canvas.shown_image().name
        raise InputError(f"{layer.name} has points outside {name}. Delete them.")
    has_labels = label != BACKGROUND and "label" in layer.features
    labels = list(layer.features["label"]) if has_labels else [label] * len(places)
    spelled = Markers.from_points(places, labels, layer.name).labels.tolist()
    return dict(zip(map(tuple, places.tolist()), spelled, strict=True))


def _retire(layer: layers.Layer, canvas: Canvas) -> None:
    """The user's layer is only hidden. That of our own sample goes."""
    name = f"{canvas.shown_image().name} markers"
    if is_sample(layer):
        canvas.overlays.viewer.layers.remove(layer)
    elif layer.name == name:
        layer.name = f"{name} (copied)"
    layer.visible = False
    ours = canvas.overlays.layer("markers")
    if ours is not None and ours.name.startswith(f"{name} ["):  # napari made its name unique
        ours.name = name


def take_objects(project: Project, canvas: Canvas, layer: layers.Labels) -> None:
    """Make the objects of a Labels layer this image's, in the place of any model's."""
    pixels, objects = canvas.geometry.image, as_objects(canvas.geometry.labels_of(layer))
    ids, numbers = np.unique(np.append(0, objects), return_inverse=True)
    patches, names = numbers[1:].reshape(pixels.grid), [canvas.usual_class] * (len(ids) - 1)
    layer.visible = False
    corrections = Corrections(complete=True).under(patches, names, pixels.grid_axes)
    project.annotate(canvas.shown_image(), corrections=corrections)
