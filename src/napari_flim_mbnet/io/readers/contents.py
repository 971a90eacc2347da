"""What a reader finds in a file, before the user's settings are applied."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache

from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.lazy import LazyArray, as_slice

CACHE_BYTES = 192 * 2**20
"""Of decoded tiles, strips and planes, for all files of a process together."""
_COARSEST = 80  # micrometres: no microscope's pixel is larger, and one of 300 dpi is
_MICROMETRES = {
    **dict.fromkeys(("å", "angstrom"), 1e-4),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("um", "μm", "\\u00b5m", "micron", "microns", "micrometer"), 1),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("m", "meter"), 1e6),
}
_cache: LRUCache = LRUCache(CACHE_BYTES, lambda entry: entry[1].nbytes)
_cache_lock = Lock()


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


class FileArray(LazyArray):
    """Pixels that stay in their file. Whatever goes wrong in reading them names the file."""

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: Any) -> None:
        self.path, self.shape, self.dtype = path, tuple(map(int, shape)), np.dtype(dtype)
        self._file = path.absolute()  # the working folder may change
        self._version = self._stamp()

    @abstractmethod
    def fill(self, out: np.ndarray, window: tuple[range, ...]) -> None:
        """Write a window's values, of which there are some, into `out`."""

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        out = np.empty(tuple(map(len, window)), self.dtype)
        if out.size:
            with reading(self._file, "an image", folder=self._file.suffix.lower() == ".zarr"):
                if self._stamp() != self._version:
                    raise ValueError("it has changed since it was opened")
                self.fill(out, window)
        return out

    def _stamp(self) -> tuple[int, ...]:
        status = self._file.stat()
        return () if self._file.is_dir() else (status.st_size, status.st_mtime_ns)

    def cached(
        self, key: Hashable, decode: Callable[[], np.ndarray], wanted: slice, kept: slice
    ) -> np.ndarray:
        """The `wanted` columns, axis 1, of what `decode` gives. The `kept` ones are cached."""
        key = (self._file, self._version, key)
        with _cache_lock:
            span, block = _cache.get(key, (slice(0, 0), None))
        if block is None or wanted.start < span.start or wanted.stop > span.stop:
            span, block = kept, decode()[:, kept].copy()
            if block.nbytes <= CACHE_BYTES:
                with _cache_lock:
                    _cache[key] = span, block
        return block[:, wanted.start - span.start : wanted.stop - span.start : wanted.step]


class Painted(LazyArray):
    """Stored values, looked up in a palette. One of colours adds a last axis."""

    def __init__(self, indices: Any, palette: np.ndarray) -> None:
        self._indices, self._palette = indices, palette
        self.shape, self.dtype = (*indices.shape, *palette.shape[1:]), palette.dtype

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        key, split = tuple(map(as_slice, window)), len(self._indices.shape)
        return self._palette[:, *key[split:]].take(self._indices[key[:split]], axis=0, mode="clip")
