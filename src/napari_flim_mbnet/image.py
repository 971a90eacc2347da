"""The one type that files, layers and arrays all become."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_flim_mbnet.errors import InputError

MOST_PIXELS = 80_000_000
"""The largest image plane. It is worked in memory, whole."""


@dataclass(frozen=True)
class Image:
    """A possibly lazy array with named axes, channel names and a pixel size."""

    data: Any
    """Any array that can be sliced and turned into a NumPy array. It is read only when needed."""
    axes: str = ""
    """A letter per axis: Y, X and C (channel) or S (colour sample). Left empty, the shape must be
    that of a grey, RGB or RGBA picture, axes of length one aside."""
    name: str = "image"
    channel_names: tuple[str, ...] = ()
    pixel_size: tuple[float, float] | None = None
    """The height and width of a pixel in micrometres."""

    def __post_init__(self) -> None:
        shape = tuple(self.data.shape)
        axes = self.axes.upper() or self._plain_axes(shape)
        if len(axes) != len(shape) or axes.count("Y") != 1 or axes.count("X") != 1:
            raise InputError(
                f"{self.name}: the axes {axes} do not fit the shape {shape}. "
                "Give one letter per axis, with one Y and one X."
            )
        extra = [a for a, size in zip(axes, shape, strict=True) if size > 1 and a not in "YX"]
        if extra not in ([], ["C"], ["S"]):
            raise InputError(
                f"{self.name} is a stack with the axes {axes} and the shape {shape}, but one plane "
                "is expected. Save a plane or a projection, or name its channel axis C."
            )
        object.__setattr__(self, "axes", axes)
        check_size(self.name, *self.shape)
        if np.dtype(self.data.dtype).kind not in "buif":
            raise InputError(f"{self.name} holds {self.data.dtype}. Convert it to real numbers.")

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
                "says whether it has channels or planes. Name its axes, such as CYX, or save it "
                "as an OME-TIFF."
            )
        axes[long[0]], axes[long[1]] = "Y", "X"
        return "".join(axes)

    @property
    def shape(self) -> tuple[int, int]:
        """(H, W)."""
        return self.data.shape[self.axes.index("Y")], self.data.shape[self.axes.index("X")]

    def planes(self) -> np.ndarray:
        """Read the (C, H, W) raw values. Alpha is dropped, and grey saved as RGB is grey."""
        array = np.asarray(self.data)
        array = np.moveaxis(array, [self.axes.index("Y"), self.axes.index("X")], [-2, -1])
        planes = array.reshape(-1, *self.shape)
        if "S" in self.axes:
            planes = planes[: 1 if len(planes) == 2 else 3]
            if all(np.array_equal(planes[0], plane) for plane in planes[1:]):
                planes = planes[:1]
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


def check_size(name: str, height: int, width: int) -> None:
    """Refuse an image plane that is empty or too large, before it is read."""
    if not 0 < height * width <= MOST_PIXELS:
        raise InputError(
            f"{name} is {width} x {height} pixels, but an image must have between 1 and "
            f"{MOST_PIXELS:,}. Crop it or reduce its resolution."
        )
