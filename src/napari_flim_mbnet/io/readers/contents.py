"""What a reader finds in a file, before the user's settings are applied."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

CONVERT = (
    "Convert it to OME-TIFF: open it in Fiji or QuPath and export it, or use Bio-Formats' "
    "bfconvert."
)
"""The advice for a file that cannot be read rightly."""
LABEL_SOFTWARE = "napari-flim-mbnet labels"
"""The Software tag of our own label files, by which they are known under any name."""

_NO_SCENE = re.compile(
    r"(thumbnail|label|macro|overview|map|probability|preview|slidepreview)([ _]mask)?([ _]image)?",
    re.IGNORECASE,
)
_COARSEST = 80  # micrometres: no microscope's pixel is larger, and one of 300 dpi is
_MICROMETRES = {
    **dict.fromkeys(("å", "\\u00c5", "angstrom"), 1e-4),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-3),
    **dict.fromkeys(("um", "μm", "\\u00b5m", "\\u03bcm", "micron", "micrometer", "micrometre"), 1),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1e3),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 1e4),
    **dict.fromkeys(("m", "meter", "metre"), 1e6),
}
_SECONDS = {
    **dict.fromkeys(("us", "μs", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86400),
}


class Scene(NamedTuple):
    name: str = ""
    files: tuple[Path, ...] = ()
    """Where it lies, if that is not just the one file: several files, or a part of a Zarr."""
    well: str = ""
    is_labels: bool = False
    """Whether the file says that it is a label image."""


@dataclass(frozen=True)
class Metadata:
    """What a file states about its pixels. Lengths are in micrometres, and times in seconds."""

    channel_names: tuple[str, ...] = ()
    pixel_size: tuple[float, float] | None = None
    z_step: float | None = None
    frame_interval: float | None = None
    channel_aliases: tuple[str, ...] = ()
    """Second names to choose the channels by: their display colours, or parts of file names."""
    z_position: float | None = None
    """Of a file that holds one plane of a stack."""
    time: float | None = None
    """Of a file that holds one frame of a time-lapse, from any fixed moment."""
    orientation: int = 1
    """The EXIF tag that tells a viewer how to turn the picture."""


@dataclass(frozen=True)
class Contents:
    """The fields are those of `Image`. An unexplained axis has a letter of its own."""

    data: Any
    axes: str
    metadata: Metadata = Metadata()
    levels: tuple[Any, ...] = ()
    palette: np.ndarray | None = None
    """The grey or colour of each stored value, where those are no intensities."""
    lossy: bool = False
    warnings: tuple[str, ...] = ()


def micrometres(length: Any, unit: str | None) -> float | None:
    """A stated length, or None if it is missing, or its unit is no microscopist's."""
    return _converted(length, unit, _MICROMETRES)


def seconds(duration: Any, unit: str | None) -> float | None:
    """A stated duration, or None if it is missing, or its unit is unknown."""
    return _converted(duration, unit, _SECONDS)


def _converted(amount: Any, unit: str | None, factors: dict[str, float]) -> float | None:
    unit = (unit or "").strip().casefold()
    factor = factors.get(unit) or factors.get(unit.removesuffix("s"), 0)
    value = abs(float(amount or 0)) * factor
    return float(f"{value:.10g}") if 0 < value < np.inf else None


def pixel_size(height: float | None, width: float | None) -> tuple[float, float] | None:
    """Both sides in micrometres, unless one is missing or they are a size for printing."""
    return (height, width) if height and width and max(height, width) < _COARSEST else None


def channel_names(names: Any) -> tuple[str, ...]:
    """The names, if every channel has one."""
    names = [str(name or "").strip() for name in names]
    return tuple(names) if all(names) else ()


def is_scene(name: str) -> bool:
    """A slide's pictures of itself and of its label are none."""
    return not _NO_SCENE.fullmatch(name)


def well_name(row: int | str, column: int | str) -> str:
    """Such as B04. A row is given by its letters, or by its number from 1."""
    if isinstance(row, int) or row.isdigit():
        first, second = divmod(int(row) - 1, 26)
        row = "A" * first + chr(ord("A") + second)
    return f"{row.upper()}{int(column):02}"


def whole_frames(complete: list[bool]) -> int:
    """How many frames of a time-lapse can be read, given which of them have all their planes.

    It may have been stopped early. A gap before a later whole frame is lost data, and gives 0.
    """
    count = sum(complete)
    return count if all(complete[:count]) else 0


def stopped_early(name: Path | str, whole: int, planned: int) -> tuple[str, ...]:
    """The warning for a time-lapse that lacks its last frames."""
    if whole == planned:
        return ()
    return (
        f"{name} has {whole} whole frame(s) of the {planned} that were planned. "
        f"Those from t = {whole} on are left out.",
    )
