"""OME-Zarr 0.4 and 0.5 in a local folder: an image, a series of images, or a plate."""

from itertools import count, takewhile
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_flim_mbnet.core.lazy import as_slice
from napari_flim_mbnet.io.readers.contents import (
    Contents,
    Scene,
    channel_names,
    is_scene,
    micrometres,
    pixel_size,
)
from napari_flim_mbnet.io.readers.file_arrays import FileArray

_AXES = {"time": "T", "channel": "C", **{name: name.upper() for name in "tczyx"}}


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
    root: Any = zarr.open_group(zarr.storage.LocalStore(path, read_only=True), mode="r")
    stated = _stated(root)
    if "multiscales" in stated:
        return [root]
    if "plate" in stated:
        wells = [root[well["path"]] for well in stated["plate"]["wells"]]
    elif "well" in stated:
        wells = [root]
    elif "bioformats2raw.layout" in stated and "0" in root:
        series = [root[key] for key in takewhile(root.__contains__, map(str, count()))]
        return [image for image in series if is_scene(_name(image))]
    else:
        raise ValueError("it has no OME metadata")
    return [well[image["path"]] for well in wells for image in _stated(well)["well"]["images"]]


def _name(image: Any) -> str:
    """That of a series, or else the place in the plate, such as B/2/0."""
    return _stated(image)["multiscales"][0].get("name", "") if "/" not in image.path else image.path


def scenes(path: Path) -> list[Scene]:
    return [Scene(_name(image)) for image in _images(path)]


def read(path: Path, scene: int) -> Contents:
    image = _images(path)[scene]
    stated = _stated(image)
    pyramid = stated["multiscales"][0]
    arrays = [image[level["path"]] for level in pyramid["datasets"]]
    # Zarr leaves out chunks that hold only zeros, so single absent ones prove nothing.
    chunks = (path / arrays[0].path).rglob("[0-9c]*")
    if "image-label" not in stated and not any(chunk.is_file() for chunk in chunks):
        raise ValueError("none of its pixels were written")
    data, *levels = (_Pixels(path, array) for array in arrays)
    axes = "".join(
        _AXES.get(axis.get("type")) or _AXES.get(axis["name"].lower(), "Q")
        for axis in pyramid["axes"]
    )
    scale = np.ones(len(axes))
    for owner in (pyramid["datasets"][0], pyramid):
        for transform in owner.get("coordinateTransformations", ()):
            scale *= transform.get("scale", 1)
    lengths = {
        letter: micrometres(length, axis.get("unit"))
        for letter, length, axis in zip(axes, scale, pyramid["axes"], strict=True)
    }
    # The format demands a scale, so writers that know none state ones.
    lengths = lengths if (scale != 1).any() else {}
    names = channel_names(own.get("label") for own in stated.get("omero", {}).get("channels", ()))
    size = pixel_size(lengths.get("Y"), lengths.get("X"))
    return Contents(data, axes, names, size, lengths.get("Z"), tuple(levels))
