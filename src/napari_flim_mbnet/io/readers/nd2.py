"""Nikon ND2, through the package nd2. Each stage position is a scene."""

from contextlib import AbstractContextManager
from math import prod
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from napari_flim_mbnet.core.lazy import as_slice
from napari_flim_mbnet.io.readers.contents import (
    Contents,
    Metadata,
    Scene,
    channel_names,
    pixel_size,
    seconds,
    stopped_early,
)
from napari_flim_mbnet.io.readers.file_arrays import PlaneArray, first_frames


class _Pixels(PlaneArray):
    def __init__(self, path: Path, file: nd2.ND2File, position: int) -> None:
        super().__init__(path, file.sizes, file.dtype)
        self._position = position
        self._loops = {axis: size for axis, size in file.sizes.items() if axis not in "CYXS"}
        self._frame = [file.sizes.get(axis, 1) for axis in "CYXS"]
        if set(self._loops) - set("TZP"):
            raise ValueError("it has a loop that is none of time, z and position")

    def open(self) -> AbstractContextManager:
        return nd2.ND2File(self.path)

    def plane(self, file: Any, place: dict[str, int], rows: range, columns: range) -> np.ndarray:
        index = 0
        for axis, size in self._loops.items():
            index = index * size + place.get(axis, self._position)
        frame = file.read_frame(index).reshape(self._frame)
        # A stored frame is a read-only view of the file. For an absent one, nd2 makes up zeros.
        if frame.flags.writeable and not frame.any():
            raise ValueError(f"frame {index + 1} was never written")
        # Colours are stored as blue, green, red. The view dies with the file, hence the copy.
        return frame[place["C"], as_slice(rows), as_slice(columns), ::-1].copy()


def scenes(path: Path) -> list[Scene]:
    with nd2.ND2File(path) as file:
        loops = [loop for loop in file.experiment if loop.type == "XYPosLoop"]
        names = dict(enumerate(p.name for loop in loops for p in loop.parameters.points))
        return [Scene(names.get(index) or "") for index in range(file.sizes.get("P", 1))]


def read(path: Path, scene: int) -> Contents:
    with nd2.ND2File(path) as file:
        data = _Pixels(path, file, range(file.sizes.get("P", 1))[scene])
        channels = file.metadata.channels or []
        width = height = step = None
        if channels:
            volume = channels[0].volume
            pairs = zip(volume.axesCalibration, volume.axesCalibrated, strict=True)
            width, height, step = (length if known else None for length, known in pairs)
        names = channel_names(channel.channel.name for channel in channels)
        metadata = Metadata(names, pixel_size(height, width), step or None, _frame_interval(file))
        planned, whole = file.sizes.get("T", 1), _whole_frames(file)
        if whole == planned:
            return Contents(data, data.axes, metadata)
        warnings = stopped_early(path, whole, planned)
        return Contents(
            first_frames(data, data.axes, whole), data.axes, metadata, warnings=warnings
        )


def _whole_frames(file: nd2.ND2File) -> int:
    """The time points that were taken, if the experiment was stopped after at least one."""
    loops = {axis: size for axis, size in file.sizes.items() if axis not in "CYXS"}
    planned = loops.get("T", 1)
    if next(iter(loops), "") != "T":
        return planned
    taken = file.attributes.sequenceCount * planned // prod(loops.values())
    return min(taken, planned) or planned


def _frame_interval(file: nd2.ND2File) -> float | None:
    """The measured period, or else the planned one. Phases of different periods have none."""
    periods: list[Any] = []
    for loop in file.experiment:
        if loop.type == "TimeLoop":
            periods.append(loop.parameters)
        elif loop.type == "NETimeLoop":
            periods += loop.parameters.periods
    if len({period.periodMs for period in periods}) != 1:
        return None
    return seconds(periods[0].periodDiff.avg or periods[0].periodMs, "ms")
