"""The saliency, segmentation and count layers, and the edits that a user makes in them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.utils import CyclicLabelColormap

from napari_flim_mbnet.analysis.agreement import centres
from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.analysis.edits import as_patches
from napari_flim_mbnet.core.rle import four_axes
from napari_flim_mbnet.project.preview import Outcome
from napari_flim_mbnet.widgets.layers.annotation_layers import marker_size
from napari_flim_mbnet.widgets.layers.overlay_layers import OverlayLayers
from napari_flim_mbnet.widgets.writer import GRID

SALIENCY_STYLE = {"colormap": "magma", "contrast_limits": (0, 1), "opacity": 0.7, "rgb": False}
_OUTLINES = [
    "transparent",
    "#00ff40",
    "#ffff00",
    "#00ffe1",
    "#a6ff00",
    "#ff4dff",
    "#ffb300",
    "#66ffa3",
]
_BOXES = ("yellow", "cyan", "magenta", "lime", "orange", "red", "white", "blue")
_PLAIN, _POSITIVE = (1, 1, 1, 1), (1, 0.9, 0, 1)
_MOST_BOXES = 500  # napari draws shapes slowly


class ResultLayers:
    """`edited` is called when the user has painted in the segmentation."""

    def __init__(self, stage: OverlayLayers, edited: Callable[[], None]) -> None:
        self._stage, self._edited, self._picture = stage, edited, stage.picture
        self.outcome: Outcome | None = None
        self._known = np.empty(0, np.int32)  # the labels, with the edits that were taken

    def show(self, outcome: Outcome, boxes: bool = False) -> None:
        stage, picture, image = self._stage, self._picture, self._picture.image
        earlier, self.outcome, found = self.outcome, outcome, outcome.found
        placement = picture.placement(found.corner)
        if not earlier or earlier.found is not found or stage.layer("saliency") is None:
            self.show_saliency(outcome)

        brush = self._under_brush() if earlier and earlier.found.corner == found.corner else None
        self._known = outcome.labels
        labels = picture.to_layer(outcome.labels.copy())
        layer, new = stage.show(
            "segmentation",
            "labels",
            labels,
            placement,
            opacity=1,
            colormap=CyclicLabelColormap(colors=_OUTLINES),
        )
        objects = outcome.objects.reset_index(drop=True)
        layer.features = objects.assign(index=objects["label"])  # napari pairs rows by this column
        layer.metadata[GRID] = (
            (picture.axes, image.pixel_size, image.z_step) if found.whole else None
        )
        # The objects are numbered anew, so the brush follows the one that it was painting.
        under = outcome.labels.flat[brush] if brush is not None and brush < labels.size else 0
        layer.selected_label = int(under) or len(outcome.measured) + 1
        if new:
            layer.contour = max(1, round(min(max(labels.shape), 2000) / 700))
            stage.listen(layer.events.paint, lambda _: stage.drawing or self._edited())

        places = centres(objects)
        places[:, 1] = places[:, 1].round()
        size = marker_size(image.shape) / 2
        points, _ = stage.show(
            "count",
            "points",
            picture.coordinates(places),
            picture.placement(),
            border_width=0,
            size=size,
        )
        points.features = objects
        positive = np.array(objects.get("positive", np.zeros(len(objects), bool)))
        colours, sizes = np.where(positive[:, None], _POSITIVE, _PLAIN), size * (1 + 0.7 * positive)
        if not np.array_equal(points.size, sizes):  # each change makes napari draw them all anew
            points.selected_data = set()
            points.face_color, points.size, points.current_size = colours, sizes, size
        if boxes and len(objects) <= _MOST_BOXES and len(image.grid) == 2:
            self._show_boxes(outcome)
        else:
            stage.remove("boxes")

    def show_saliency(self, outcome: Outcome) -> Any:
        picture, found = self._picture, outcome.found
        saliency = picture.to_layer(found.result.saliency.reshape(outcome.labels.shape).copy())
        style = SALIENCY_STYLE | {"visible": False}
        return self._stage.show(
            "saliency", "image", saliency, picture.placement(found.corner), **style
        )[0]

    def _show_boxes(self, outcome: Outcome) -> None:
        objects, placement = outcome.objects, self._picture.flat_placement()
        text = {"visible": False, "size": 8, "color": "yellow", "anchor": "upper_left"}
        layer, _ = self._stage.show("boxes", "shapes", [], placement, ndim=2, text=text)
        if len(objects):
            kinds = map(outcome.class_names.index, objects["class"])
            layer.add_rectangles(
                objects[["ymin", "xmin", "ymax", "xmax"]].to_numpy(float).reshape(-1, 2, 2) - 0.5,
                edge_width=marker_size(self._picture.image.shape) / 9,
                edge_color=[_BOXES[kind % len(_BOXES)] for kind in kinds],
                face_color="transparent",
            )
            layer.features, layer.text.string = objects.reset_index(drop=True), "{class}"

    def clear(self) -> None:
        self.outcome = None
        self._stage.remove("saliency", "segmentation", "count", "boxes")

    def _under_brush(self) -> int | None:
        if (layer := self._stage.layer("segmentation")) is None:
            return None
        own = self._known == layer.selected_label
        return int(own.argmax()) if own.any() else None

    def label_at(self, world: Any) -> int:
        layer = self._stage.layer("segmentation")
        return 0 if layer is None else int(layer.get_value(world, world=True) or 0)

    def edit(self, tool: Callable[..., np.ndarray], places: np.ndarray) -> None:
        """Change the segmentation with a tool of `edits`, along a path of (t, z, y, x)."""
        assert self.outcome
        places = places - self.outcome.found.corner
        labels, (t, z) = self._known.copy(), np.rint(places[0, :2]).astype(int)
        frames = four_axes(labels, self._picture.image.grid_axes)
        try:
            frames[t] = tool(frames[t], z, places[:, 2:])
        finally:  # which also wipes off the path
            self._stage.layer("segmentation").data = self._picture.to_layer(labels)
        self._edited()

    def take_edits(self, corrections: Corrections, usual: str) -> Corrections | None:
        """The corrections with what was painted since the last call, if anything was."""
        if self.outcome is None or (layer := self._stage.layer("segmentation")) is None:
            return None
        if layer.data.shape != self._picture.to_layer(self._known).shape:
            return None
        now, axes = self._picture.to_grid(np.asarray(layer.data)), self._picture.image.grid_axes
        before, after = four_axes(self._known, axes), four_axes(now, axes)
        classes = dict(
            zip(self.outcome.objects["label"], self.outcome.objects["class"], strict=True)
        )
        t0, *corner = self.outcome.found.corner
        changed = np.flatnonzero((before != after).any(axis=(1, 2, 3)))
        for t in changed:
            patches, names = as_patches(before[t], after[t], classes, usual)
            corrections = corrections.under(patches, names, "ZYX", (t0 + t, *corner))
        self._known = now
        return corrections if len(changed) else None
