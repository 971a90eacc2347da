"""The layer in which a user draws regions."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from napari import layers

from napari_flim_mbnet.settings.regions import Region
from napari_flim_mbnet.widgets.layers.annotation_layers import marker_size
from napari_flim_mbnet.widgets.layers.overlay_layers import OverlayLayers
from napari_flim_mbnet.widgets.layers.tools import LEAST_DRAG

Regions = tuple[Region, ...]
_COLOUR = "#ff9f1a"


class RegionLayer:
    """Each shape has the features `name`, and `shared` if it holds for all images."""

    def __init__(self, overlays: OverlayLayers, on_drawn: Callable[[], None]) -> None:
        self._overlays, self._on_drawn = overlays, on_drawn
        self._replaced: Regions = ()  # shared regions whose name one of this image has

    def show(self, own: Sequence[Region], shared: Sequence[Region], wanted: bool = False) -> None:
        """Without regions there is a layer only if one is `wanted`."""
        overlays, own_names = self._overlays, {region.name for region in own}
        if not (own or shared or wanted or overlays.layer("regions") is not None):
            return
        self._replaced = tuple(region for region in shared if region.name in own_names)
        regions = [*(region for region in shared if region.name not in own_names), *own]
        style = {
            "edge_color": _COLOUR,
            "face_color": "transparent",
            "edge_width": marker_size(overlays.geometry.image.shape) / 5,
        }
        placement = overlays.geometry.flat_placement()
        with overlays.changing():
            layer, new = overlays.show(
                "regions", "shapes", [], placement, ndim=2, opacity=1, **style
            )
            if regions:
                corners = [np.array(region.corners) for region in regions]
                layer.add(corners, shape_type=[region.shape for region in regions], **style)
            is_shared = [index < len(regions) - len(own) for index in range(len(regions))]
            _set_features(layer, [region.name for region in regions], is_shared)
        if new:
            overlays.listen_to_user(layer.events.data, lambda event: self._drawn(layer, event))

    def free_name(self) -> str:
        layer = self._overlays.layer("regions")
        taken = set() if layer is None else set(layer.features["name"])
        return next(name for n in count(1) if (name := f"region {n}") not in taken)

    def _drawn(self, layer: layers.Shapes, event: Any) -> None:
        if event.action == "added":  # napari gives a new shape the features of the selected one
            names, is_shared = list(layer.features["name"]), list(layer.features["shared"])
            for index in event.data_indices:
                names[index], is_shared[index] = "", False
                _set_features(layer, names, is_shared)
                if self._is_on_purpose(layer.data[index]):
                    names[index] = self.free_name()
            _set_features(layer, names, is_shared)
        self._on_drawn()

    def _is_on_purpose(self, corners: np.ndarray) -> bool:
        """A click without a drag leaves a shape that is a few screen pixels wide."""
        zoom = self._overlays.viewer.scene.camera.zoom * self._overlays.geometry.world_pixel_size
        return bool(np.ptp(corners, axis=0).min() * zoom >= LEAST_DRAG)

    def read(self) -> tuple[Regions, Regions]:
        """The image's own regions, and those of all images."""
        layer, shared = self._overlays.layer("regions"), list(self._replaced)
        of_image: list[Region] = []
        for index, (kind, corners) in enumerate(zip(layer.shape_type, layer.data, strict=True)):
            if _is_region(layer, index):
                shape = "ellipse" if kind == "ellipse" else "polygon"
                name, is_shared = layer.features.loc[index, ["name", "shared"]]
                region = Region(name=name, corners=corners.tolist(), shape=shape)
                (shared if is_shared else of_image).append(region)
        return tuple(of_image), tuple(shared)

    def tidy(self) -> None:
        """Remove the shapes that are no regions."""
        layer = self._overlays.layer("regions")
        if layer is not None and not all(_is_region(layer, i) for i in range(layer.nshapes)):
            self.show(*self.read())


def _is_region(layer: layers.Shapes, index: int) -> bool:
    has_area = layer.shape_type[index] not in ("line", "path") and len(layer.data[index]) > 2
    return has_area and bool(layer.features["name"][index])


def _set_features(layer: layers.Shapes, names: list[str], is_shared: list[bool]) -> None:
    layer.features = pd.DataFrame(
        {"name": pd.Series(names, dtype=object), "shared": pd.Series(is_shared, dtype=bool)}
    )
    layer.feature_defaults = {"name": "", "shared": False}
    layer.text = {"string": "{name}", "color": _COLOUR, "size": 10, "anchor": "upper_left"}
