"""Image layers that the user opened become images of the project."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
from napari import layers

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.project.images import ImageArray, ProjectImage, same_picture, signature_of
from napari_flim_mbnet.widgets.layers.geometry import full_resolution
from napari_flim_mbnet.widgets.layers.metadata import FILE

_AXES = {"t": "T", "time": "T", "z": "Z", "c": "C", "ch": "C", "channel": "C", "channels": "C"}


def guessed_axes(axis_labels: Sequence[str], shape: Sequence[int]) -> str:
    """A layer's axes by their labels, or an empty string if a slider's meaning is unknown."""
    sliders = zip(axis_labels[:-2], shape, strict=False)
    axes = ["Q" if size == 1 else _AXES.get(label.lower()) for label, size in sliders]
    return "" if None in axes else "".join(map(str, axes)) + "YX"


def micrometres(axes: str, scale: Any, units: Any) -> tuple[Any, float | None]:
    """The pixel size and z step of a layer, where its units are lengths."""
    lengths = {axis: abs(size) * unit for axis, size, unit in zip(axes, scale, units, strict=True)}
    sizes = {
        axis: float(step.m_as("um")) for axis, step in lengths.items() if step.check("[length]")
    }
    return (sizes["Y"], sizes["X"]) if {"Y", "X"} <= set(sizes) else None, sizes.get("Z")


def are_channels(first: layers.Image, other: layers.Image) -> bool:
    """Whether two layers could be channels of one image."""
    shapes = (full_resolution(layer).shape for layer in (first, other))
    same = len(set(shapes)) == 1 and np.allclose(first.extent.world, other.extent.world)
    return same and not (first.rgb or other.rgb)


def _origin(layer: layers.Image) -> tuple[Any, Any]:
    return layer.source.path, layer.metadata.get(FILE)


def grouped(new: Sequence[layers.Image]) -> list[list[layers.Image]]:
    """The layers that napari made of one file, or split along a channel axis, belong together."""
    groups: list[list[layers.Image]] = []
    for layer in new:
        first = groups[-1][0] if groups else None
        is_split = layer.source.path or layer.blending == "additive"
        if first and is_split and _origin(first) == _origin(layer) and are_channels(first, layer):
            groups[-1].append(layer)
        else:
            groups.append([layer])
    return groups


def as_project_image(group: Sequence[layers.Image]) -> ProjectImage:
    """The layers are the image's channels. Where they show a file as it is, that is the source."""
    first = group[0]
    if FILE in first.metadata and all(o.metadata.get(FILE) == first.metadata[FILE] for o in group):
        return ProjectImage(*first.metadata[FILE])
    path = Path(first.source.path) if first.source.path else None
    arrays = [full_resolution(layer) for layer in group]
    axes = guessed_axes(first.axis_labels, arrays[0].shape)
    sizes = micrometres(axes or "Z" * (first.ndim - 2) + "YX", first.scale, first.units)
    if len(group) > 1:
        stack = np.stack if all(isinstance(a, np.ndarray) for a in arrays) else dask.array.stack
        names = tuple(layer.name for layer in group)
        array = ImageArray(stack(arrays, -1), axes, names, *sizes, last="C")
    else:
        array = ImageArray(arrays[0], axes, (), *sizes, last="S" if first.rgb else "")
        if path and _file_holds(ImageFile(path), array):
            return ProjectImage(first.name, ImageFile(path))
    return ProjectImage(first.name, array, opened_from=path)


def _file_holds(file: ImageFile, array: ImageArray) -> bool:
    """Whether our reader gets the same pixels from the file as napari's did."""
    with suppress(InputError):  # napari reads more formats than we do
        read = file.read()
        if read.data.shape == array.data.shape and array.pixel_size in (None, read.pixel_size):
            return same_picture(signature_of(read), signature_of(replace(read, data=array.data)))
    return False


def layer_axes(image: Image, layer: layers.Image) -> str:
    """A letter for each dimension of a user's layer that shows this image."""
    return image.grid_axes if FILE in layer.metadata else image.axes[: layer.ndim]
