"""The tools that the mouse can have, and the keys."""

from app_model.types import KeyCode, KeyMod

from napari_flim_mbnet.analysis import edits
from napari_flim_mbnet.widgets.layers.overlay_layers import OverlayLayers

# napari binds these letters in no layer. CtrlCmd is Cmd on macOS, and Ctrl elsewhere.
OBJECT_KEY, BACKGROUND_KEY = "K", "N"
UNDO_KEYS = "U", KeyMod.CtrlCmd | KeyCode.KeyZ
REDO_KEYS = "Shift-U", KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ

LEAST_DRAG = 6
"""In screen pixels. A shorter drag is a click."""
MARKING = ("clicks", "strokes")
EDITS = {"delete": edits.delete, "add": edits.add, "split": edits.split, "merge": edits.merge}
TOOLS = {
    "clicks": ("markers", "add"),
    "strokes": ("strokes", "paint"),
    "rectangle": ("regions", "add_rectangle"),
    "circle": ("regions", "pan_zoom"),
    "lasso": ("regions", "add_polygon_lasso"),
    "move region": ("regions", "select"),
    "hand count": ("hand count", "add"),
    "paint": ("segmentation", "paint"),
    "erase": ("segmentation", "erase"),
} | dict.fromkeys(EDITS, ("segmentation", "pan_zoom"))
"""The role of each tool's layer, and that layer's mode. In "pan_zoom" we follow the mouse."""


def activate(overlays: OverlayLayers, tool: str) -> None:
    """Give the mouse to a tool, or with an empty name to panning."""
    role, mode = TOOLS.get(tool, ("", ""))
    for other in {other for other, _ in TOOLS.values()} - {role}:
        if (layer := overlays.layer(other)) is not None:
            layer.mode, layer.mouse_pan = "pan_zoom", True
    if tool == "hand count":
        overlays.set_visible(False, "segmentation", "count")
    if (layer := overlays.layer(role)) is not None:
        layer.visible = True
        overlays.viewer.layers.selection.active = layer
        layer.mode = mode
        if mode == "pan_zoom":
            layer.mouse_pan = False  # a drag draws
