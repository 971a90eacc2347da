"""Arrays whose pixels stay in their file until a window of them is wanted."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager
from itertools import product
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.lazy import ArrayWindow, LazyArray, as_slice
from napari_flim_mbnet.io.reading import reading

CACHE_BYTES = 192 * 2**20
"""Of decoded tiles and strips, for all files of a process together."""
_LARGEST_PIECE = 2**30
_cache: LRUCache = LRUCache(CACHE_BYTES, lambda entry: entry[1].nbytes)
_cache_lock = Lock()


class FileArray(LazyArray):
    """Whatever goes wrong in reading names the file."""

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: Any) -> None:
        self.shape, self.dtype = tuple(map(int, shape)), np.dtype(dtype)
        self.path = path.absolute()  # the working folder may change
        self._version = self._stamp()

    @abstractmethod
    def fill(self, out: np.ndarray, window: tuple[range, ...]) -> None:
        """Write a window's values, of which there are some, into `out`."""

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        out = np.empty(tuple(map(len, window)), self.dtype)
        if out.size:
            with reading(self.path, "an image", folder=True):
                if self._stamp() != self._version:
                    raise ValueError("it has changed since it was opened")
                self.fill(out, window)
        return out

    def _stamp(self) -> tuple[int, ...]:
        status = self.path.stat()
        return () if self.path.is_dir() else (status.st_size, status.st_mtime_ns, status.st_ino)

    def check_piece(self, size: int) -> None:
        """Refuse tiles, strips or chunks of so many bytes, if that is too much to unpack."""
        if size > _LARGEST_PIECE:
            raise InputError(
                f"{self.path} is stored in pieces of {size / 2**30:,.1f} GiB, but at most "
                f"{_LARGEST_PIECE // 2**30} GiB can be unpacked at once. Save it in smaller tiles."
            )

    def cached(
        self, key: Hashable, decode: Callable[[], np.ndarray], wanted: slice, kept: slice
    ) -> np.ndarray:
        """The `wanted` columns, axis 1, of what `decode` gives. The `kept` ones are cached."""
        key = (self.path, self._version, key)
        with _cache_lock:
            span, block = _cache.get(key, (slice(0, 0), None))
        if block is None or wanted.start < span.start or wanted.stop > span.stop:
            span, block = kept, decode()
            if span.stop - span.start < block.shape[1] or span.start:
                block = block[:, span].copy()
            if block.nbytes <= CACHE_BYTES:
                with _cache_lock:
                    _cache[key] = span, block
        return block[:, wanted.start - span.start : wanted.stop - span.start : wanted.step]


class PlaneArray(FileArray):
    """For libraries that give a plane at a time. Its `axes` are the long ones of TZCYXS."""

    def __init__(self, path: Path, sizes: Mapping[str, int], dtype: Any) -> None:
        self.axes = "".join(a for a in "TZCYXS" if a in "YX" or sizes.get(a, 1) != 1)
        super().__init__(path, tuple(sizes.get(axis, 1) for axis in self.axes), dtype)

    @abstractmethod
    def open(self) -> AbstractContextManager:
        """The file as the library opens it."""

    @abstractmethod
    def plane(self, file: Any, place: dict[str, int], rows: range, columns: range) -> np.ndarray:
        """The (h, w, samples) pixels at a `place` along T, Z and C."""

    def fill(self, out: np.ndarray, window: tuple[range, ...]) -> None:
        spans = dict.fromkeys("TZCYXS", range(1)) | dict(zip(self.axes, window, strict=True))
        *leading, rows, columns, samples = spans.values()
        planes = out.reshape(-1, len(rows), len(columns), len(samples))
        with self.open() as file:
            for target, numbers in zip(planes, product(*leading), strict=True):
                place = dict(zip("TZC", numbers, strict=True))
                target[:] = self.plane(file, place, rows, columns)[..., as_slice(samples)]


class Paletted(LazyArray):
    """Stored values, looked up in a palette. One of colours adds a last axis."""

    def __init__(self, indices: Any, palette: np.ndarray) -> None:
        self._indices, self._palette = indices, palette
        self.shape, self.dtype = (*indices.shape, *palette.shape[1:]), palette.dtype

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        key, split = tuple(map(as_slice, window)), len(self._indices.shape)
        return self._palette[:, *key[split:]].take(self._indices[key[:split]], axis=0, mode="clip")


class BrightestColour(LazyArray):
    """A colour picture as one channel: the largest of each pixel's red, green and blue.

    A stain that is shown in a pure colour gets its intensities back. `axis` stays, with length 1.
    """

    def __init__(self, pixels: Any, axis: int) -> None:
        self._pixels, self._axis = pixels, axis
        self.shape = (*pixels.shape[:axis], 1, *pixels.shape[axis + 1 :])
        self.dtype = np.dtype(pixels.dtype)

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        key = list(map(as_slice, window))
        key[self._axis] = slice(3 if self._pixels.shape[self._axis] > 2 else 1)  # without alpha
        brightest = np.asarray(self._pixels[tuple(key)]).max(self._axis, keepdims=True)
        return brightest.take(window[self._axis], self._axis)


def first_frames(pixels: Any, axes: str, count: int) -> LazyArray:
    """The start of a time-lapse, still unread."""
    return ArrayWindow(pixels, tuple(slice(count if axis == "T" else None) for axis in axes))
