"""The current image with its layers: what the user draws goes into its notes, and results out."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from napari import layers

from napari_flim_mbnet.analysis.corrections import ERASED, Corrections
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import BACKGROUND, OBJECT, Markers
from napari_flim_mbnet.core.rle import to_runs
from napari_flim_mbnet.core.segmentation import as_objects
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.preview import Outcome
from napari_flim_mbnet.project.project import pipeline_of
from napari_flim_mbnet.widgets.layers import tools
from napari_flim_mbnet.widgets.layers.annotation_layers import AnnotationLayers, clicks_in
from napari_flim_mbnet.widgets.layers.geometry import LayerGeometry
from napari_flim_mbnet.widgets.layers.overlay_layers import is_ours
from napari_flim_mbnet.widgets.layers.result_layers import ResultLayers

if TYPE_CHECKING:
    from napari_flim_mbnet.widgets.session import Session

_ON_SCREEN = 110  # pixels that an object fills after a jump


class Canvas:
    def __init__(self, session: "Session", sheet: ProjectImage, picture: LayerGeometry) -> None:
        self._session, self.sheet = session, sheet
        self.stage = session.stage
        self.stage.begin(picture, sheet.name)
        self.notes = AnnotationLayers(self.stage, self._drawn)
        self.results = ResultLayers(self.stage, partial(self._now_and_soon, self.take_edits))
        self._pressing, self._held_back = False, False
        if not is_ours(picture.layer):
            for name in ("data", "scale", "translate", "rotate", "affine", "units"):
                self.stage.listen(getattr(picture.layer.events, name), self._image_changed)

    def _image_changed(self, _: Any) -> None:
        session = self._session
        if session.browser.shelf.reread(self.sheet):
            session.attempt(lambda: session.configure(reading=session.setup.reading))

    def show_notes(self) -> None:
        """Show the notes as they are now, and give the mouse to the session's tool."""
        session, names = self._session, self._session.setup.class_names
        self.notes.show(self.sheet.notes, names, tools.TOOLS.get(session.tool, [""])[0])
        self.notes.mark_as(BACKGROUND if session.marks_background else session.class_name, names)
        tools.take_up(self.stage, session.tool)

    def _drawn(self, read: Callable[[], dict[str, Any]]) -> None:
        self._now_and_soon(lambda: self._session.amend(self.sheet, **read()))

    def _now_and_soon(self, action: Callable[[], Any]) -> None:
        """napari's polygon tool says that it has painted before it does so."""
        session = self._session
        session.attempt(action)
        session.soon.emit(lambda: session.canvas is self and action())

    def take_edits(self) -> bool:
        """Keep what was painted in the segmentation, and say whether anything was."""
        pipeline, before = pipeline_of(self._session.setup), self.sheet.notes.amendments.corrections
        usual = pipeline.class_names[0] if pipeline else OBJECT
        if (corrections := self.results.take_edits(before, usual)) is not None:
            self._session.amend(self.sheet, corrections=corrections)
        return corrections is not None

    def show(self, outcome: Outcome) -> bool:
        """Show a result, unless it would overwrite an edit. Another then follows that has it."""
        self._held_back = self._pressing
        if self._pressing or self.take_edits():
            return False
        pipeline, new = pipeline_of(self._session.setup), self.stage.layer("segmentation") is None
        self.results.show(
            outcome, bool(pipeline and (pipeline.classifier or pipeline.model.kind == "classifier"))
        )
        if new:
            tools.take_up(self.stage, self._session.tool)
        return True

    def pressed(self, event: Any) -> Iterator[None]:
        """Follow the mouse from a press to its release."""
        session, start = self._session, np.array(event.pos)
        outlines = self.stage.layer("segmentation")
        editing = outlines is not None and session.viewer.layers.selection.active is outlines
        self._pressing = editing and not outlines.mouse_pan
        try:
            if self._pressing and session.tool in tools.EDITS and outlines.mode == "pan_zoom":
                yield from tools.drag(
                    self.stage, self.results, session.tool, event, session.attempt
                )
            else:
                yield
                while event.type == "mouse_move":
                    yield
                if np.abs(event.pos - start).max() < 4 and not session.tool:
                    session.picked.emit(self.results.label_at(event.position))
        finally:
            self._pressing = False
        if self._held_back:
            session.attempt(session.recount.count)

    def point_out(self, low: np.ndarray, high: np.ndarray, move: bool = True) -> None:
        """Ring a box of (t, z, y, x), and centre the view on it."""
        picture, viewer = self.stage.picture, self._session.viewer
        style = {"face_color": "transparent", "border_color": "#ff9f1a", "border_width": 0.015}
        centre = (low + high - 1)[None, 2:] / 2
        ring, _ = self.stage.show("chosen", "points", centre, picture.flat_placement(), **style)
        ring.size, ring.selected_data = 1.3 * np.linalg.norm((high - low)[2:]), set()
        if not move:
            return
        corners = picture.coordinates(np.array([low, high]) - 0.5)
        first, last = (np.array(picture.layer.data_to_world(corner)) for corner in corners)
        middle = (first + last) / 2
        for index, axis in enumerate(picture.axes):
            if axis in "TZ":
                viewer.dims.set_point(index - picture.ndim, middle[index])
        viewer.scene.camera.center = tuple(
            middle[[a - viewer.dims.ndim for a in viewer.dims.displayed]]
        )
        viewer.scene.camera.zoom = _ON_SCREEN * np.sqrt(2) / np.linalg.norm((last - first)[-2:])

    def foreign_layers(self, kinds: Any = layers.Points | layers.Labels) -> list[layers.Layer]:
        return [
            own
            for own in self._session.viewer.layers
            if isinstance(own, kinds) and not is_ours(own)
        ]

    def adopt_markers(self, by_name: bool) -> None:
        """An unmarked image takes the user's layer `<image> markers`, or else the only one."""
        found = self.foreign_layers()
        named = [layer for layer in found if layer.name == f"{self.sheet.name} markers"]
        chosen = named or ([] if by_name else found)
        if len(chosen) == 1 and chosen[0].visible and not any(self.sheet.notes.marks):
            self.take_markers(chosen[0])

    def take_markers(self, layer: layers.Layer) -> None:
        """Copy the markers of a Points or Labels layer, from where they lie on the screen."""
        session, picture = self._session, self.stage.picture
        if isinstance(layer, layers.Labels):
            painted = picture.labels_of(layer)
            changes: dict[str, Any] = {"strokes": to_runs(painted, picture.image.grid_axes)}
            values = np.array([[1, *range(3, min(painted.max(), 40) + 1)]])
            known = session.setup.learning.class_names or session.setup.class_names
            labels = tuple(Markers.from_label_image(values, known).labels.tolist())
        else:
            matrix, offset = picture.mapping(layer)
            changes = clicks_in(layer, picture, layer.data @ matrix.T + offset)
            if len(changes["clicks"]) < len(layer.data):
                raise InputError(f"{layer.name} has points outside {self.sheet.name}. Delete them.")
            labels = tuple(
                Markers.from_points(changes["clicks"], changes["click_labels"]).labels.tolist()
            )
            changes["click_labels"] = labels
        session.work.name_classes(labels)
        if layer.name == f"{self.sheet.name} markers":
            layer.name = f"{layer.name} (copied)"
        layer.visible = False
        session.amend(self.sheet, **changes)
        self.show_notes()

    def take_objects(self, layer: layers.Labels) -> None:
        """Make the objects of a Labels layer this image's, in place of any model's."""
        picture, pipeline = self.stage.picture, pipeline_of(self._session.setup)
        ids, patches = np.unique(
            np.append(0, as_objects(picture.labels_of(layer))), return_inverse=True
        )
        names = [ERASED, *[pipeline.class_names[0] if pipeline else OBJECT] * (len(ids) - 1)]
        patches = patches[1:].reshape(picture.image.grid) + 1
        layer.visible = False
        self._session.amend(
            self.sheet, corrections=Corrections().under(patches, names, picture.image.grid_axes)
        )
