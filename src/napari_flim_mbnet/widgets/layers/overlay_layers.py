"""The layers that the plugin lays over the current image. Each has a role, such as "count"."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari import Viewer, layers

from napari_flim_mbnet.widgets.layers.geometry import LayerGeometry

_OWNER = "flim-mbnet layer"
_REUSED = ("markers", "saliency", "segmentation", "count", "chosen")


def is_ours(layer: layers.Layer) -> bool:
    """A copy that the user made has the metadata, but another ID."""
    return layer.metadata.get(_OWNER) == layer.unique_id


def create(data: Any, style: dict[str, Any], kind: str) -> layers.Layer:
    layer = layers.Layer.create(data, style, kind)
    layer.metadata[_OWNER] = layer.unique_id
    return layer


def _alike(old: Any, new: Any) -> bool:
    arrays = isinstance(old, np.ndarray) and isinstance(new, np.ndarray)
    return arrays and (old.shape, old.dtype) == (new.shape, new.dtype)


def _set_data(layer: layers.Layer, data: Any) -> None:
    old = layer.data
    if isinstance(layer, layers.Image | layers.Labels) and _alike(old, data):
        # On new data, napari works out the extent of all layers anew, which takes far longer.
        old[...] = data
        layer.refresh(extent=False)
        return
    # A hidden Points layer keeps indices into its old data, and fails at its next change.
    if hidden := isinstance(layer, layers.Points) and not layer.visible:
        layer.visible = True
    layer.data = data
    if hidden:
        layer.visible = False


class OverlayLayers:
    """The user may rename, reorder or delete any of them: a deleted one is made again.

    napari takes long to add and remove layers, so the usual ones are emptied and go on from one
    image to the next.
    """

    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self.on_new_layer: Callable[[layers.Layer], None] = lambda _: None
        self.geometry: LayerGeometry
        self._name = ""
        self._layers: dict[str, layers.Layer] = {}
        self._placed: dict[str, str] = {}
        self._spare: list[str] = []
        self._listeners: list[tuple[Any, Callable]] = []
        self.is_changing = False
        """Whether the plugin is changing a layer, so that its events are not the user's doing."""

    def begin(self, geometry: LayerGeometry, name: str) -> None:
        self.geometry, self._name = geometry, name
        for role in self._spare:
            if (layer := self._layers.get(role)) is not None and layer in self.viewer.layers:
                self._move_to_image(role, layer)

    def _move_to_image(self, role: str, layer: layers.Layer) -> None:
        """Lay a spare layer over the new image, or remove it if it has other dimensions."""
        geometry, stack, is_flat = self.geometry, self.viewer.layers, role == "chosen"
        if layer.ndim != (2 if is_flat else geometry.ndim):
            self.remove(role)
            return
        if stack.index(layer) < stack.index(geometry.layer):
            stack.move(stack.index(layer), len(stack))
        layer.name = f"{self._name} {role}"
        self._place(role, geometry.flat_placement() if is_flat else geometry.placement())
        is_raster = not isinstance(layer, layers.Points)
        if is_raster and layer.data.shape != geometry.layer.data.shape[: geometry.ndim]:
            layer.data = np.zeros((1,) * geometry.ndim, layer.data.dtype)

    def end(self) -> None:
        for event, listener in self._listeners:
            event.disconnect(listener)
        self._listeners = []
        self.remove(*(role for role in self._layers if role not in _REUSED))
        for role in _REUSED:
            if (layer := self.layer(role)) is not None:
                points = isinstance(layer, layers.Points)
                _set_data(layer, layer.data[:0] if points else np.zeros_like(layer.data))
        self._spare = list(self._layers)

    def layer(self, role: str) -> Any:
        layer = None if role in self._spare else self._layers.get(role)
        return layer if layer is not None and layer in self.viewer.layers else None

    def listen(self, event: Any, listener: Callable[[Any], Any]) -> None:
        """Connect to an event while this image is shown."""
        event.connect(listener)
        self._listeners.append((event, listener))

    def listen_to_user(self, event: Any, listener: Callable[[Any], Any]) -> None:
        """As `listen`, but only for the finished changes that the user makes."""

        def filtered(event: Any) -> None:
            is_finished = getattr(event, "action", "changed") in ("added", "changed", "removed")
            if is_finished and not self.is_changing:
                listener(event)

        self.listen(event, filtered)

    @contextmanager
    def changing(self) -> Iterator[None]:
        before, self.is_changing = self.is_changing, True
        try:
            yield
        finally:
            self.is_changing = before

    def show(
        self, role: str, kind: str, data: Any, placement: dict[str, Any], **style: Any
    ) -> tuple[Any, bool]:
        """Add the layer `<image> <role>` in a style, or update its data in place.

        The layer takes `data` for its own. Returns it, and whether it is new to this image.
        """
        new = self.layer(role) is None
        self._spare = [other for other in self._spare if other != role]
        with self.changing():
            if (layer := self.layer(role)) is not None:
                _set_data(layer, data)
                self._place(role, placement)
                return layer, new
            active = self.viewer.layers.selection.active
            layer = create(data, {"name": f"{self._name} {role}"} | placement | style, kind)
            self._layers[role], self._placed[role] = layer, repr(placement)
            self.on_new_layer(layer)
            self.viewer.layers.append(layer)
            if active is not None:  # so that the user can go on marking
                self.viewer.layers.selection.active = active
            return layer, True

    def _place(self, role: str, placement: dict[str, Any]) -> None:
        if self._placed[role] != repr(placement):
            self._placed[role] = repr(placement)
            for name, value in placement.items():
                setattr(self._layers[role], name, value)

    def set_visible(self, visible: bool, *roles: str) -> None:
        for role in roles:
            if (layer := self.layer(role)) is not None:
                layer.visible = visible

    def remove(self, *roles: str) -> None:
        for role in roles:
            if (layer := self._layers.pop(role, None)) is not None and layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

    def drop_spares(self) -> None:
        self.remove(*self._spare)
