"""What the mouse does on the image."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from napari_flim_mbnet.analysis import edits
from napari_flim_mbnet.widgets.layers.overlay_layers import OverlayLayers
from napari_flim_mbnet.widgets.layers.result_layers import ResultLayers

OBJECT_KEY, BACKGROUND_KEY, UNDO_KEYS = "K", "N", ("U", "Control-Z")
"""napari binds these letters in no layer."""
MARKING = ("clicks", "strokes")
EDITS = {"delete": edits.delete, "add": edits.add, "split": edits.split, "merge": edits.merge}
TOOLS = {
    "clicks": ("markers", "add"),
    "strokes": ("strokes", "paint"),
    "rectangle": ("regions", "add_rectangle"),
    "lasso": ("regions", "add_polygon_lasso"),
    "hand count": ("hand count", "add"),
    "paint": ("segmentation", "paint"),
    "erase": ("segmentation", "erase"),
} | dict.fromkeys(EDITS, ("segmentation", "pan_zoom"))
"""The role of each tool's layer, and that layer's mode."""


def take_up(stage: OverlayLayers, tool: str) -> None:
    """Give the mouse to a tool, or with an empty name to panning."""
    role, mode = TOOLS.get(tool, ("", ""))
    for other in {other for other, _ in TOOLS.values()} - {role}:
        if (layer := stage.layer(other)) is not None:
            layer.mode, layer.mouse_pan = "pan_zoom", True
    if tool == "hand count":
        stage.set_visible(False, "segmentation", "count")
    if (layer := stage.layer(role)) is not None:
        layer.visible = True
        stage.viewer.layers.selection.active = layer
        layer.mode = mode
        if mode == "pan_zoom":
            layer.mouse_pan = False  # a drag draws


def drag(
    stage: OverlayLayers,
    results: ResultLayers,
    tool: str,
    event: Any,
    attempt: Callable[[Any], None],
) -> Iterator[None]:
    """Follow a press of the mouse with an editing tool, and show its path meanwhile."""
    layer, picture, outcome = stage.layer("segmentation"), stage.picture, results.outcome
    assert outcome
    path, ink = [picture.place_at(event.position)], len(outcome.measured) + 1
    yield
    while event.type == "mouse_move":
        path.append(picture.place_at(event.position))
        ends = np.array(path[-2:]) - outcome.found.corner
        pixels = np.column_stack(edits.line(ends[:, 2:], outcome.labels.shape))
        places = np.hstack([np.tile(ends[0, :2].round(), (len(pixels), 1)), pixels])
        with stage.changing():
            layer.data_setitem(tuple(picture.coordinates(places).astype(int).T), ink)
        yield
    attempt(lambda: results.edit(EDITS[tool], np.array(path)))
