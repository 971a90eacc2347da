"""The layers in which a user draws an image's notes: markers, regions and a count by hand."""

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
from napari_flim_mbnet.project.preview import fits
from napari_flim_mbnet.settings.regions import Region
from napari_flim_mbnet.widgets.layers.geometry import LayerGeometry
from napari_flim_mbnet.widgets.layers.overlay_layers import OverlayLayers

_BACKGROUND_COLOUR = "#00c8ff"
_CLASS_COLOURS = ("#ff2d2d", "#ffd500", "#35e05a", "#e040fb", "#ff8c1a", "#9c8cff")
_DONE = ("added", "changed", "removed")
_TURN = np.linspace(0, 2 * np.pi, 96, endpoint=False)


def palette(class_names: Sequence[str]) -> dict[str, str]:
    colours = {name: _CLASS_COLOURS[i % len(_CLASS_COLOURS)] for i, name in enumerate(class_names)}
    return colours | {BACKGROUND: _BACKGROUND_COLOUR}


def stroke_value(name: str, class_names: Sequence[str]) -> int:
    """As in a marker image."""
    return (
        2 if name == BACKGROUND else (1, *range(3, len(class_names) + 2))[class_names.index(name)]
    )


def marker_size(shape: Sequence[int]) -> float:
    return float(np.clip(max(shape) / 60, 4, 24))


def points_style(labels: Sequence[str], class_names: Sequence[str], size: float) -> dict[str, Any]:
    """The arguments of a Points layer whose clicks take the colour of their label."""
    return {
        "features": pd.DataFrame({"label": pd.Series(labels, dtype=object)}),
        "feature_defaults": {"label": (*class_names, OBJECT)[0]},
        "face_color": "label",
        "face_color_cycle": palette(class_names),
        "border_color": "black",
        "size": size,
    }


def clicks_in(
    layer: layers.Points, picture: LayerGeometry, coordinates: np.ndarray
) -> dict[str, Any]:
    """The notes that a layer's points make. Clicks beside the image mean nothing."""
    if "label" not in layer.features:
        raise InputError(
            f"The points of {layer.name} have no feature named label, so objects cannot be told "
            "from background. Add it, or mark with the panel's buttons."
        )
    places, inside = picture.pixels(coordinates)
    return {"clicks": places, "click_labels": tuple(map(str, layer.features["label"][inside]))}


class AnnotationLayers:
    """`changed` gets a function that reads what the user drew, as arguments of `amend`."""

    def __init__(self, stage: OverlayLayers, changed: Callable[..., None]) -> None:
        self._stage, self._changed, self._picture = stage, changed, stage.picture
        self._size = marker_size(stage.picture.image.shape)

    def show(self, notes: Annotations, class_names: Sequence[str], wanted: str = "") -> None:
        """Show the notes. A role without any gets a layer if it is `wanted`."""
        roles: dict[str, tuple[bool, Callable[[Annotations, Sequence[str]], None]]] = {
            "regions": (bool(notes.amendments.regions), self._show_regions),
            "strokes": (bool(len(notes.strokes)), self._show_strokes),
            # Even without clicks: Mesa 22's software renderer can crash on an image that is alone.
            "markers": (True, self._show_clicks),
            "hand count": (False, self._show_hand_count),
        }
        for role, (there, show) in roles.items():
            if there or role == wanted or self._stage.layer(role) is not None:
                with self._stage.changing():
                    show(notes, class_names)

    def _watch(self, event: Any, read: Callable[[], dict[str, Any]]) -> None:
        def note(event: Any) -> None:
            if not self._stage.drawing and getattr(event, "action", "changed") in _DONE:
                self._changed(read)

        self._stage.listen(event, note)

    def _show_clicks(self, notes: Annotations, class_names: Sequence[str]) -> None:
        picture = self._picture
        style = points_style(notes.click_labels, class_names, self._size)
        layer, new = self._stage.show(
            "markers", "points", picture.coordinates(notes.clicks), picture.placement(), **style
        )
        if new:
            self._watch(layer.events.data, lambda: clicks_in(layer, picture, layer.data))
        layer.selected_data = set()
        layer.features, layer.face_color_cycle = style["features"], style["face_color_cycle"]
        layer.face_color, layer.size, layer.current_size = "label", self._size, self._size

    def _show_strokes(self, notes: Annotations, class_names: Sequence[str]) -> None:
        picture, image = self._picture, self._picture.image
        if not fits(image):
            raise InputError(f"{image.name} is too large to paint in. Mark it with clicks.")
        colours = {stroke_value(n, class_names): c for n, c in palette(class_names).items()}
        painted = picture.to_layer(notes.painted(image).reshape(image.grid).astype(np.uint8))
        layer, new = self._stage.show("strokes", "labels", painted, picture.placement())
        layer.colormap = DirectLabelColormap(color_dict={None: "white", 0: "transparent"} | colours)
        if new:
            layer.brush_size = self._size * 2 // 3
            self._watch(
                layer.events.paint,
                lambda: {"strokes": to_runs(picture.to_grid(layer.data), image.grid_axes)},
            )

    def _show_regions(self, notes: Annotations, class_names: Sequence[str]) -> None:
        style = {"edge_color": "white", "face_color": "transparent", "edge_width": self._size / 4}
        placement = self._picture.flat_placement()
        layer, new = self._stage.show(
            "regions", "shapes", [], placement, ndim=2, opacity=1, **style
        )
        if regions := notes.amendments.regions:
            layer.add_polygons([np.array(region.corners) for region in regions], **style)
        if new:
            self._watch(layer.events.data, lambda: {"regions": _regions(layer)})

    def _show_hand_count(self, notes: Annotations, class_names: Sequence[str]) -> None:
        picture = self._picture
        points = picture.coordinates(NO_POINTS if notes.hand_count is None else notes.hand_count)
        style = {"face_color": "yellow", "border_color": "black", "size": self._size * 0.8}
        layer, new = self._stage.show("hand count", "points", points, picture.placement(), **style)
        if new:
            self._watch(layer.events.data, lambda: {"hand_count": picture.pixels(layer.data)[0]})

    def mark_as(self, name: str, class_names: Sequence[str]) -> None:
        """Make the next clicks or strokes mark the background, or a class."""
        if (strokes := self._stage.layer("strokes")) is not None:
            strokes.selected_label = stroke_value(name, class_names)
        if (clicks := self._stage.layer("markers")) is not None:
            with self._stage.changing():
                clicks.selected_data = set()  # or napari would relabel the last click
                clicks.current_properties = {"label": np.array([name], object)}


def _regions(layer: layers.Shapes) -> tuple[Region, ...]:
    outlines = []
    for kind, corners in zip(layer.shape_type, layer.data, strict=True):
        if kind == "ellipse":  # napari keeps the corners of its box
            first, second = (corners[1] - corners[0]) / 2, (corners[3] - corners[0]) / 2
            corners = corners.mean(axis=0) + np.outer(np.cos(_TURN), first)
            corners += np.outer(np.sin(_TURN), second)
        if kind not in ("line", "path") and len(corners) > 2 and np.ptp(corners, axis=0).min() >= 1:
            outlines.append(corners.tolist())
    return tuple(Region(name=f"region {n}", corners=own) for n, own in enumerate(outlines, 1))
