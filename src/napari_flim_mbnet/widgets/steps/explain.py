"""Layers that show why a model found what it found."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import as_slice
from napari_flim_mbnet.project.results import (
    ImageResult,
    ModelResult,
    is_counted_whole,
    uncertainty_map,
)
from napari_flim_mbnet.widgets.controls.layout import row
from napari_flim_mbnet.widgets.controls.section import PanelSection
from napari_flim_mbnet.widgets.layers.annotation_layers import marker_size, points_style
from napari_flim_mbnet.widgets.layers.result_layers import SALIENCY_STYLE
from napari_flim_mbnet.widgets.session.canvas import Canvas
from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.workflows.segment import block_saliencies

_BLOCK_ROLES = [f"block {number}" for number in range(1, 7)]


def plane_in_view(canvas: Canvas) -> tuple[Image, np.ndarray]:
    """The plane on the screen, or of a large image the part in view, and its corner."""
    view = canvas.geometry.view(canvas.overlays.viewer.dims.point)
    plane = canvas.pixels.frame(view.t).plane(view.z)
    if is_counted_whole(plane):
        return plane, np.zeros(2, int)
    corner = np.array([view.rows.start, view.columns.start])
    return plane.window(as_slice(view.rows), as_slice(view.columns)), corner


class Explanations(PanelSection):
    """Each button shows its layers, and removes them again. They follow the model meanwhile."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._overlays = self.canvas.overlays
        self._explained: ModelResult | None = None
        self._show: dict[str, Callable[[ImageResult], None]] = {
            "saliency": self._show_saliency,
            "unsure": self._show_uncertainty,
            "block 1": self._show_blocks,
            "feature points": self._show_feature_points,
        }
        self.buttons = {
            role: self.toggle(title, partial(self.switch, role), tooltip)
            for role, title, tooltip in [
                ("saliency", "Saliency", "How much each pixel is like an object."),
                ("unsure", "Uncertainty", "Bright where a further click would help most."),
                ("block 1", "Each block", "The saliency after each block of the network."),
                ("feature points", "Feature points", "The places that the kernels were cut from."),
            ]
        }
        first, second, third, fourth = self.buttons.values()
        self.add(row(first, second), row(third, fourth), stretch=False)

    def _is_shown(self, role: str) -> bool:
        layer = self._overlays.layer(role)
        return layer is not None and (layer.visible or role != "saliency")

    def refresh(self) -> None:
        result = self.canvas.result
        if result and result.prediction.is_whole and result.prediction is not self._explained:
            self._explained = result.prediction
            for role in filter(self._is_shown, self._show):
                self.workspace.soon.emit(partial(self._follow, role))
        for role, button in self.buttons.items():
            button.setChecked(self._is_shown(role))

    def _follow(self, role: str) -> None:
        if self.canvas.result and self._is_shown(role):
            self._show[role](self.canvas.result)

    def switch(self, role: str) -> None:
        self.canvas.shown_image()
        if (result := self.canvas.result) is None:
            raise InputError("There is nothing to explain yet. Mark objects and background first.")
        if not self._is_shown(role):
            self._show[role](result)
        elif role == "saliency":
            self._overlays.set_visible(False, role)
        else:
            self._overlays.remove(*(_BLOCK_ROLES if role in _BLOCK_ROLES else [role]))

    def _show_saliency(self, result: ImageResult) -> None:
        self.canvas.results.show_saliency(result).visible = True

    def _show_uncertainty(self, result: ImageResult) -> None:
        geometry, prediction = self.canvas.geometry, result.prediction
        uncertainty = uncertainty_map(prediction.segmentation).reshape(result.analysis.labels.shape)
        placement = geometry.placement(prediction.corner)
        style = SALIENCY_STYLE | {"colormap": "inferno"}
        self._overlays.show("unsure", "image", geometry.to_layer(uncertainty), placement, **style)

    def _flim_model(self) -> Any:
        if (model := self.project.setup.models.get("flim")) is None:
            raise InputError("There is no FLIM network yet. Mark objects and background first.")
        return model

    def _show_blocks(self, _: ImageResult) -> None:
        geometry, model = self.canvas.geometry, self._flim_model()
        plane, corner = plane_in_view(self.canvas)

        def done(saliencies: list[np.ndarray]) -> None:
            if self.canvas.is_showing(geometry):
                placement = geometry.flat_placement(start=corner)
                for role, saliency in zip(_BLOCK_ROLES, saliencies, strict=False):
                    style = SALIENCY_STYLE | {"visible": saliency is saliencies[-1]}
                    self._overlays.show(role, "image", saliency, placement, **style)
                self.workspace.changed.emit()

        self.workspace.loading.start(lambda _: block_saliencies(model, plane), done)

    def _show_feature_points(self, _: ImageResult) -> None:
        project, geometry, image = self.project, self.canvas.geometry, self.canvas.shown_image()
        self._overlays.remove("feature points")
        if image not in project.marked() or project.setup.stale:
            self.workspace.say("Feature points lie in the marked images. Go to one of those.")
            return
        number = project.marked().index(image)
        points = [point for point in self._flim_model().feature_points if point.image == number]
        coordinates = geometry.coordinates(np.reshape([point[1:5] for point in points], (-1, 4)))
        colours, size = self.canvas.colours(), marker_size(geometry.image.shape)
        style = points_style([point.label for point in points], colours, size)
        self._overlays.show(
            "feature points", "points", coordinates, geometry.placement(), symbol="diamond", **style
        )
