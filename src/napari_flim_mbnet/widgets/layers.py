"""From napari's layers to images, and from results to layers."""

import zlib
from typing import TYPE_CHECKING, Any

import numpy as np
from napari import Viewer, layers
from napari.utils import CyclicLabelColormap
from scipy import ndimage

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.image import Image

if TYPE_CHECKING:
    import pandas as pd

    from napari_flim_mbnet.objects.segmentation import Segmentation

_ROLE = "flim-mbnet role"
_SOURCE = "flim-mbnet image"
_CHECKSUM = "flim-mbnet checksum"
_OUTLINE_COLOURS = ("#00ff40", "#ffff00", "#00ffe1", "#a6ff00", "#ff4dff", "#ffb300", "#66ffa3")


def is_result(layer: layers.Layer) -> bool:
    return _ROLE in layer.metadata


def full_resolution(layer: layers.Layer) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def grid_shape(layer: layers.Image) -> tuple[int, ...]:
    """The layer's shape without its colour axis."""
    return tuple(full_resolution(layer).shape[: layer.ndim])


def to_image(layer: layers.Image) -> Image:
    """The layer's pixels, still unread if they are lazy."""
    data = full_resolution(layer)
    axes = "Z" * (layer.ndim - 2) + "YX" + "S" * layer.rgb
    sizes = [abs(s) * unit for s, unit in zip(layer.scale[-2:], layer.units[-2:], strict=True)]
    if not all(size.check("[length]") for size in sizes):
        return Image(data, axes, layer.name)
    height, width = (float(size.m_as("um")) for size in sizes)
    return Image(data, axes, layer.name, pixel_size=(height, width))


def placement(layer: layers.Layer) -> dict[str, Any]:
    """The arguments that lay a new layer over this one."""
    names = ("scale", "translate", "rotate", "shear", "units")
    return {name: getattr(layer, name) for name in names} | {"affine": layer.affine.affine_matrix}


def pixel_mapping(source: layers.Layer, target: layers.Layer) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and offset that take (row, column) in `source` to the same place in `target`."""
    corners = np.pad([[0, 0], [1, 0], [0, 1]], ((0, 0), (source.ndim - 2, 0)))
    # Each layer's world is in that layer's own units.
    ratio = [
        (1 * ours).m_as(theirs) if ours.is_compatible_with(theirs) else 1
        for ours, theirs in zip(source.units[-2:], target.units[-2:], strict=True)
    ]
    world = [np.multiply(source.data_to_world(corner)[-2:], ratio) for corner in corners]
    origin, *steps = (
        np.array(target.world_to_data(np.pad(place, (target.ndim - 2, 0)))[-2:]) for place in world
    )
    return (np.array(steps) - origin).T, origin


def labels_on(layer: layers.Labels, image: layers.Image) -> np.ndarray:
    """A copy of a Labels layer, on the pixels of `image` that it covers on the screen."""
    painted = np.array(
        Image(full_resolution(layer), "Z" * (layer.ndim - 2) + "YX", layer.name).planes()[0],
        np.int64,
    )
    matrix, offset = pixel_mapping(layer, image)
    shape = grid_shape(image)[-2:]
    points = np.argwhere(painted)
    places = np.floor(points @ matrix.T + offset + 0.5).astype(int)
    if ((places < 0) | (places >= shape)).any():
        raise InputError(
            f"{layer.name} has labels outside {image.name}. "
            "Erase them, or choose the layer that belongs to this image."
        )
    inverse = np.linalg.inv(matrix)
    resampled = ndimage.affine_transform(
        painted, inverse, -inverse @ offset, shape, order=0, mode="grid-constant"
    )
    resampled[*places.T] = painted[*points.T]  # a thin stroke on a finer grid is not lost
    return resampled


def result_layer(viewer: Viewer, image: layers.Image, role: str) -> layers.Layer | None:
    """The layer that holds the saliency, segmentation or count of an image, if there is one."""
    for layer in viewer.layers:
        if (layer.metadata.get(_ROLE), layer.metadata.get(_SOURCE)) == (role, image.unique_id):
            return layer
    return None


def show_layer(
    viewer: Viewer, image: layers.Image, role: str, kind: str, data: np.ndarray, **style: Any
) -> layers.Layer:
    """Add the layer `<image> <role>`, or update it in place."""
    layer = result_layer(viewer, image, role)
    if layer is None:
        metadata = {_ROLE: role, _SOURCE: image.unique_id}
        add = getattr(viewer, f"add_{kind}")
        return add(
            data, name=f"{image.name} {role}", metadata=metadata, **placement(image), **style
        )
    layer.data = data
    for name, value in placement(image).items():
        setattr(layer, name, value)
    return layer


def show_saliency(
    viewer: Viewer, image: layers.Image, role: str, saliency: np.ndarray
) -> layers.Image:
    style = {"colormap": "magma", "contrast_limits": (0, 1), "opacity": 0.7, "visible": False}
    return show_layer(
        viewer, image, role, "image", saliency.reshape(grid_shape(image)), rgb=False, **style
    )


def show_result(
    viewer: Viewer, image: layers.Image, result: "Segmentation", table: "pd.DataFrame"
) -> None:
    """Show the saliency, segmentation and count layers. Outlines edited by hand are kept."""
    active = viewer.layers.selection.active
    earlier = result_layer(viewer, image, "segmentation")
    if earlier is not None and is_edited(earlier):
        name = f"{image.name} edited segmentation"
        viewer.add_labels(earlier.data, name=name, visible=False, **placement(earlier))

    show_saliency(viewer, image, "saliency", result.saliency)
    labels = result.labels.reshape(grid_shape(image))
    colours = CyclicLabelColormap(colors=["transparent", *_OUTLINE_COLOURS])
    outlines = show_layer(
        viewer, image, "segmentation", "labels", labels, opacity=1, colormap=colours
    )
    outlines.features = table.assign(index=table["label"])  # napari pairs rows by this column
    outlines.metadata[_CHECKSUM] = _checksum(labels)
    if earlier is None:
        outlines.contour = max(1, round(max(labels.shape) / 700))
    centres = np.pad(table[["y", "x"]].to_numpy(), ((0, 0), (image.ndim - 2, 0)))
    size = max(labels.shape) / 150
    points = show_layer(
        viewer, image, "count", "points", centres, size=size, face_color="white", border_width=0
    )
    points.features = table
    points.selected_data = set()
    if active is not None:  # so that the user can go on marking
        viewer.layers.selection.active = active


def show_maps(viewer: Viewer, image: layers.Image, maps: np.ndarray) -> None:
    """Lay a (maps, h, w) stack over the image, in place of the stack shown before."""
    if (earlier := result_layer(viewer, image, "activations")) is not None:
        viewer.layers.remove(earlier)
    step = np.divide(grid_shape(image)[-2:], maps.shape[1:])
    corners = np.pad(
        (np.array([[0, 0], [1, 0], [0, 1]]) + 0.5) * step - 0.5, ((0, 0), (image.ndim - 2, 0))
    )
    origin, *ends = (np.array(image.data_to_world(corner)[-2:]) for corner in corners)
    affine = np.eye(4)
    affine[1:3, 1:] = np.column_stack([*(ends - origin), origin])
    viewer.add_image(
        maps / np.maximum(np.abs(maps).max(axis=(1, 2), keepdims=True), 1e-9),
        rgb=False,
        name=f"{image.name} activations",
        metadata={_ROLE: "activations", _SOURCE: image.unique_id},
        affine=affine,
        units=("pixel", *image.units[-2:]),
        colormap="viridis",
    )


def is_edited(segmentation: layers.Labels) -> bool:
    return segmentation.metadata.get(_CHECKSUM) not in (None, _checksum(segmentation.data))


def _checksum(labels: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(labels).data)
