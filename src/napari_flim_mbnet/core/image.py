"""The one type that files, layers and arrays all become."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.lazy import ArrayWindow, bands, evenly
from napari_flim_mbnet.core.projection import Projection
from napari_flim_mbnet.settings.images import ImageSettings

MOST_PIXELS = 250_000_000
"""Of what is held in memory at once. A batch works larger images in tiles."""
_LONGEST = {"Y": 10**6, "X": 10**6, "T": 10**5, "Z": 10**4, "C": 10**3, "S": 10**3}
_GLANCE, _GLANCES = 512, 8  # pixels a side of a sampled window, and windows a side


@dataclass(frozen=True)
class Image:
    """A possibly lazy array with named axes, channel names and a pixel size."""

    data: Any
    """Any array that can be sliced and turned into a NumPy array. It is read only when needed."""
    axes: str = ""
    """A letter per axis: Y, X, T (time), Z, and C (channel) or S (colour sample). Left empty, the
    shape must be that of a grey, RGB or RGBA picture, axes of length one aside."""
    name: str = "image"
    channel_names: tuple[str, ...] = ()
    pixel_size: tuple[float, float] | None = None
    """The height and width of a pixel in micrometres."""
    z_step: float | None = None
    """The distance between planes in micrometres."""
    chosen: tuple[int, ...] = ()
    """The channels that a model looks at, from 0. Empty leaves the choice to the model."""
    levels: tuple[Any, ...] = ()
    """Ever smaller lazy copies of `data`, with the same axes, for showing a pyramid."""
    frame_interval: float | None = None
    """The time between the frames of a time-lapse in seconds."""
    warnings: tuple[str, ...] = ()
    """Sentences on what the file lacks, for the user to read."""
    pixel_size_from_file: bool = False
    """Whether only a file vouches for the pixel size, which a model then checks."""
    orientation: int = 1
    """A photo's EXIF tag. `data` is as stored, but other programs show it turned if it is not 1."""

    def __post_init__(self) -> None:
        shape = tuple(self.data.shape)
        axes = self.axes.upper() or self._plain_axes(shape)
        if len(axes) != len(shape) or axes.count("Y") != 1 or axes.count("X") != 1:
            raise InputError(
                f"{self.name}: the axes {axes} do not fit the shape {shape}. "
                "Give one letter per axis, with one Y and one X."
            )
        long = {i: a for i, a in enumerate(axes) if shape[i] != 1}
        kinds = "".join(long.values()).replace("S", "C")
        if set(kinds) - set("TZCYX") or len(set(kinds)) < len(kinds):
            raise InputError(
                f"{self.name} has the axes {axes} and the shape {shape}, but at most one each of "
                "T, Z and C is expected beside Y and X. Name its axes so, or save a part of it."
            )
        for index, axis in long.items():
            if not 0 < shape[index] <= _LONGEST[axis]:
                raise InputError(
                    f"{self.name} has {shape[index]:,} along {axis}, but between 1 and "
                    f"{_LONGEST[axis]:,} are expected. Check the file and its axes, or crop it."
                )
        # An axis of length one means nothing, whatever it is called.
        axes = "".join(a if i in long or a in "YX" else "Q" for i, a in enumerate(axes))
        object.__setattr__(self, "axes", axes)
        if np.dtype(self.data.dtype).kind not in "buif":
            raise InputError(f"{self.name} holds {self.data.dtype}. Convert it to real numbers.")
        lengths = [*np.ravel(self.pixel_size or ()), *np.ravel(self.z_step or ())]
        if np.shape(self.pixel_size or (1, 1)) != (2,) or not all(0 < n < np.inf for n in lengths):
            raise InputError(
                f"{self.name} has the pixel size {self.pixel_size} and the z step {self.z_step}. "
                "Give a height and a width, and a step, as positive micrometres."
            )

    def _plain_axes(self, shape: tuple[int, ...]) -> str:
        axes = ["Q"] * len(shape)
        long = [i for i, size in enumerate(shape) if size != 1]
        if len(long) == 3 and shape[long[-1]] in (3, 4):
            axes[long.pop()] = "S"
        elif len(long) < 2:
            long = list(range(len(shape)))[-2:]
        if len(long) != 2:
            raise InputError(
                f"{self.name} has the shape {shape}, which is no grey or RGB picture, and nothing "
                "says whether it has channels or planes. Name its axes, such as CYX or ZYX, or "
                "save it as an OME-TIFF."
            )
        axes[long[0]], axes[long[1]] = "Y", "X"
        return "".join(axes)

    def length(self, axis: str) -> int:
        """The size along an axis, which is 1 if the image has no such axis."""
        return self.data.shape[self.axes.index(axis)] if axis in self.axes else 1

    @property
    def shape(self) -> tuple[int, int]:
        """(H, W)."""
        return self.length("Y"), self.length("X")

    @property
    def grid_axes(self) -> str:
        """The axes of its label images: YX, after T and Z where it has them."""
        return "".join(axis for axis in "TZYX" if axis in self.axes)

    @property
    def grid(self) -> tuple[int, ...]:
        """The shape of its label images."""
        return tuple(map(self.length, self.grid_axes))

    @cached_property
    def channel_count(self) -> int:
        """Alpha is no channel, and grey saved as RGB has one."""
        samples = self.length("S")
        if samples not in (3, 4):
            return 1 if samples == 2 else max(samples, self.length("C"))
        blank = True
        # A pyramid's smallest level shows the tissue that glances at a slide could miss.
        for image in (*(Image(level, self.axes) for level in self.levels[-1:]), self):
            for red, green, blue, *_ in image.glances():
                if (red != green).any() or (red != blue).any():
                    return 3
                blank = blank and red.min() == red.max()
        return 3 if blank and max(self.shape) > _GLANCE * _GLANCES else 1

    def glances(self) -> Iterator[np.ndarray]:
        """(C, h, w) windows with all samples. They cover a small image, and spread over a large."""
        planes = (evenly(range(self.length(axis)), 3) for axis in "TZ")
        for t, z, y, x in product(
            *planes, *(bands(size, _GLANCE, _GLANCES) for size in self.shape)
        ):
            spans = {"T": (t, t + 1), "Z": (z, z + 1), "Y": (y, y + _GLANCE), "X": (x, x + _GLANCE)}
            yield self._read({axis: slice(*span) for axis, span in spans.items()})

    @property
    def channel_labels(self) -> tuple[str, ...]:
        """Each channel's name, or `channel1` and so on where names are missing or repeat."""
        if len(set(self.channel_names)) == len(self.channel_names) == self.channel_count:
            return self.channel_names
        return tuple(f"channel{index + 1}" for index in range(self.channel_count))

    @property
    def seen(self) -> tuple[int, ...]:
        """The channels that `planes` reads, from 0: the chosen ones, or else all."""
        return self.chosen or tuple(range(self.channel_count))

    def choose(self, channels: Sequence[int | str]) -> "Image":
        """The image, of which models see only these channels: by name, or by number from 1.

        All channels are still measured.
        """
        known = {str(index + 1): index for index in range(self.channel_count)}
        if self.length("S") in (3, 4):  # a blank field among colour pictures is grey
            given = self.channel_names if len(self.channel_names) == 3 else ()
            for names in ("123", ("red", "green", "blue"), given):
                known |= {n.casefold(): i % self.channel_count for i, n in enumerate(names)}
        known |= {name.casefold(): index for index, name in enumerate(self.channel_labels)}
        for channel in channels:
            if str(channel).casefold() not in known:
                raise InputError(
                    f"{self.name} has no channel {channel}. Choose among "
                    f"{', '.join(self.channel_labels)}, by name or by number from 1."
                )
        return replace(
            self, chosen=tuple(dict.fromkeys(known[str(c).casefold()] for c in channels))
        )

    def overridden(self, given: ImageSettings) -> "Image":
        """With the user's channels and sizes in place of those that came with the image."""
        size = (given.pixel_size[0], given.pixel_size[-1]) if given.pixel_size else self.pixel_size
        names, z_step = given.channel_names or self.channel_names, given.z_step or self.z_step
        interval = given.frame_interval or self.frame_interval
        image = replace(
            self, channel_names=names, pixel_size=size, z_step=z_step, frame_interval=interval
        )
        image = replace(image, pixel_size_from_file=False) if given.pixel_size else image
        counts = (0, min(self.length("S"), 3) * self.length("C"))  # of a blank RGB field too
        if len(given.channel_names) not in counts and image.channel_labels != given.channel_names:
            raise InputError(
                f"{self.name} has {image.channel_count} channel(s), but "
                f"the names {', '.join(given.channel_names)} were given. Give one for each."
            )
        image = image.project(given.projection)
        return image.choose(given.channels) if given.channels else image

    def project(self, method: str = "max") -> "Image":
        """The `max`, `mean` or `min` over a stack's planes. With `none`, or no stack, itself."""
        if method not in ("none", "max", "mean", "min"):
            raise InputError(f"{method!r} is no projection. Use max, mean, min or none.")
        if method == "none" or "Z" not in self.axes:
            return self
        axis = self.axes.index("Z")
        data, *levels = (Projection(stack, axis, method) for stack in (self.data, *self.levels))
        projected = np.asarray(data) if isinstance(self.data, np.ndarray) else data
        return replace(self, data=projected, levels=tuple(levels), z_step=None)

    def frame(self, t: int) -> "Image":
        """One time point, still unread."""
        return self._part({"T": slice(t, t + 1)})

    def plane(self, z: int) -> "Image":
        """One plane of a stack, still unread."""
        return self._part({"Z": slice(z, z + 1)})

    def window(self, rows: slice, columns: slice) -> "Image":
        """A rectangle of every plane, still unread."""
        return self._part({"Y": rows, "X": columns})

    def _part(self, spans: dict[str, slice]) -> "Image":
        # The whole image decides whether it is grey, or a blank window would.
        window = self._key(spans | {"S": slice(self.channel_count)})
        data = (
            self.data[window]
            if isinstance(self.data, np.ndarray)
            else ArrayWindow(self.data, window)
        )
        return replace(self, data=data, axes=self.axes.replace("S", "C"), levels=())

    def _key(self, spans: dict[str, slice]) -> tuple[slice, ...]:
        return tuple(spans.get(axis, slice(None)) for axis in self.axes)

    def _read(self, spans: dict[str, slice]) -> np.ndarray:
        array = np.asarray(self.data[self._key(spans)])
        array = np.moveaxis(array, [self.axes.index("Y"), self.axes.index("X")], [-2, -1])
        return array.reshape(-1, *array.shape[-2:])

    def planes(self, every: bool = False) -> np.ndarray:
        """Read the (C, H, W) raw values of a single plane: the chosen channels, or `every` one."""
        if len(self.grid) > 2:
            raise InputError(
                f"{self.name} is a stack with the axes {self.grid_axes}, but one plane is expected "
                "here. Save a plane or a projection, or name its channel axis C."
            )
        check_size(self.name, *self.shape)
        if self.chosen and not every:
            spans = [slice(index, index + 1) for index in self.chosen]
            planes = np.concatenate([self._read({"C": span, "S": span}) for span in spans])
        else:
            planes = self._read({"S": slice(self.channel_count)})
        if planes.dtype.kind == "f" and not np.isfinite(planes).all():
            raise InputError(
                f"{self.name} has NaN or infinite pixels. Replace them with the background value."
            )
        if planes.dtype in (np.bool_, np.float16) or not planes.dtype.isnative:
            return planes.astype(np.promote_types(planes.dtype, np.float32))
        return planes


def as_image(image: Image | np.ndarray) -> Image:
    """Accept a plain grey or RGB array wherever an image is expected."""
    return image if isinstance(image, Image) else Image(image)


def check_size(name: str, *shape: int) -> None:
    """Refuse what is empty, or too large to hold in memory, before it is read."""
    if not 0 < np.prod(shape, dtype=float) <= MOST_PIXELS:
        raise InputError(
            f"{name} is {' x '.join(map(str, shape[::-1]))} pixels, but between 1 and "
            f"{MOST_PIXELS:,} can be held at once. Crop it, or count it as a tiled TIFF in a batch."
        )
