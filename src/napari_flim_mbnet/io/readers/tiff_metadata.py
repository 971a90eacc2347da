"""Channel names, pixel size and z step, as each kind of TIFF states them."""

import re
from typing import Any
from xml.etree import ElementTree

import tifffile

from napari_flim_mbnet.io.readers.contents import channel_names, micrometres, pixel_size

_Described = tuple[tuple[str, ...], tuple[float, float] | None, float | None]
_COARSEST_PLAIN = 20  # micrometres: a little finer than the 1200 dpi of printers


def describe(file: tifffile.TiffFile, series: Any) -> _Described:
    page = series.keyframe
    if file.is_imagej:
        return _imagej(file.imagej_metadata or {}, series)
    if file.is_lsm:
        stated = file.lsm_metadata or {}
        height, width, step = (micrometres(stated.get(f"VoxelSize{a}"), "m") for a in "YXZ")
        names = stated.get("ChannelColors", {}).get("ColorNames", ())
        return channel_names(names), pixel_size(height, width), step
    if file.is_svs and (found := re.search(r"\|MPP = (\d*[.,]?\d+)", page.description)):
        side = micrometres(found[1].replace(",", "."), "um")
        return (), pixel_size(side, side), None
    # Any other file's resolution is for printing, unless it is in centimetres and too fine.
    size = _resolution(page, "cm") if page.resolutionunit == tifffile.RESUNIT.CENTIMETER else None
    return (), size if size and max(size) < _COARSEST_PLAIN else None, None


def _resolution(page: Any, unit: str | None) -> tuple[float, float] | None:
    if "XResolution" not in page.tags:
        return None
    width, height = (micrometres(dots and 1 / dots, unit) for dots in page.resolution)
    return pixel_size(height, width)


def describe_ome(image: ElementTree.Element) -> _Described:
    (pixels,) = image.findall("{*}Pixels")
    height, width, step = (
        micrometres(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "YXZ"
    )
    names = channel_names(channel.get("Name") for channel in pixels.findall("{*}Channel"))
    return names, pixel_size(height, width), step


def _imagej(stated: dict[str, Any], series: Any) -> _Described:
    size = _resolution(series.keyframe, str(stated.get("unit")))
    # ImageJ leaves out a spacing of 1, but so do programs that do not know it.
    step = micrometres(stated.get("spacing"), str(stated.get("zunit", stated.get("unit"))))
    # Each plane has a label. They name the channels if they repeat with them.
    labels, count = stated.get("Labels"), stated.get("channels", 1)
    named = isinstance(labels, list) and labels == labels[:count] * (len(labels) // count)
    names = channel_names(stated["Labels"][:count]) if named else ()
    return () if any(re.search(r"^c:\d|\n", name) for name in names) else names, size, step
