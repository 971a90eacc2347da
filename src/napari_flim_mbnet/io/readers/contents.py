"""What a reader finds in a file, before the user's settings are applied."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_NO_SCENE = re.compile(r"(thumbnail|label|macro|overview|map|probability)( image)?", re.IGNORECASE)
_COARSEST = 80  # micrometres: no microscope's pixel is larger, and one of 300 dpi is
_MICROMETRES = {
    **dict.fromkeys(("å", "angstrom"), 1e-4),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("um", "μm", "\\u00b5m", "micron", "microns", "micrometer"), 1),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("m", "meter"), 1e6),
}


class Scene(NamedTuple):
    name: str = ""
    home: Path | None = None
    """Of a scene that is spread over files which each describe it, the one with its first plane."""


@dataclass(frozen=True)
class Contents:
    """The fields are those of `Image`. An unexplained axis has a letter of its own."""

    data: Any
    axes: str
    channel_names: tuple[str, ...] = ()
    pixel_size: tuple[float, float] | None = None
    z_step: float | None = None
    levels: tuple[Any, ...] = ()
    palette: np.ndarray | None = None
    """The grey or colour of each stored value, where those are no intensities."""
    lossy: bool = False


def micrometres(length: Any, unit: str | None) -> float | None:
    """A stated length, or None if it is missing, or its unit is no microscopist's."""
    value = abs(float(length or 0)) * _MICROMETRES.get((unit or "").strip().casefold(), 0)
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
