"""Channel names, sizes and times, as each kind of TIFF other than OME states them."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_flim_mbnet.io.readers.contents import (
    Metadata,
    channel_names,
    micrometres,
    pixel_size,
    seconds,
)

_COARSEST_PLAIN = 20  # micrometres: a little finer than the 1200 dpi of printers


def describe(file: tifffile.TiffFile, series: Any) -> Metadata:
    page = series.keyframe
    if isinstance(stated := page.tags.valueof("MicroManagerMetadata"), dict):
        return _micro_manager(stated, _imagej(file.imagej_metadata or {}, series))
    if file.is_imagej:
        return _imagej(file.imagej_metadata or {}, series)
    if file.is_lsm:
        return _lsm(file.lsm_metadata or {})
    if file.is_metaseries:
        return _metaseries((file.metaseries_metadata or {}).get("PlaneInfo", {}))
    if file.is_stk:
        return _metamorph_stack(file.stk_metadata or {})
    if file.is_svs and (found := re.search(r"\|MPP = (\d*[.,]?\d+)", page.description)):
        side = micrometres(found[1].replace(",", "."), "um")
        return Metadata(pixel_size=pixel_size(side, side))
    names = channel_names(map(_qptiff_name, series)) if series.kind == "qpi" else ()
    # Any other file's resolution is for printing, unless it is in centimetres and too fine.
    metric = page.resolutionunit == tifffile.RESUNIT.CENTIMETER
    size = _resolution(page, "cm", "cm") if metric else None
    return Metadata(names, size if size and max(size) < _COARSEST_PLAIN else None)


def _resolution(page: Any, y_unit: str, x_unit: str) -> tuple[float, float] | None:
    if "XResolution" not in page.tags:
        return None
    width, height = (dots and 1 / dots for dots in page.resolution)
    return pixel_size(micrometres(height, y_unit), micrometres(width, x_unit))


def _imagej(stated: dict[str, Any], series: Any) -> Metadata:
    unit = str(stated.get("unit"))
    # Each plane has a label. They name the channels if they repeat with them.
    labels, count = stated.get("Labels"), stated.get("channels", 1)
    named = isinstance(labels, list) and labels == labels[:count] * (len(labels) // count)
    names = channel_names(stated["Labels"][:count]) if named else ()
    return Metadata(
        () if any(re.search(r"^c:\d|\n", name) for name in names) else names,
        _resolution(series.keyframe, str(stated.get("yunit", unit)), unit),
        # ImageJ leaves out a spacing of 1, but so do programs that do not know it.
        micrometres(stated.get("spacing"), str(stated.get("zunit", unit))),
        seconds(stated.get("finterval"), str(stated.get("tunit", "s"))),
    )


def _lsm(stated: dict[str, Any]) -> Metadata:
    height, width, step = (micrometres(stated.get(f"VoxelSize{axis}"), "m") for axis in "YXZ")
    names = channel_names(stated.get("ChannelColors", {}).get("ColorNames", ()))
    interval = seconds(stated.get("TimeIntervall"), "s")
    return Metadata(names, pixel_size(height, width), step, interval)


def _micro_manager(stated: dict[str, Any], imagej: Metadata) -> Metadata:
    """Of one plane that Micro-Manager saved as a file of its own."""
    side = micrometres(stated.get("PixelSizeUm"), "um")
    elapsed = _number(stated.get("ElapsedTime-ms"))
    return replace(
        imagej,
        channel_names=imagej.channel_names or channel_names([stated.get("Channel")]),
        pixel_size=pixel_size(side, side) or imagej.pixel_size,
        z_position=_number(stated.get("ZPositionUm")),
        time=None if elapsed is None else elapsed / 1000,
    )


def _metaseries(stated: dict[str, Any]) -> Metadata:
    """Of MetaMorph and MetaXpress."""
    unit = (
        stated.get("spatial-calibration-units")
        if stated.get("spatial-calibration-state", True)
        else ""
    )
    height, width = (micrometres(stated.get(f"spatial-calibration-{axis}"), unit) for axis in "yx")
    taken = stated.get("acquisition-time-local")
    return Metadata(
        channel_names([stated.get("_IllumSetting_")]),
        pixel_size(height, width),
        z_position=_number(stated.get("z-position")),
        time=taken.replace(tzinfo=UTC).timestamp() if isinstance(taken, datetime) else None,
    )


def _metamorph_stack(stated: dict[str, Any]) -> Metadata:
    unit = stated.get("CalibrationUnits") if stated.get("SpatialCalibration", True) else ""
    height, width = (micrometres(stated.get(f"{axis}Calibration"), unit) for axis in "YX")
    step = micrometres(np.median(stated.get("ZDistance", 0)), "um")
    gaps = np.diff(np.asarray(stated.get("TimeCreated", ()), float))
    interval = seconds(np.median(gaps), "ms") if len(gaps) else None
    return Metadata((), pixel_size(height, width), step, interval)


def _qptiff_name(page: Any) -> str | None:
    """Each channel's page has a description of its own."""
    description = page.aspage().description
    return ElementTree.fromstring(description).findtext("Name") if description else None


def _number(value: Any) -> float | None:
    """Programs write a number, its text, or a word such as "null"."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return None
