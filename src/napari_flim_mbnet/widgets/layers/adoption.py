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
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.project.images import Pixels, ProjectImage, same_picture, signature
from napari_flim_mbnet.settings.images import ImageSettings
from napari_flim_mbnet.widgets.layers.geometry import full_resolution
from napari_flim_mbnet.widgets.reader import FILE

_AXES = {"t": "T", "time": "T", "z": "Z", "c": "C", "ch": "C", "channel": "C", "channels": "C"}


def guessed_axes(axis_labels: Sequence[str], shape: Sequence[int]) -> str:
    """A layer's axes by their labels, or an empty string if a slider's meaning is unknown."""
    sliders = zip(axis_labels[:-2], shape, strict=False)
    axes = ["Q" if size == 1 else _AXES.get(label.lower()) for label, size in sliders]
    return "" if None in axes else "".join(map(str, axes)) + "YX"


def micrometres(axes: str, scale: Any, units: Any) -> tuple[Any, float | None]:
    """The pixel size and z step of a layer, where its units are lengths."""
    lengths = {axis: abs(size) * unit for axis, size, unit in zip(axes, scale, units, strict=True)}
    sizes = {axis: float(own.m_as("um")) for axis, own in lengths.items() if own.check("[length]")}
    return (sizes["Y"], sizes["X"]) if {"Y", "X"} <= set(sizes) else None, sizes.get("Z")


def are_channels(first: layers.Image, other: layers.Image) -> bool:
    """Whether two layers could be channels of one image."""
    shapes = (full_resolution(layer).shape for layer in (first, other))
    same = len(set(shapes)) == 1 and np.allclose(first.extent.world, other.extent.world)
    return same and not (first.rgb or other.rgb)


def grouped(new: Sequence[layers.Image]) -> list[list[layers.Image]]:
    """The layers that napari made of one file, or split along a channel axis, belong together."""
    groups: list[list[layers.Image]] = []
    for layer in new:
        first = groups[-1][0] if groups else None
        origin = [(own.source.path, own.metadata.get(FILE)) for own in (first or layer, layer)]
        together = origin[0] == origin[1] and (layer.source.path or layer.blending == "additive")
        if first and together and are_channels(first, layer):
            groups[-1].append(layer)
        else:
            groups.append([layer])
    return groups


def as_sheet(group: Sequence[layers.Image]) -> ProjectImage:
    """The layers are the image's channels. Where they show a file as it is, that is the source."""
    first = group[0]
    if FILE in first.metadata and all(o.metadata.get(FILE) == first.metadata[FILE] for o in group):
        return ProjectImage(*first.metadata[FILE])
    arrays = [full_resolution(layer) for layer in group]
    axes = guessed_axes(first.axis_labels, arrays[0].shape)
    sizes = micrometres(axes or "Z" * (first.ndim - 2) + "YX", first.scale, first.units)
    if len(group) > 1:
        stack = np.stack if all(isinstance(a, np.ndarray) for a in arrays) else dask.array.stack
        names = tuple(layer.name for layer in group)
        return ProjectImage(first.name, Pixels(stack(arrays, -1), axes, names, *sizes, last="C"))
    pixels = Pixels(arrays[0], axes, (), *sizes, last="S" * first.rgb)
    if first.source.path:
        with suppress(InputError):  # napari reads more formats than we do
            file = ImageFile(Path(first.source.path))
            stated = file.read()
            if stated.data.shape == pixels.data.shape and sizes[0] in (None, stated.pixel_size):
                shown = replace(stated, data=pixels.data)
                if same_picture(signature(stated), signature(shown)):
                    return ProjectImage(first.name, file)
    return ProjectImage(first.name, pixels)


def layer_axes(sheet: ProjectImage, layer: layers.Image, reading: ImageSettings) -> str:
    """A letter for each dimension of a layer that shows a sheet's image."""
    image = sheet.open(reading)
    return image.grid_axes if FILE in layer.metadata else image.axes[: layer.ndim]
