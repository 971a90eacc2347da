"""Layers that show why a model found what it found."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QPushButton

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import as_slice
from napari_flim_mbnet.project.preview import Outcome, fits, unsureness
from napari_flim_mbnet.widgets.controls.base import PanelSection, row
from napari_flim_mbnet.widgets.layers.annotation_layers import marker_size, points_style
from napari_flim_mbnet.widgets.layers.result_layers import SALIENCY_STYLE
from napari_flim_mbnet.widgets.session import Session
from napari_flim_mbnet.workflows.segment import block_saliencies


def plane_in_view(session: Session) -> tuple[Image, tuple[int, int]]:
    """The plane on the screen, or of a large image the part in view, and its corner."""
    picture = session.shown().stage.picture
    view = picture.view(session.viewer.dims.point)
    plane = picture.image.frame(view.t).plane(view.z)
    if fits(plane):
        return plane, (0, 0)
    return plane.window(as_slice(view.rows), as_slice(view.columns)), (
        view.rows.start,
        view.columns.start,
    )


class Explanations(PanelSection):
    """Each button shows its layers, and removes them again. They follow the model meanwhile."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._explained: Any = None
        self._shows: dict[str, Callable[[Outcome], None]] = {
            "saliency": self._saliency,
            "unsure": self._unsure,
            "block 1": self._blocks,
            "feature points": self._feature_points,
        }
        self.buttons: dict[str, QPushButton] = {
            role: self.toggle(title, partial(self.switch, role), tooltip)
            for role, title, tooltip in [
                ("saliency", "Saliency", "How much each pixel is like an object."),
                ("unsure", "Where unsure", "Bright where a further click would help most."),
                ("block 1", "Each block", "The saliency after each block of the network."),
                ("feature points", "Feature points", "The places that the kernels were cut from."),
            ]
        }
        first, second, third, fourth = self.buttons.values()
        self.add(row(first, second), row(third, fourth), stretch=False)

    def _is_shown(self, role: str) -> bool:
        layer = self.session.canvas.stage.layer(role) if self.session.canvas else None
        return layer is not None and (layer.visible or role != "saliency")

    def refresh(self) -> None:
        outcome = self.session.outcome
        if outcome and outcome.found.whole and outcome.found is not self._explained:
            self._explained = outcome.found
            for role in filter(self._is_shown, self._shows):
                self._shows[role](outcome)
        for role, button in self.buttons.items():
            button.setChecked(self._is_shown(role))

    def switch(self, role: str) -> None:
        stage, outcome = self.session.shown().stage, self.session.outcome
        if outcome is None:
            raise InputError("There is nothing to explain yet. Mark objects and background first.")
        if not self._is_shown(role):
            self._shows[role](outcome)
        elif role == "saliency":
            stage.layer(role).visible = False
        else:
            stage.remove(*([f"block {n}" for n in range(1, 7)] if role == "block 1" else [role]))

    def _saliency(self, outcome: Outcome) -> None:
        self.session.shown().results.show_saliency(outcome).visible = True

    def _unsure(self, outcome: Outcome) -> None:
        stage = self.session.shown().stage
        doubt = stage.picture.to_layer(
            unsureness(outcome.found.result).reshape(outcome.labels.shape)
        )
        style = SALIENCY_STYLE | {"colormap": "inferno"}
        stage.show("unsure", "image", doubt, stage.picture.placement(outcome.found.corner), **style)

    def _flim_model(self) -> Any:
        if (model := self.session.setup.models.get("flim")) is None:
            raise InputError("There is no FLIM network yet. Mark objects and background first.")
        return model

    def _blocks(self, _: Outcome) -> None:
        canvas, model = self.session.shown(), self._flim_model()
        plane, corner = plane_in_view(self.session)

        def done(saliencies: list[np.ndarray]) -> None:
            if self.session.canvas is canvas:
                placement = canvas.stage.picture.flat_placement(start=np.array(corner))
                for n, saliency in enumerate(saliencies, 1):
                    style = SALIENCY_STYLE | {"visible": n == len(saliencies)}
                    canvas.stage.show(f"block {n}", "image", saliency, placement, **style)
                self.session.changed.emit()

        self.session.aside.start(lambda _: block_saliencies(model, plane), done)

    def _feature_points(self, _: Outcome) -> None:
        session, stage = self.session, self.session.shown().stage
        marked = session.work.marked()
        if session.sheet not in marked or session.setup.stale:
            stage.remove("feature points")
            session.say("Feature points lie in the images that the model learned from. Go to one.")
            return
        own = [
            p for p in self._flim_model().feature_points if p.image == marked.index(session.sheet)
        ]
        places = np.reshape([point[1:5] for point in own], (-1, 4))
        size = marker_size(stage.picture.image.shape)
        style = points_style([point.label for point in own], session.setup.class_names, size)
        stage.remove("feature points")
        coordinates, placement = stage.picture.coordinates(places), stage.picture.placement()
        stage.show("feature points", "points", coordinates, placement, symbol="diamond", **style)
