"""The layers in which a user draws markers, and counts by hand."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from napari import layers
from napari.utils import DirectLabelColormap

from napari_flim_mbnet.analysis.annotations import NO_POINTS, Annotations
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import BACKGROUND, OBJECT
from napari_flim_mbnet.core.rle import to_runs
from napari_flim_mbnet.project.results import is_counted_whole
from napari_flim_mbnet.widgets.layers.colours import Colours
from napari_flim_mbnet.widgets.layers.overlay_layers import OverlayLayers

Reader = Callable[[], dict[str, Any]]
"""Reads what the user drew, as arguments of `Project.annotate`."""
ON_SCREEN = (5, 10)
"""The least and the most screen pixels of a dot, so that zooming in uncovers a small object."""


def stroke_value(name: str, class_names: Sequence[str]) -> int:
    """As in a marker image: 2 is the background, and the classes are 1, 3, 4 and so on."""
    if name == BACKGROUND:
        return 2
    index = class_names.index(name)
    return index + 2 if index else 1


def marker_size(shape: Sequence[int]) -> float:
    return float(np.clip(max(shape) / 60, 4, 24))


def points_style(labels: Sequence[str], colours: Colours, size: float) -> dict[str, Any]:
    """The arguments of a Points layer whose clicks take the colour of their label."""
    return {
        "features": pd.DataFrame({"label": pd.Series(labels, dtype=object)}),
        "feature_defaults": {"label": next(iter(colours), OBJECT)},
        "face_color": "label",
        "face_color_cycle": dict(colours),
        "border_color": "black",
        "border_width": 0.15,
        "size": size,
        "canvas_size_limits": ON_SCREEN,
    }


class AnnotationLayers:
    def __init__(self, overlays: OverlayLayers, on_drawn: Callable[[Reader], None]) -> None:
        self._overlays, self._on_drawn = overlays, on_drawn
        self._colours: Colours = {}
        self._object_width = np.inf

    @property
    def _size(self) -> float:
        return marker_size(self._overlays.geometry.image.shape)

    def show(
        self, annotations: Annotations, class_names: Sequence[str], colours: Colours, wanted: str
    ) -> None:
        """A role that has no annotations gets a layer only if it is the `wanted` one."""

        def is_needed(role: str) -> bool:
            return role == wanted or self._overlays.layer(role) is not None

        self._colours = colours
        with self._overlays.changing():
            if len(annotations.strokes) or is_needed("strokes"):
                self._show_strokes(annotations, class_names, colours)
            # Even without clicks: Mesa 22's software renderer can crash on an image that is alone.
            self._show_clicks(annotations, colours)
            if is_needed("hand count"):
                self._show_hand_count(annotations)

    def mark_as(self, name: str, class_names: Sequence[str]) -> None:
        """Make the next clicks or strokes mark the background, or a class."""
        if (strokes := self._overlays.layer("strokes")) is not None:
            strokes.selected_label = stroke_value(name, class_names)
        if (clicks := self._overlays.layer("markers")) is not None:
            with self._overlays.changing():
                clicks.selected_data = set()  # or napari would relabel the last click
                clicks.current_properties = {"label": np.array([name], object)}

    def restyle(self, colours: Colours, object_width: float) -> None:
        """Give the clicks the colours of a result's classes, and a size that hides no object."""
        self._object_width, clicks = object_width, self._overlays.layer("markers")
        if clicks is not None and colours != self._colours:
            self._colours, clicks.face_color_cycle = colours, dict(colours)
        if clicks is not None and clicks.current_size != self._click_size:
            with self._overlays.changing():
                clicks.size = clicks.current_size = self._click_size

    @property
    def _click_size(self) -> float:
        return float(np.ceil(min(self._size, self._object_width / 2)))

    def _show_clicks(self, annotations: Annotations, colours: Colours) -> None:
        geometry = self._overlays.geometry
        style = points_style(annotations.click_labels, colours, self._click_size)
        points = geometry.coordinates(annotations.clicks)
        layer, new = self._overlays.show("markers", "points", points, geometry.placement(), **style)
        if new:
            self._watch(layer.events.data, lambda: self._read_clicks(layer))
        layer.selected_data = set()
        layer.features, layer.face_color_cycle = style["features"], style["face_color_cycle"]
        layer.face_color, layer.size, layer.current_size = "label", style["size"], style["size"]

    def _read_clicks(self, layer: layers.Points) -> dict[str, Any]:
        """Clicks beside the image mean nothing."""
        places, inside = self._overlays.geometry.pixels(layer.data)
        return {"clicks": places, "click_labels": tuple(map(str, layer.features["label"][inside]))}

    def _show_strokes(
        self, annotations: Annotations, class_names: Sequence[str], colours: Colours
    ) -> None:
        geometry = self._overlays.geometry
        image = geometry.image
        if not is_counted_whole(image):
            raise InputError(f"{image.name} is too large to paint in. Mark it with clicks.")
        painted = geometry.to_layer(annotations.painted(image).reshape(image.grid).astype(np.uint8))
        layer, new = self._overlays.show("strokes", "labels", painted, geometry.placement())
        by_value = {stroke_value(n, class_names): colours[n] for n in (*class_names, BACKGROUND)}
        layer.colormap = DirectLabelColormap(color_dict={None: "gray", 0: "transparent"} | by_value)
        if new:
            layer.brush_size = self._size * 2 // 3
            self._watch(
                layer.events.paint,
                lambda: {"strokes": to_runs(geometry.to_grid(layer.data), image.grid_axes)},
            )

    def _show_hand_count(self, annotations: Annotations) -> None:
        geometry, counted = self._overlays.geometry, annotations.hand_count
        points = geometry.coordinates(NO_POINTS if counted is None else counted)
        style = {"face_color": "yellow", "border_color": "black", "size": self._size * 0.8}
        layer, new = self._overlays.show(
            "hand count", "points", points, geometry.placement(), **style
        )
        if new:
            layer.canvas_size_limits = ON_SCREEN
            self._watch(layer.events.data, lambda: {"hand_count": geometry.pixels(layer.data)[0]})

    def _watch(self, event: Any, read: Reader) -> None:
        self._overlays.listen_to_user(event, lambda _: self._on_drawn(read))
