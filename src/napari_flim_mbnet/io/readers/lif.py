"""Leica LIF, through liffile. Each image, and each position of a tile scan, is a scene."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import liffile
import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.lazy import as_slice
from napari_flim_mbnet.io.readers.contents import (
    Contents,
    Metadata,
    Scene,
    channel_names,
    micrometres,
    pixel_size,
    seconds,
)
from napari_flim_mbnet.io.readers.file_arrays import PlaneArray

_AXES = {"1": "X", "2": "Y", "3": "Z", "4": "T", "5": "C", "9": "C", "10": "M"}  # 5, 9: spectra
_DESCRIPTION = "Data/Image/ImageDescription"


class _Pixels(PlaneArray):
    """A LIF is never compressed, and states the step in bytes along each axis."""

    def __init__(self, path: Path, image: Any, dimensions: dict[str, Any], position: int) -> None:
        sizes = {axis: int(dimension["NumberOfElements"]) for axis, dimension in dimensions.items()}
        self._steps = {axis: int(dimension["BytesInc"]) for axis, dimension in dimensions.items()}
        self._block = image.memory_block.offset, image.memory_block.size
        self._position = position
        channels = image.xml_element.findall(f"{_DESCRIPTION}/Channels/ChannelDescription")
        colours = {channel.get("ChannelTag"): channel for channel in channels}
        is_rgb = len(channels) == 3 and set(colours) == set("123")
        channels = [colours[tag] for tag in "123"] if is_rgb else channels
        self._starts = [int(channel.get("BytesInc")) for channel in channels]
        if len(channels) > 1:
            if "C" in sizes:
                raise ValueError("it has a spectrum in each of several channels")
            sizes["S" if is_rgb else "C"] = len(channels)
        super().__init__(path, sizes, image.dtype)
        if not self._block[1] or sum(self._block) > path.stat().st_size:
            raise ValueError("it ends before its pixels do")

    def open(self) -> AbstractContextManager:
        return nullcontext(np.memmap(self.path, np.uint8, "r", *self._block))

    def plane(self, file: Any, place: dict[str, int], rows: range, columns: range) -> np.ndarray:
        numbers = place | {"M": self._position}
        first = sum(self._steps.get(axis, 0) * number for axis, number in numbers.items())
        whole = "S" in self.axes or "C" in self._steps
        starts = self._starts if whole else [self._starts[place["C"]]]
        shape, steps = (rows[-1] + 1, columns[-1] + 1), [self._steps.get(a, 0) for a in "YX"]
        planes = (np.ndarray(shape, self.dtype, file, first + start, steps) for start in starts)
        return np.dstack([plane[as_slice(rows), as_slice(columns)] for plane in planes])


def _scenes(file: liffile.LifFile) -> list[tuple[Any, int]]:
    images = [image for image in file.images if isinstance(image, liffile.LifImage)]
    return [(image, place) for image in images for place in range(image.sizes.get("M", 1))]


def scenes(path: Path) -> list[Scene]:
    with liffile.LifFile(path) as file:
        return [
            Scene(f"{image.path} {place + 1}" if "M" in image.sizes else image.path)
            for image, place in _scenes(file)
        ]


def read(path: Path, scene: int) -> Contents:
    with liffile.LifFile(path) as file:
        image, position = _scenes(file)[scene]
        stated = image.xml_element.findall(f"{_DESCRIPTION}/Dimensions/DimensionDescription")
        long = [element.attrib for element in stated if element.get("NumberOfElements") != "1"]
        dimensions = {_AXES.get(dimension["DimID"], "?"): dimension for dimension in long}
        if "Y" not in dimensions and "Z" in dimensions:  # an xz section is a picture too
            dimensions["Y"] = dimensions.pop("Z")
        if "?" in dimensions or len(dimensions) < len(long) or "Y" not in dimensions:
            raise InputError(
                f"{path}: {image.path} has the axes {', '.join(image.dims)}, but pictures over "
                "time, z and channels are expected. Choose other scenes, or export a part of it."
            )
        data = _Pixels(path, image, dimensions, position)
        height, width, step = (_spacing(dimensions.get(axis), micrometres) for axis in "YXZ")
        interval = _spacing(dimensions.get("T"), seconds)
        channels = image.xml_element.findall(f"{_DESCRIPTION}/Channels/ChannelDescription")
        names: tuple[str, ...] = ()
        colours: tuple[str, ...] = ()
        if "S" not in data.axes:
            names = _dyes(image.xml_element, channels)
            colours = channel_names(channel.get("LUTName") for channel in channels)
        size = pixel_size(height, width)
        return Contents(data, data.axes, Metadata(names, size, step, interval, colours))


def _spacing(
    dimension: dict[str, str] | None, convert: Callable[[float, str], float | None]
) -> float | None:
    if dimension is None:
        return None
    gaps = int(dimension["NumberOfElements"]) - 1
    return convert(float(dimension["Length"]) / gaps, dimension["Unit"])


def _dyes(image: Element, channels: list[Element]) -> tuple[str, ...]:
    """The channels' names, from the first place that has one for each."""
    per_channel = [channel.findtext("ChannelProperty[Key='DyeName']/Value") for channel in channels]
    cubes = [channel.get("FluoCubeName") for channel in image.iter("WideFieldChannelInfo")]
    for stated in (per_channel, _confocal_dyes(image), cubes):
        if len(names := channel_names(stated)) == len(channels):
            return tuple(name.removeprefix("Leica/") for name in names)
    return ()


def _confocal_dyes(image: Element) -> list[str | None]:
    """Each active detector of each scan in turn gives a channel. Without a dye, it names it."""
    scans = image.findall(".//LDM_Block_Sequential_List/ATLConfocalSettingDefinition")
    names = []
    for scan in scans or image.findall(".//ATLConfocalSettingDefinition")[:1]:
        dyes = {band.get("Channel"): band.get("DyeName") for band in scan.iter("MultiBand")}
        for detector in scan.iterfind(".//Detector[@IsActive='1']"):
            names.append(dyes.get(detector.get("Channel")) or detector.get("Name"))
    return names
