"""The Points and Labels layers that hold markers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from napari import Viewer, layers
from napari.utils import DirectLabelColormap

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.markers import BACKGROUND, OBJECT, Markers
from napari_flim_mbnet.widgets.layers import grid_shape, labels_on, pixel_mapping, placement

_BACKGROUND_COLOUR = "#00c8ff"
_CLASS_COLOURS = ("#ff2d2d", "#ffd500", "#35e05a", "#e040fb", "#ff8c1a", "#9c8cff")
_CLASSES = "flim-mbnet classes"


def _colour(index: int) -> str:
    return _CLASS_COLOURS[index % len(_CLASS_COLOURS)]


def _palette(names: Sequence[str]) -> dict[str, str]:
    return {BACKGROUND: _BACKGROUND_COLOUR} | {name: _colour(i) for i, name in enumerate(names)}


def _marker_size(shape: Sequence[int]) -> int:
    return max(round(max(shape) / 70), 3)


def points_style(labels: Sequence[str], shape: Sequence[int]) -> dict[str, Any]:
    """The arguments of a Points layer whose clicks take the colour of their label."""
    names = list(dict.fromkeys(label for label in labels if label != BACKGROUND)) or [OBJECT]
    return {
        "features": pd.DataFrame({"label": pd.Series(labels, dtype=object)}),
        "feature_defaults": {"label": names[0]},
        "face_color": "label",
        "face_color_cycle": _palette(names),
        "border_color": "black",
        "size": _marker_size(shape),
    }


def add_points(viewer: Viewer, image: layers.Image) -> layers.Points:
    style = points_style([], grid_shape(image)) | placement(image)
    return viewer.add_points(ndim=image.ndim, name=f"{image.name} markers", **style)


def add_labels(viewer: Viewer, image: layers.Image) -> layers.Labels:
    colours = {None: "white", 0: "transparent", 1: _colour(0), 2: _BACKGROUND_COLOUR}
    colours |= {value: _colour(value - 2) for value in range(3, 35)}
    layer = viewer.add_labels(
        np.zeros(grid_shape(image), np.uint8),
        name=f"{image.name} markers",
        colormap=DirectLabelColormap(color_dict=colours),
        **placement(image),
    )
    layer.brush_size = _marker_size(grid_shape(image)) * 2 // 3
    return layer


def class_names(layer: layers.Layer) -> list[str]:
    """The classes that a layer's markers have, or have been set to have."""
    if isinstance(layer, layers.Labels):
        return list(layer.metadata.get(_CLASSES, []))
    labels = layer.features.get("label", [])
    return [str(label) for label in dict.fromkeys(labels) if label != BACKGROUND]


def mark_as(layer: layers.Layer, name: str) -> None:
    """Make the next clicks or strokes in a layer mark the background, or a class."""
    names = class_names(layer)
    if isinstance(layer, layers.Labels):
        if not names and name != BACKGROUND and (np.asarray(layer.data) == 1).any():
            names = [OBJECT]
        if name not in (BACKGROUND, *names):
            names = layer.metadata[_CLASSES] = [*names, name]
        index = -1 if name == BACKGROUND else names.index(name)
        layer.selected_label = {-1: 2, 0: 1}.get(index, index + 2)
        layer.mode = "paint"
        return
    layer.selected_data = set()  # or napari would relabel the last click
    labels = _labels(layer)
    layer.features = layer.features.assign(label=pd.Series(labels, dtype=object))
    layer.current_properties = {**layer.current_properties, "label": np.array([name], object)}
    layer.face_color_cycle = _palette([n for n in dict.fromkeys([*names, name]) if n != BACKGROUND])
    layer.face_color = "label"
    layer.mode = "add"


def _labels(layer: layers.Points) -> list[str]:
    if "label" not in layer.features and len(layer.data):
        raise InputError(
            f"The points of {layer.name} have no feature named label, so objects cannot be told "
            "from background. Use a layer made by New clicks."
        )
    return [str(label) for label in layer.features.get("label", [])]


def to_markers(layer: layers.Layer, image: layers.Image, names: Sequence[str] = ()) -> Markers:
    """The markers of a layer, at the pixels of `image` that they cover on the screen."""
    if isinstance(layer, layers.Labels):
        names = class_names(layer) or names
        return Markers.from_label_image(labels_on(layer, image), names, layer.name)
    matrix, offset = pixel_mapping(layer, image)
    return Markers.from_points(layer.data[:, -2:] @ matrix.T + offset, _labels(layer), layer.name)
