"""The saliency, segmentation and count layers, and the edits that a user makes in them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from napari.utils import DirectLabelColormap
from napari.utils.color import ColorValue

from napari_flim_mbnet.analysis.agreement import centres
from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.analysis.edits import as_patches
from napari_flim_mbnet.analysis.tracking import tracks_layer_data
from napari_flim_mbnet.core.rle import four_axes
from napari_flim_mbnet.project.results import ImageResult
from napari_flim_mbnet.widgets.layers.annotation_layers import marker_size
from napari_flim_mbnet.widgets.layers.colours import POSITIVE, RELATIVES, Colours
from napari_flim_mbnet.widgets.layers.metadata import GRID
from napari_flim_mbnet.widgets.layers.overlay_layers import OverlayLayers

SALIENCY_STYLE = {"colormap": "magma", "contrast_limits": (0, 1), "opacity": 0.7, "rgb": False}
_DOT_SHARE = 0.2  # of an object's width
_DOT_ON_SCREEN = (0, 6)  # pixels
_MOST_BOXES = 500  # napari draws shapes slowly
_FURTHER_ROLES = ("boxes", "parts", "parents", "children", "rings", "tracks")


def typical_width(objects: pd.DataFrame) -> float:
    """In pixels: the median diameter of disks with the objects' areas, or 0 without objects.

    In a stack it is the median side of their boxes.
    """
    if not len(objects):
        return 0
    if "area_px2" in objects:
        return float(2 * np.sqrt(objects["area_px2"].median() / np.pi))
    box_areas = (objects["ymax"] - objects["ymin"]) * (objects["xmax"] - objects["xmin"])
    return float(np.sqrt(box_areas.median()))


class ResultLayers:
    """`on_edited` is called when the user has painted in the segmentation."""

    def __init__(self, overlays: OverlayLayers, on_edited: Callable[[], None]) -> None:
        self._overlays, self._on_edited = overlays, on_edited
        self.result: ImageResult | None = None
        self._known_labels = np.empty(0, np.int32)  # with the edits that were taken

    def show(self, result: ImageResult, colours: Colours, boxes: bool = False) -> None:
        """With `boxes`, each object gets a rectangle too."""
        earlier, self.result = self.result, result
        is_new = earlier is None or earlier.prediction is not result.prediction
        if is_new or self._overlays.layer("saliency") is None:
            self.show_saliency(result)

        objects = result.analysis.objects.reset_index(drop=True)
        rgba = {name: np.array(ColorValue(colour)) for name, colour in colours.items()}
        by_object = np.reshape([rgba[name] for name in objects["class"]], (-1, 4))
        if "positive" in objects and len(result.corrected.class_names) == 1:
            by_object[objects["positive"].to_numpy(bool)] = rgba[POSITIVE]
        same_window = earlier and earlier.prediction.corner == result.prediction.corner
        brush = self._pixel_under_brush() if same_window else None

        self._show_outlines(
            result, objects, by_object, rgba[result.corrected.class_names[0]], brush
        )
        self._show_dots(objects, by_object)
        shown = self._show_relatives(result, rgba)
        if boxes and len(objects) <= _MOST_BOXES and result.analysis.labels.ndim == 2:
            shown += self._show_boxes(objects, by_object)
        if "track" in objects and len(objects):
            shown += self._show_tracks(objects)
        self._overlays.remove(*(role for role in _FURTHER_ROLES if role not in shown))

    def show_saliency(self, result: ImageResult) -> Any:
        geometry, prediction = self._overlays.geometry, result.prediction
        saliency = prediction.segmentation.saliency.reshape(result.analysis.labels.shape)
        placement, style = (
            geometry.placement(prediction.corner),
            SALIENCY_STYLE | {"visible": False},
        )
        data = geometry.to_layer(saliency.copy())
        return self._overlays.show("saliency", "image", data, placement, **style)[0]

    def clear(self) -> None:
        self.result = None
        self._overlays.remove("saliency", "segmentation", "count", *_FURTHER_ROLES)

    def _show_labels(
        self, role: str, labels: np.ndarray, colours: dict[int | None, np.ndarray]
    ) -> tuple[Any, bool]:
        """Show labels as outlines. `colours` is by label, and has that of all others under None."""
        assert self.result
        geometry = self._overlays.geometry
        placement = geometry.placement(self.result.prediction.corner)
        data = geometry.to_layer(labels.copy())
        layer, new = self._overlays.show(role, "labels", data, placement, opacity=1)
        wanted = {0: (0, 0, 0, 0)} | {label: tuple(colour) for label, colour in colours.items()}
        if layer.metadata.get("colours") != wanted:  # each change makes napari draw it anew
            layer.metadata["colours"] = wanted
            layer.colormap = DirectLabelColormap(color_dict=wanted)
        if new:
            layer.contour = max(1, round(min(max(data.shape), 2000) / 700))
        return layer, new

    def _show_outlines(
        self,
        result: ImageResult,
        objects: pd.DataFrame,
        by_object: np.ndarray,
        usual_colour: np.ndarray,
        brush: int | None,
    ) -> None:
        geometry, labels = self._overlays.geometry, result.analysis.labels
        self._known_labels = labels
        differs = (by_object != usual_colour).any(axis=1)
        colours = dict(zip(objects["label"][differs].tolist(), by_object[differs], strict=True))
        layer, new = self._show_labels("segmentation", labels, colours | {None: usual_colour})
        layer.features = objects.assign(index=objects["label"])  # napari pairs rows by this column
        measured = result.prediction.image
        grid = geometry.axes, measured.pixel_size, measured.z_step
        layer.metadata[GRID] = grid if result.prediction.is_whole else None
        # The objects are numbered anew, so the brush follows the one that it was painting.
        under = labels.flat[brush] if brush is not None and brush < labels.size else 0
        layer.selected_label = int(under) or len(result.analysis.measured) + 1
        if new:
            self._overlays.listen_to_user(layer.events.paint, lambda _: self._on_edited())

    def _show_dots(self, objects: pd.DataFrame, colours: np.ndarray) -> None:
        geometry, places = self._overlays.geometry, centres(objects)
        places[:, 1] = places[:, 1].round()
        style = {"border_width": 0, "canvas_size_limits": _DOT_ON_SCREEN}
        layer, _ = self._overlays.show(
            "count", "points", geometry.coordinates(places), geometry.placement(), **style
        )
        layer.features = objects
        if not len(objects):
            return
        size = float(np.ceil(4 * _DOT_SHARE * typical_width(objects)) / 4)
        layer.selected_data = set()
        if not (layer.size == size).all():  # each change makes napari draw them all anew
            layer.size = layer.current_size = size
        if not np.allclose(layer.face_color, colours):
            layer.face_color, layer.current_face_color = colours, colours[-1]

    def _show_relatives(self, result: ImageResult, colours: dict[str, np.ndarray]) -> list[str]:
        """The other target, the objects' inner parts and their rings. Returns the roles shown."""
        shown, parts, labels = [], result.corrected.parts, result.analysis.labels
        if result.other_labels is not None:
            shown.append("parents" if result.target == "children" else "children")
            self._show_labels(shown[-1], result.other_labels, {None: colours[RELATIVES]})
        if parts and parts.kinds:
            shown.append("parts")
            inner = [index for _, *indices in parts.kinds for index in indices]
            by_value: dict[int | None, np.ndarray] = {None: np.zeros(4)}
            by_value |= {i + 1: colours.get(parts.names[i], colours[RELATIVES]) for i in inner}
            self._show_labels("parts", parts.labels.reshape(labels.shape) * (labels > 0), by_value)
        if result.ring_labels is not None:
            shown.append("rings")
            layer, _ = self._show_labels("rings", result.ring_labels, {None: colours[RELATIVES]})
            layer.contour, layer.opacity = 0, 0.3
        return shown

    def _show_boxes(self, objects: pd.DataFrame, colours: np.ndarray) -> list[str]:
        geometry = self._overlays.geometry
        text = {"visible": False, "size": 8, "color": "yellow", "anchor": "upper_left"}
        placement = geometry.flat_placement()
        layer, _ = self._overlays.show("boxes", "shapes", [], placement, ndim=2, text=text)
        if len(objects):
            layer.add_rectangles(
                objects[["ymin", "xmin", "ymax", "xmax"]].to_numpy(float).reshape(-1, 2, 2) - 0.5,
                edge_width=marker_size(geometry.image.shape) / 9,
                edge_color=colours,
                face_color="transparent",
            )
            layer.features, layer.text.string = objects, "{class}"
        return ["boxes"]

    def _show_tracks(self, objects: pd.DataFrame) -> list[str]:
        geometry = self._overlays.geometry
        if not geometry.axes.startswith("T"):  # napari's tracks run along the first axis
            return []
        rows, graph = tracks_layer_data(objects)
        places = rows[:, 1:] if rows.shape[1] == 5 else np.insert(rows[:, 1:], 1, 0, axis=1)
        data = np.column_stack([rows[:, 0], geometry.coordinates(places)])
        self._overlays.remove("tracks")
        self._overlays.show("tracks", "tracks", data, geometry.placement(), graph=graph)
        return ["tracks"]

    # The user's edits.

    def _pixel_under_brush(self) -> int | None:
        """A flat index into the object that the brush paints."""
        if (layer := self._overlays.layer("segmentation")) is None:
            return None
        painted = self._known_labels == layer.selected_label
        return int(painted.argmax()) if painted.any() else None

    def label_at(self, world: Any) -> int:
        layer = self._overlays.layer("segmentation")
        return 0 if layer is None else int(layer.get_value(world, world=True) or 0)

    def edit(self, tool: Callable[..., np.ndarray], path: np.ndarray) -> None:
        """Change the segmentation with a tool of `edits`, along a path of (t, z, y, x)."""
        assert self.result
        geometry, path = self._overlays.geometry, path - self.result.prediction.corner
        t, z = np.rint(path[0, :2]).astype(int)
        labels = self._known_labels.copy()
        frames = four_axes(labels, geometry.image.grid_axes)
        try:
            frames[t] = tool(frames[t], z, path[:, 2:])
        finally:  # which also wipes off the path
            self._overlays.layer("segmentation").data = geometry.to_layer(labels)
        self._on_edited()

    def take_edits(self, corrections: Corrections, usual_class: str) -> Corrections | None:
        """The corrections with what was painted since the last call, if anything was."""
        if self.result is None or (layer := self._overlays.layer("segmentation")) is None:
            return None
        geometry, objects = self._overlays.geometry, self.result.analysis.objects
        if layer.data.shape != geometry.to_layer(self._known_labels).shape:
            return None
        now, axes = geometry.to_grid(np.asarray(layer.data)), geometry.image.grid_axes
        before, after = four_axes(self._known_labels, axes), four_axes(now, axes)
        classes = dict(zip(objects["label"], objects["class"], strict=True))
        first_t, *corner = self.result.prediction.corner
        edited_frames = np.flatnonzero((before != after).any(axis=(1, 2, 3)))
        for t in edited_frames:
            patches, names = as_patches(before[t], after[t], classes, usual_class)
            corrections = corrections.under(patches, names, "ZYX", (first_t + t, *corner))
        self._known_labels = now
        return corrections if len(edited_frames) else None
