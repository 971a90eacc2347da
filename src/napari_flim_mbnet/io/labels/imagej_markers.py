"""Markers from ImageJ: point ROIs, and the XML of the Cell Counter plugin."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import roifile

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import BACKGROUND, PAGE, Markers, class_name

_NO_NAME = re.compile(r"[\d-]*|Type \d+")  # what ImageJ makes up
_COPY = re.compile(r"(-\d+)+$")  # what the ROI Manager adds to a name that it has already
_MOST_BYTES = 64 * 2**20


class _Click(NamedTuple):
    name: str
    counter: int
    """From 1."""
    t: int
    z: int
    page: int
    """ImageJ's number of the plane. All three are from 1, with 0 for not stated."""
    row: float
    column: float


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, *declared: str) -> None:
        raise ValueError("it declares a document type, whose entities could hide anything")


def read_cell_counter(path: Path, class_names: Sequence[str]) -> Markers:
    root = ElementTree.parse(path, ElementTree.XMLParser(target=_NoDoctype())).getroot()
    if root.tag != "CellCounter_Marker_File":
        raise ValueError(f"it holds {root.tag}")
    clicks = []
    for kind in root.iter("Marker_Type"):
        name, counter = kind.findtext("Name", "").strip(), int(kind.findtext("Type", ""))
        for marker in kind.iter("Marker"):
            row, column = (float(marker.findtext(f"Marker{axis}", "")) for axis in "YX")
            page = int(marker.findtext("MarkerZ", "0"))
            clicks.append(_Click(name, counter, 0, 0, page, row, column))
    return _markers(path, clicks, class_names)


def stored_rois(path: Path) -> list[tuple[str, bytes]]:
    """The name and bytes of each ROI. A single file's name is that of the image, and no ROI's."""
    if path.suffix.lower() == ".roi":
        return [("", path.read_bytes())]
    with zipfile.ZipFile(path) as archive:
        every = archive.infolist()
        members = [m for m in every if re.fullmatch(r"(.*/)?[^./][^/]*\.roi", m.filename)]
        if (every and not members) or sum(member.file_size for member in members) > _MOST_BYTES:
            raise ValueError(f"it holds no ROIs, or over {_MOST_BYTES // 2**20} MiB of them")
        rois = []
        for member in members:
            with archive.open(member) as file:
                rois.append((Path(member.filename).stem, file.read(member.file_size)))
        return rois


def read_rois(path: Path, class_names: Sequence[str]) -> Markers:
    clicks = [click for name, stored in stored_rois(path) for click in _clicks(path, stored, name)]
    return _markers(path, clicks, class_names)


def _clicks(path: Path, stored: bytes, name: str) -> Iterator[_Click]:
    roi = roifile.ImagejRoi.frombytes(stored)
    if roi.roitype != roifile.ROI_TYPE.POINT or roi.integer_coordinates is None:
        raise InputError(
            f"{path} holds an ROI of the type {roi.roitype.name.lower()}, but markers are points. "
            "Click with the multi-point tool, or give outlines as masks."
        )
    # ImageJ's versions differ on where a pixel's centre is, but agree on the whole numbers. Those
    # have 16 bits, though.
    whole, exact = np.add(roi.integer_coordinates, (roi.left, roi.top)), roi.coordinates()
    points = np.where(np.abs(whole - exact) < 2, whole, exact)
    counters = np.zeros(len(points), int) if roi.counters is None else roi.counters
    pages = np.zeros(len(points), int) if roi.counter_positions is None else roi.counter_positions
    name = _COPY.sub("", name.strip())
    if not _NO_NAME.fullmatch(name) and len(set(counters)) > 1:
        raise InputError(
            f"{path}: the ROI {name} has a name and several counters, and either could give the "
            "class. Save it alone as a .roi file, or make one named ROI for each class."
        )
    for (column, row), counter, page in zip(points, counters, pages, strict=True):
        position = (0, 0, page) if page else (roi.t_position, roi.z_position, 0)
        t, z, page = position if any(position) else (0, 0, roi.position or bool(roi.c_position))
        yield _Click(name, int(counter) + 1, t, z, page, row, column)


def _markers(path: Path, clicks: list[_Click], class_names: Sequence[str]) -> Markers:
    """A name is the class. Without names, counters mean what the values of a label image do."""
    named = {click.name for click in clicks if not _NO_NAME.fullmatch(click.name)}
    counters = {click.counter for click in clicks if click.name not in named}
    if min(counters, default=1) < 1:
        raise ValueError("it has a counter type below 1")
    only_background = {name.casefold() for name in named} == {BACKGROUND}
    if named and counters and not (only_background and counters == {1}):
        raise InputError(
            f"{path} names some of its points ({', '.join(sorted(named))}) and not the others, "
            f"whose class is therefore unclear. Name each {BACKGROUND}, or after its class."
        )
    labels = [c.name if c.name in named else class_name(c.counter, class_names) for c in clicks]
    points = np.array([click[2:] for click in clicks], float).reshape(-1, 5)
    stated = points[:, :3] > 0
    if (points[:, :3] > 1).any() and not stated.any(axis=1).all():
        raise InputError(f"{path} gives a plane for only some of its points. Give one for each.")
    points[:, :3] -= stated
    used = np.flatnonzero(stated.any(axis=0))
    markers = Markers.from_points(points[:, [*used, 3, 4]], labels, str(path))
    return replace(markers, axes="".join(f"TZ{PAGE}"[column] for column in used))
