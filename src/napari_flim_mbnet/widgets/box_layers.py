"""Between a review and napari: objects from a Labels layer, boxes as Shapes, and the camera."""

from typing import TYPE_CHECKING

import numpy as np
from napari import Viewer, layers
from skimage.segmentation import relabel_sequential

import napari_flim_mbnet as api
from napari_flim_mbnet.markers import OBJECT
from napari_flim_mbnet.widgets.layers import (
    grid_shape,
    is_edited,
    is_result,
    labels_on,
    result_layer,
    show_layer,
)

if TYPE_CHECKING:
    import pandas as pd

    from napari_flim_mbnet.objects.segmentation import Segmentation

_COLOURS = ("yellow", "cyan", "magenta", "lime", "orange", "red", "white", "blue")
_ON_SCREEN = 110  # pixels that an object fills after a jump


def objects_in(viewer: Viewer, layer: layers.Labels, image: layers.Image) -> "Segmentation":
    """The objects of a Labels layer, with the classes and scores that a model gave them."""
    from napari_flim_mbnet.objects.segmentation import as_objects

    painted = labels_on(layer, image)
    untouched = is_result(layer) and not is_edited(layer)
    labels, _, ids = relabel_sequential(painted if untouched else as_objects(painted))
    known = layer.features if is_result(layer) else layer.features.iloc[:0]
    known = known.reindex(columns=["label", "class", "score"]).set_index("label")
    known = known.reindex(ids[np.arange(1, labels.max() + 1)])
    usual = next(iter(known["class"].dropna()), OBJECT)
    names, classes = np.unique(known["class"].astype(object).fillna(usual), return_inverse=True)
    saliency = result_layer(viewer, image, "saliency")
    return api.Segmentation(
        labels.astype(np.int32),
        classes,
        known["score"].astype(float).fillna(0.5).to_numpy(),
        tuple(names) or (OBJECT,),
        np.reshape(saliency.data if saliency else labels > 0, labels.shape).astype(np.float32),
    )


def show_boxes(
    viewer: Viewer, image: layers.Image, table: "pd.DataFrame", classes: np.ndarray
) -> None:
    """Show the layer `<image> boxes`: a rectangle for each object, coloured by its class."""
    active = viewer.layers.selection.active
    corners = table[["ymin", "xmin", "ymin", "xmax", "ymax", "xmax", "ymax", "xmin"]]
    corners = corners.to_numpy(float).reshape(-1, 4, 2) - 0.5
    corners = np.pad(corners, ((0, 0), (0, 0), (image.ndim - 2, 0)))
    layer = show_layer(
        viewer,
        image,
        "boxes",
        "shapes",
        corners[:0],
        ndim=image.ndim,
        text={"visible": False, "size": 8, "color": "yellow", "anchor": "upper_left"},
    )
    if len(table):
        colours = [_COLOURS[kind % len(_COLOURS)] for kind in classes]
        width = max(grid_shape(image)) / 600
        layer.add_rectangles(
            corners, edge_width=width, edge_color=colours, face_color="transparent"
        )
        layer.features = table
        layer.text.string = "{class}"
    if active is not None:
        viewer.layers.selection.active = active


def jump_to(viewer: Viewer, image: layers.Image, box: np.ndarray) -> None:
    corners = np.pad(box.reshape(2, 2) - 0.5, ((0, 0), (image.ndim - 2, 0)))
    first, last = (np.array(image.data_to_world(corner)) for corner in corners)
    viewer.scene.camera.center = tuple((first + last)[-2:] / 2)
    viewer.scene.camera.zoom = _ON_SCREEN * np.sqrt(2) / np.linalg.norm(last - first)
