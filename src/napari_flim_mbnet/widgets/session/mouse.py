"""What the mouse and the keys do over the image."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari import Viewer, layers

from napari_flim_mbnet.analysis import edits
from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.project.outliner import Outliner
from napari_flim_mbnet.settings.regions import Region
from napari_flim_mbnet.widgets.layers import tools
from napari_flim_mbnet.widgets.session.canvas import Canvas
from napari_flim_mbnet.widgets.session.user_layers import user_layers
from napari_flim_mbnet.widgets.session.worker import Callback
from napari_flim_mbnet.widgets.session.workspace import Workspace


class Mouse:
    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        self._workspace, self._canvas = workspace, canvas
        self._outliner = Outliner()
        canvas.overlays.on_new_layer = self._bind_keys
        workspace.viewer.dims.events.ndisplay.connect(self._display_changed)
        workspace.viewer.layers.selection.events.active.connect(self._layer_selected)

    def _layer_selected(self, _: Any) -> None:
        self._workspace.soon.emit(self._yield_to_user_layer)

    def _yield_to_user_layer(self) -> None:
        """While the user draws in a layer of their own, no tool of the panel is shown as in use."""
        viewer = self._workspace.viewer
        if viewer.layers.selection.active in user_layers(viewer):
            self._canvas.release_mouse()

    def _display_changed(self, event: Any) -> None:
        if event.value == 3:
            self._canvas.release_mouse()

    def _bind_keys(self, layer: layers.Layer) -> None:
        workspace, canvas = self._workspace, self._canvas
        actions: dict[Any, Callback] = {
            tools.OBJECT_KEY: lambda: canvas.mark_as(canvas.class_name),
            tools.BACKGROUND_KEY: lambda: canvas.mark_as(BACKGROUND),
        }
        actions |= dict.fromkeys(tools.UNDO_KEYS, lambda: workspace.project.undo())
        actions |= dict.fromkeys(tools.REDO_KEYS, lambda: workspace.project.redo())
        for key, action in actions.items():
            layer.bind_key(key, lambda _, action=action: workspace.attempt(action), overwrite=True)

    def pressed(self, viewer: Viewer, event: Any) -> Iterator[None]:
        """Follow the mouse from a press to its release."""
        canvas, active = self._canvas, viewer.layers.selection.active
        if canvas.image is None:
            return
        outlines = canvas.overlays.layer("segmentation")
        canvas.is_editing = outlines is not None and active is outlines and not outlines.mouse_pan
        try:
            if canvas.is_editing and canvas.tool in tools.EDITS and outlines.mode == "pan_zoom":
                yield from self._edit(event)
            elif canvas.tool == "circle" and active is canvas.overlays.layer("regions"):
                if not active.mouse_pan:  # which it is while Space is held
                    yield from self._draw_circle(event)
            else:
                yield from self._pick(event)
        finally:
            canvas.is_editing = False
        if canvas.result_was_held_back:
            canvas.count_wanted.emit()

    def _pick(self, event: Any) -> Iterator[None]:
        canvas, start = self._canvas, np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        if np.abs(event.pos - start).max() < tools.LEAST_DRAG and not canvas.tool:
            canvas.object_picked.emit(canvas.results.label_at(event.position))

    def _edit(self, event: Any) -> Iterator[None]:
        """Use an editing tool along the mouse's path, which is shown meanwhile."""
        canvas, geometry = self._canvas, self._canvas.geometry
        if (result := canvas.result) is None:
            return
        layer, ink = canvas.overlays.layer("segmentation"), len(result.analysis.measured) + 1
        path, pressed_at = [geometry.place_at(event.position)], np.array(event.pos)
        was_dragged = False
        yield
        while event.type == "mouse_move":
            was_dragged |= np.abs(event.pos - pressed_at).max() >= tools.LEAST_DRAG
            path.append(geometry.place_at(event.position))
            ends = np.array(path[-2:]) - result.prediction.corner
            pixels = np.column_stack(edits.line(ends[:, 2:], result.analysis.labels.shape))
            places = np.hstack([np.tile(ends[0, :2].round(), (len(pixels), 1)), pixels])
            with canvas.overlays.changing():
                layer.data_setitem(tuple(geometry.coordinates(places).astype(int).T), ink)
            yield
        tool: Callable[..., np.ndarray] = tools.EDITS[canvas.tool]
        setup = self._workspace.project.setup
        if canvas.tool == "add" and not was_dragged and setup.default_finder and setup.pipeline:
            t, mends = round(path[0][0]), "Shift" in event.modifiers
            tool = partial(self._outliner.click, setup.pipeline, result.prediction, t, mends)
        self._workspace.attempt(partial(canvas.results.edit, tool, np.array(path)))

    def _draw_circle(self, event: Any) -> Iterator[None]:
        """The mouse is dragged across the circle, from one side to the opposite one."""
        canvas, workspace, pressed_at = self._canvas, self._workspace, np.array(event.pos)
        image, regions = canvas.shown_image(), canvas.regions
        shared = workspace.project.setups["objects"].counting.regions
        start, name = canvas.geometry.place_at(event.position)[2:], regions.free_name()
        drawn = image.regions
        yield
        while event.type == "mouse_move":
            if np.abs(event.pos - pressed_at).max() >= tools.LEAST_DRAG:
                end = canvas.geometry.place_at(event.position)[2:]
                centre, radius = (start + end) / 2, float(np.linalg.norm(end - start)) / 2
                drawn = (*image.regions, Region.circle(name, tuple(centre.tolist()), radius))
                regions.show(drawn, shared)
            yield
        workspace.attempt(partial(workspace.project.set_regions, image, drawn, shared))
