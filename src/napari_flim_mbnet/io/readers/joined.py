"""One image from a file for each channel, plane or time point."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import LazyArray, as_slice
from napari_flim_mbnet.io.readers.contents import (
    Contents,
    Metadata,
    micrometres,
    seconds,
    stopped_early,
    whole_frames,
)
from napari_flim_mbnet.io.readers.file_arrays import BrightestColour

APART = "If these files are no parts of one image, set the name pattern to none."
_AXES = "TZCYXS"
_WORDS = {"T": "time points", "Z": "planes", "C": "channels"}
_MOST_OPEN = 8  # files; a PNG or JPEG is held unpacked


class Part(NamedTuple):
    """A file, with the numbers and the channel that its name states."""

    path: Path
    t: int = 0
    z: int = 0
    channel: str = ""


Opener = Callable[[Path], Contents]


def join(parts: Sequence[Part], open_file: Opener, name: str) -> Contents:
    """The channels keep the order in which they first stand in `parts`."""
    open_file = lru_cache(_MOST_OPEN)(open_file)
    channels = list(dict.fromkeys(part.channel for part in parts))
    parts, warnings = _with_single_planes_repeated(parts, channels, name)
    grid, more = _arrange(parts, channels, name)
    pixels = _JoinedPixels(grid, open_file)
    per_channel = [open_file(path) for path in grid[0, 0]]
    metadata = per_channel[0].metadata
    if len(channels) > 1:
        names = tuple(next(iter(contents.metadata.channel_names), "") for contents in per_channel)
        if not all(names) or len(set(names)) < len(names):
            names = tuple(channels)
        metadata = replace(metadata, channel_names=names, channel_aliases=tuple(channels))
    metadata = _with_steps(metadata, grid, open_file)
    warnings += [*more, *(warning for contents in per_channel for warning in contents.warnings)]
    return Contents(pixels, pixels.axes, metadata, warnings=tuple(warnings))


def _with_single_planes_repeated(
    parts: Sequence[Part], channels: list[str], name: str
) -> tuple[list[Part], list[str]]:
    """Beside a stack, instruments often take one plane of transmitted light."""
    heights = {
        channel: {part.z for part in parts if part.channel == channel} for channel in channels
    }
    stack = {z for planes in heights.values() if len(planes) > 1 for z in planes}
    flat = [channel for channel, planes in heights.items() if len(planes) == 1]
    repeated = [part._replace(z=z) for part in parts if part.channel in flat for z in stack or [0]]
    warnings = [
        f"{name} has one plane of {channel}. It stands for all planes." for channel in flat if stack
    ]
    return [*(part for part in parts if part.channel not in flat), *repeated], warnings


def _arrange(parts: Sequence[Part], channels: list[str], name: str) -> tuple[np.ndarray, list[str]]:
    """The (T, Z, C) paths of the whole frames, and warnings on what is unusual."""
    times = sorted({part.t for part in parts})
    heights = sorted({part.z for part in parts})
    if len(set(np.diff(heights))) > 1:
        raise InputError(
            f"{name} has the planes {', '.join(map(str, heights))}, but even steps are expected. "
            f"Add the missing files. {APART}"
        )
    frames = {t: index for index, t in enumerate(times)}
    grid = np.full((len(times), len(heights), len(channels)), None, object)
    for part in parts:
        place = frames[part.t], heights.index(part.z), channels.index(part.channel)
        if grid[place] is not None:
            raise InputError(
                f"{grid[place]} and {part.path} have the same channel, plane and time point. "
                f"Remove one. {APART}"
            )
        grid[place] = part.path
    warnings = []
    present = grid.astype(bool)
    whole = whole_frames([bool(frame.all()) for frame in present])
    if not whole:
        t, z, c = np.argwhere(~present)[0]
        lacking = [f"time point {times[t]}", f"plane {heights[z]}", f"channel {channels[c]}"]
        where = ", ".join(words for words, n in zip(lacking, grid.shape, strict=True) if n > 1)
        raise InputError(f"{name} lacks the file of {where}. Add it. {APART}")
    if len(set(np.diff(times[:whole]))) > 1:
        warnings.append(
            f"{name} has the time points {', '.join(map(str, times[:whole]))}, whose steps are "
            "uneven. The tables number them 0, 1, 2 and so on."
        )
    return grid[:whole], [*warnings, *stopped_early(name, whole, len(times))]


def _with_steps(metadata: Metadata, grid: np.ndarray, open_file: Opener) -> Metadata:
    """The z step and the frame interval, from where and when the first and last file were taken."""
    frames, planes, _ = grid.shape
    if planes > 1:
        column = next((stack for stack in grid[0].T if stack[0] != stack[-1]), grid[0, :, 0])
        low, high = (open_file(path).metadata.z_position for path in (column[0], column[-1]))
        if low is not None and high is not None:
            metadata = replace(metadata, z_step=micrometres((high - low) / (planes - 1), "um"))
    if frames > 1:
        start, end = (open_file(path).metadata.time for path in (grid[0, 0, 0], grid[-1, 0, 0]))
        if start is not None and end is not None:
            metadata = replace(metadata, frame_interval=seconds((end - start) / (frames - 1), "s"))
    return metadata


class _JoinedPixels(LazyArray):
    """A file is opened when a window needs it. An axis runs across the files or within each."""

    def __init__(self, grid: np.ndarray, open_file: Opener) -> None:
        self._grid, self._open_file = grid, open_file
        self._across = {axis: n for axis, n in zip("TZC", grid.shape, strict=True) if n > 1}
        first = self._image(grid.flat[0])
        self._within = {axis: first.length(axis) for axis in _AXES}
        for axis in self._across:
            if self._within[axis] > 1:
                raise InputError(
                    f"{first.name} holds several {_WORDS[axis]}, but its name is that of one. "
                    f"{APART}"
                )
        sizes = self._within | self._across
        self.axes = "".join(axis for axis in _AXES if axis in "YX" or sizes[axis] > 1)
        self.shape = tuple(sizes[axis] for axis in self.axes)
        self.dtype = np.result_type(*(self._image(path).data.dtype for path in grid[0, 0]))

    def _image(self, path: Path) -> Image:
        found = self._open_file(path)
        image = Image(found.data, found.axes, str(path))
        if "C" in self._across and "S" in image.axes:
            return replace(image, data=BrightestColour(image.data, image.axes.index("S")))
        return image

    def _checked(self, path: Path) -> Image:
        image = self._image(path)
        alike = all(image.length(axis) == size for axis, size in self._within.items())
        if not alike or not np.can_cast(image.data.dtype, self.dtype):
            raise InputError(
                f"{path} has another size or bit depth than {self._grid.flat[0].name}. {APART}"
            )
        return image

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        spans = dict.fromkeys(_AXES, range(1)) | dict(zip(self.axes, window, strict=True))
        out = np.empty(tuple(map(len, spans.values())), self.dtype)
        inner = {axis: as_slice(span) for axis, span in spans.items() if axis not in self._across}
        outer = [list(enumerate(spans[a])) if a in self._across else [(None, 0)] for a in "TZC"]
        for places in product(*outer):
            image = self._checked(self._grid[tuple(number for _, number in places)])
            pixels = np.asarray(image.data[tuple(inner.get(a, slice(None)) for a in image.axes)])
            order = sorted(range(pixels.ndim), key=lambda index: _AXES.find(image.axes[index]))
            target = out[
                tuple(slice(None) if at is None else slice(at, at + 1) for at, _ in places)
            ]
            target[...] = pixels.transpose(order).reshape(target.shape)
        return out.reshape(tuple(map(len, window)))
