"""Zeiss CZI, through Zeiss's pylibCZIrw, which stitches any window of a mosaic."""

from collections import Counter
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.readers.contents import (
    Contents,
    Metadata,
    Scene,
    channel_names,
    micrometres,
    pixel_size,
    seconds,
    stopped_early,
    well_name,
    whole_frames,
)
from napari_flim_mbnet.io.readers.file_arrays import PlaneArray

_TYPES = {  # each can hold those before it
    "Gray8": np.uint8,
    "Gray16": np.uint16,
    "Gray32Float": np.float32,
    "Bgr24": np.uint8,
    "Bgr48": np.uint16,
    "Bgr96Float": np.float32,
}
_DIMENSIONS = "Metadata/Information/Image/Dimensions"
_BAND = 2**24  # pixels that are stitched at once
_SMALLEST_LEVEL = 1024


class _Pixels(PlaneArray):
    def __init__(
        self, path: Path, scene: int | None, box: Any, places: dict, kind: str, shrink: int = 1
    ) -> None:
        sizes = {axis: len(positions) for axis, positions in places.items()}
        sizes |= {"Y": box.h // shrink, "X": box.w // shrink, "S": 3 if "Bgr" in kind else 1}
        super().__init__(path, sizes, _TYPES[kind])
        self._box, self._places, self._shrink = box, places, shrink
        # What was not scanned is bare glass: white to a colour camera, dark in fluorescence.
        glass = (1, 1, 1) if kind == "Bgr24" else (0, 0, 0)
        self._options = {"scene": scene, "pixel_type": kind, "background_pixel": glass}

    def open(self) -> AbstractContextManager:
        return czi.open_czi(str(self.path))

    def plane(self, file: Any, place: dict[str, int], rows: range, columns: range) -> np.ndarray:
        plane = {axis: self._places[axis][index] for axis, index in place.items()}
        width, shrink, parts = columns[-1] + 1 - columns[0], self._shrink, []
        count = max(_BAND // (width * rows.step), 1)
        for band in (rows[start : start + count] for start in range(0, len(rows), count)):
            left, top = self._box.x + columns[0] * shrink, self._box.y + band[0] * shrink
            box = left, top, width * shrink, (band[-1] + 1 - band[0]) * shrink
            pixels = file.read(box, plane, zoom=1 / shrink, **self._options)
            parts.append(pixels[:: rows.step, :: columns.step, ::-1].copy())
        return np.concatenate(parts)


def scenes(path: Path) -> list[Scene]:
    with czi.open_czi(str(path)) as file:
        stated = ElementTree.fromstring(file.raw_metadata).findall(f"{_DIMENSIONS}/S/Scenes/Scene")
        described = {scene.get("Index"): _scene(scene) for scene in stated}
        numbers = sorted(file.scenes_bounding_rectangle_no_pyramid) or [0]
        return [described.get(str(number), Scene()) for number in numbers]


def _scene(stated: ElementTree.Element) -> Scene:
    row, column = stated.findtext("Shape/RowIndex", ""), stated.findtext("Shape/ColumnIndex", "")
    on_plate = row.isdigit() and column.isdigit() and int(row) > 0
    return Scene(stated.get("Name", ""), well=well_name(row, column) if on_plate else "")


def read(path: Path, scene: int) -> Contents:
    blocks: list[tuple[dict[str, int], bool]] = []

    def note(index: int, block: Any) -> bool:
        blocks.append((block.coordinate.to_dict(), block.physicalSize.w < block.logicalRect.w))
        return True

    with czi.open_czi(str(path)) as file:
        whole = {None: file.total_bounding_rectangle_no_pyramid}
        number, box = sorted((file.scenes_bounding_rectangle_no_pyramid or whole).items())[scene]
        file.enumerate_subblocks(note)
        kind = max(file.pixel_types.values(), key=list(_TYPES).index)
        stated = ElementTree.fromstring(file.raw_metadata)
    planes = [place for place, shrunk in blocks if place.get("S") == number and not shrunk]
    places, planned = _places(path, planes)
    shrinks = [1]
    while any(shrunk for _, shrunk in blocks) and min(box[2:]) > shrinks[-1] * _SMALLEST_LEVEL:
        shrinks.append(2 * shrinks[-1])
    data, *levels = (_Pixels(path, number, box, places, kind, shrink) for shrink in shrinks)
    height, width, step = (
        micrometres(stated.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value"), "m")
        for axis in "YXZ"
    )
    names = channel_names(c.get("Name") for c in stated.findall(f"{_DIMENSIONS}/Channels/Channel"))
    interval = seconds(stated.findtext(f"{_DIMENSIONS}/T/Positions/Interval/Increment"), "s")
    metadata = Metadata(names, pixel_size(height, width), step, interval)
    warnings = stopped_early(path, len(places["T"]), planned)
    return Contents(data, data.axes, metadata, tuple(levels), warnings=warnings)


def _places(path: Path, planes: list[dict[str, int]]) -> tuple[dict[str, list[int]], int]:
    """The numbers along T, Z and C that can be read, and how many frames were begun.

    The library would paint an absent plane black.
    """
    if any(len({plane.get(axis) for plane in planes}) > 1 for axis in "RIHVB"):
        raise InputError(
            f"{path} has several phases, views, rotations or blocks, but only time, z and "
            "channels are expected. Process it in ZEN, and save the result."
        )
    places = {axis: sorted({plane.get(axis, 0) for plane in planes}) for axis in "TZC"}
    found = {tuple(plane.get(axis, 0) for axis in "TZC") for plane in planes}
    planes_by_frame = Counter(t for t, _, _ in found)
    expected = len(places["Z"]) * len(places["C"])
    whole = whole_frames([planes_by_frame[t] == expected for t in places["T"]])
    if not whole:
        raise ValueError("some of its planes were never written")
    return places | {"T": places["T"][:whole]}, len(places["T"])
