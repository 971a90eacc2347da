"""The colours of classes. They are the same for markers, outlines and exported figures."""

from collections.abc import Iterable

import numpy as np

from napari_flim_mbnet.batch.report import snapshot
from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.widgets.layers.geometry import LayerGeometry

Colours = dict[str, str]
"""By class name."""
# Names that no class can have, since a class name is never blank.
RELATIVES, POSITIVE = " ", "  "
"""The keys for the other target's outlines, and for positive objects."""
_SIDE = 512  # of the window in the image's middle that stands for all of it


def class_colours(class_names: Iterable[str], brightness: float = 0) -> Colours:
    """Colours that can be seen on an image of this `displayed_brightness`."""
    names = list(dict.fromkeys((*class_names, RELATIVES, POSITIVE)))
    colours = snapshot.class_colours(np.full((1, 1), 255 * brightness), len(names))
    return dict(zip(names, colours, strict=True)) | {BACKGROUND: "#ffffff"}


def displayed_brightness(geometry: LayerGeometry) -> float:
    """From 0 to 1: how bright the image is on the screen, with the layer's contrast and colours."""
    layer, image = geometry.layer, geometry.image
    plane = image.frame(0).plane(image.length("Z") // 2)
    top, left = (max(size - _SIDE, 0) // 2 for size in image.shape)
    window = plane.window(slice(top, top + _SIDE), slice(left, left + _SIDE))
    pixels, (low, high) = window.planes(every=True)[:, ::8, ::8], layer.contrast_limits
    levels = ((pixels - float(low)) / (high - low)).clip(0, 1)
    return float((levels if layer.rgb else layer.colormap.map(levels[0].ravel())[:, :3]).mean())
