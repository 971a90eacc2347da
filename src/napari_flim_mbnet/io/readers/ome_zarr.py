"""Zarr in a local folder: an OME image, series of images or plate, or a plain array."""

import re
from dataclasses import replace
from itertools import count, takewhile
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.lazy import as_slice
from napari_flim_mbnet.io.readers.contents import (
    Contents,
    Metadata,
    Scene,
    channel_names,
    is_scene,
    micrometres,
    pixel_size,
    seconds,
    well_name,
)
from napari_flim_mbnet.io.readers.file_arrays import FileArray

_AXES = {"time": "T", "channel": "C", **{name: name.upper() for name in "tczyx"}}
_FIELD = re.compile(r"([A-Za-z]{1,2})/(\d+)/[^/]+")  # row, column and field


class _Pixels(FileArray):
    def __init__(self, path: Path, array: Any) -> None:
        super().__init__(path, array.shape, array.dtype)
        self._array = array
        self.check_piece(prod(array.chunks) * self.dtype.itemsize)

    def fill(self, out: np.ndarray, window: tuple[range, ...]) -> None:
        out[:] = self._array[tuple(map(as_slice, window))]


def _stated(group: Any) -> dict[str, Any]:
    return group.attrs.get("ome", group.attrs)  # 0.5 moved everything under one key


def _images(path: Path) -> list[Any]:
    root: Any = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    stated = _stated(root)
    if "multiscales" in stated or isinstance(root, zarr.Array):
        return [root]
    if "plate" in stated:
        wells = [root[well["path"]] for well in stated["plate"]["wells"]]
    elif "well" in stated:
        wells = [root]
    elif "bioformats2raw.layout" in stated and "0" in root:
        series = [root[key] for key in takewhile(root.__contains__, map(str, count()))]
        return [image for image in series if is_scene(_name(image))]
    else:
        raise InputError(
            f"{path} is a Zarr group that has no OME metadata. Give the folder of one array in "
            "it, or save it as OME-Zarr."
        )
    return [well[image["path"]] for well in wells for image in _stated(well)["well"]["images"]]


def _name(image: Any) -> str:
    """That of a series, or else the place in the plate, such as B/2/0."""
    if "/" in image.path:
        return image.path
    return _stated(image).get("multiscales", [{}])[0].get("name", "")


def scenes(path: Path) -> list[Scene]:
    """Each field of a plate is an OME-Zarr of its own, and is read without the others."""
    found = []
    for image in _images(path):
        field = _FIELD.fullmatch(image.path)
        well = well_name(field[1], field[2]) if field else ""
        own_folder = (path / image.path,) if image.path else ()
        found.append(Scene(_name(image), own_folder, well, "image-label" in _stated(image)))
    return found


def read(path: Path, scene: int) -> Contents:
    image = _images(path)[scene]
    stated = _stated(image)
    if isinstance(image, zarr.Array):
        return Contents(_pixels(path, image, may_be_empty=False), "Q" * (image.ndim - 2) + "YX")
    pyramid = stated["multiscales"][0]
    first, *smaller = (image[level["path"]] for level in pyramid["datasets"])
    data = _pixels(path, first, may_be_empty="image-label" in stated)
    levels = tuple(_pixels(path, array, may_be_empty=True) for array in smaller)
    # Before version 0.3 there were always five axes, and before 0.4 they had only names.
    described = [
        {"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx")
    ]
    axes = "".join(
        _AXES.get(axis.get("type", "")) or _AXES.get(axis["name"].lower(), "Q")
        for axis in described
    )
    scale = np.ones(len(axes))
    for owner in (pyramid["datasets"][0], pyramid):
        for transform in owner.get("coordinateTransformations", ()):
            scale *= transform.get("scale", 1)
    # The format demands a scale, so writers that know none state ones.
    spacing = scale if (scale != 1).any() else 0 * scale
    steps = {
        letter: (seconds if letter == "T" else micrometres)(step, axis.get("unit"))
        for letter, step, axis in zip(axes, spacing, described, strict=True)
    }
    names = channel_names(
        channel.get("label") for channel in stated.get("omero", {}).get("channels", ())
    )
    size = pixel_size(steps.get("Y"), steps.get("X"))
    return Contents(data, axes, Metadata(names, size, steps.get("Z"), steps.get("T")), levels)


def _pixels(path: Path, array: Any, may_be_empty: bool) -> _Pixels:
    folder = path / array.path
    # Zarr leaves out chunks that hold only zeros, so single absent ones prove nothing.
    chunk = next((file for file in folder.rglob("[0-9c]*") if file.is_file()), None)
    if chunk is None and not may_be_empty:
        raise ValueError("none of its pixels were written")
    if chunk and chunk.parent != folder and array.metadata.zarr_format == 2:
        # Early writers nested the chunks in folders without saying so. They would read as zeros.
        nested = replace(array.metadata, dimension_separator="/")
        array = zarr.Array(zarr.AsyncArray(nested, array.store_path))
    return _Pixels(path, array)
