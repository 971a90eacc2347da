"""The pixels of a TIFF series, read window by window with tifffile's decoders.

tifffile's own Zarr store keeps the file open, reads a missing tile as zeros, and decodes a strip
across the whole image for every window.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from math import prod
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from napari_flim_mbnet.core.lazy import as_slice
from napari_flim_mbnet.io.readers.file_arrays import CACHE_BYTES, FileArray
from napari_flim_mbnet.io.readers.tiff_segments import SegmentDecoder

_SLIDES = ("svs", "ndpi", "philips", "scn")  # scanners leave out tiles of bare glass


class _Page(NamedTuple):
    path: Path
    offsets: np.ndarray
    counts: np.ndarray
    jpegtables: bytes | None = None


class TiffPixels(FileArray):
    """Making one checks that the file holds every tile or strip that it announces."""

    def __init__(self, path: Path, series: Any) -> None:
        super().__init__(path, series.shape, series.dtype)
        key = series.keyframe
        self._page_shape = key.shaped  # separate samples, depth, height, width, adjacent samples
        self._decode = SegmentDecoder(key)
        self._stored = self.dtype.newbyteorder(series.parent.byteorder)
        self._is_slide = series.kind in _SLIDES and self.dtype == np.uint8
        plain = key.compression == key.predictor == key.fillorder == 1 and not key.is_subsampled
        self._raw = plain and not key.is_tiled and key.bitspersample == 8 * self.dtype.itemsize
        _, depth, height, width, samples = self._page_shape
        self._segment = (1, min(key.rowsperstrip, height), width)
        if key.is_tiled:
            self._segment = key.tiledepth, key.tilelength, key.tilewidth
        if self._raw and series.dataoffset is not None:
            self._segment = 1, height, width
        self._segment_bytes = prod(self._segment) * samples * self.dtype.itemsize
        counts = (-(-a // b) for a, b in zip((depth, height, width), self._segment, strict=True))
        self._grid = (self._page_shape[0], *counts)
        self._pages = list(self._locate(series))
        if not self._raw:
            self.check_piece(self._segment_bytes)
        # The series' shape is that of its pages, after axes that number them, and with or
        # without axes of length one.
        self._long = [axis for axis, size in enumerate(self.shape) if size != 1]
        within = [size for size in self._page_shape if size != 1]
        self._leading = len(self._long) - len(within)
        if [self.shape[axis] for axis in self._long[self._leading :]] != within:
            raise ValueError(f"its pages do not make up its shape of {self.shape}")

    @property
    def is_one_large_piece(self) -> bool:
        """Whether every window would have to unpack all of it again."""
        large = not self._raw and self._segment_bytes > CACHE_BYTES
        return large and len(self._pages) * prod(self._grid) == 1

    def _locate(self, series: Any) -> Iterator[_Page | None]:
        needed, count = prod(self._grid), prod(self.shape) // prod(self._page_shape)
        if self._raw and series.dataoffset is not None:  # ImageJ lists one page of a large stack
            size, file = self._segment_bytes, series.keyframe.parent.filehandle
            if series.dataoffset + count * needed * size > file.size:
                raise ValueError("it ends before its pixels do")
            offsets = series.dataoffset + size * np.arange(count * needed).reshape(count, needed)
            yield from (_Page(Path(file.path), offset, np.full(needed, size)) for offset in offsets)
            return
        # An OME time-lapse may have been stopped early, which its reader looks into.
        if len(series) != count or (series.kind != "ome" and any(p is None for p in series)):
            raise ValueError("some of its planes are missing")
        for page in series:
            if page is None:
                yield None
                continue
            file = page.parent.filehandle
            offsets = np.array(page.dataoffsets, np.int64)
            counts = np.array(page.databytecounts, np.int64)
            absent = (offsets <= 0) | (counts <= 0)
            if len(offsets) < needed or absent.all() or (absent.any() and not self._is_slide):
                raise ValueError("some of its pixels were never written")
            if (offsets + counts > file.size).any():
                raise ValueError("it ends before its pixels do")
            yield _Page(Path(file.path), offsets, counts, page.jpegtables)

    def fill(self, out: np.ndarray, window: tuple[range, ...]) -> None:
        long = [window[axis] for axis in self._long]
        leading, rest = long[: self._leading], iter(long[self._leading :])
        within = [next(rest) if size != 1 else range(1) for size in self._page_shape]
        sizes = [self.shape[axis] for axis in self._long[: self._leading]]
        pages = out.reshape(-1, *map(len, within))
        for target, place in zip(pages, product(*leading), strict=True):
            page = self._pages[np.ravel_multi_index(place, sizes) if place else 0]
            if page is None:
                raise ValueError("some of its planes are missing")
            with page.path.open("rb", buffering=0) as file:
                planes = target.reshape(-1, *target.shape[2:])
                for plane, (sample, z) in zip(planes, product(*within[:2]), strict=True):
                    if self._raw:
                        self._copy_rows(plane, file, page, sample, z, *within[2:])
                    else:
                        self._copy_segments(plane, file, page, sample, z, within[2:], out)

    def _first_segment(self, sample: int, z: int) -> int:
        return (sample * self._grid[1] + z // self._segment[0]) * prod(self._grid[2:])

    def _copy_rows(
        self, out: np.ndarray, file: IO[bytes], page: _Page, sample: int, z: int, *window: range
    ) -> None:
        """Uncompressed pixels need no cache, since any part of a row can be read alone."""
        rows, columns, samples = window
        width, depth = self._page_shape[3:]
        pixel, span = depth * self.dtype.itemsize, columns[-1] + 1 - columns[0]
        strips, inside = np.divmod(rows, self._segment[1])
        strips += self._first_segment(sample, z)
        starts = (inside * width + columns[0]) * pixel
        if (starts + span * pixel > page.counts[strips]).any():
            raise ValueError("a strip is shorter than its rows")
        starts += page.offsets[strips]
        together = (np.diff(starts) == span * pixel).all() and columns.step == 1
        block = np.empty((len(rows) if together else 1, span, depth), self._stored)
        for row in range(0, len(rows), len(block)):
            file.seek(starts[row])
            if file.readinto(block.view(np.uint8).data) != block.nbytes:  # type: ignore[attr-defined]
                raise ValueError("it ends before its pixels do")
            out[row : row + len(block)] = block[:, :: columns.step, as_slice(samples)]

    def _copy_segments(
        self,
        out: np.ndarray,
        file: IO[bytes],
        page: _Page,
        sample: int,
        z: int,
        window: list[range],
        whole: np.ndarray,
    ) -> None:
        rows, columns, samples = window
        depth, height, width = self._segment
        down, across = _pieces(rows, height), _pieces(columns, width)
        # Of wide strips, as much is kept to the window's right as leaves room for all of them.
        needed = len(down) * self._segment_bytes * whole.size // out.size
        spare = width * CACHE_BYTES // (2 * needed) if len(down) > 2 else width
        version = page.path, page.path.stat().st_mtime_ns  # a series may span several files
        for (row, into_rows, segment_rows), (column, into_columns, segment_columns) in product(
            down, across
        ):
            index = self._first_segment(sample, z) + row * self._grid[3] + column
            decode = partial(self._read_segment, file, page, index, z % depth)
            if whole.size == self.size:  # nothing is left to read later
                block = decode()[:, segment_columns]
            else:
                kept = slice(
                    segment_columns.start, max(segment_columns.stop, segment_columns.start + spare)
                )
                if spare >= width or len(across) > 1:
                    kept = slice(0, width)
                block = self.cached(
                    (*version, page.offsets[index], z), decode, segment_columns, kept
                )
            out[into_rows, into_columns] = block[segment_rows, :, as_slice(samples)]

    def _read_segment(self, file: IO[bytes], page: _Page, index: int, z: int) -> np.ndarray:
        if min(page.offsets[index], page.counts[index]) <= 0:
            return np.full((*self._segment[1:], self._page_shape[4]), 255, self.dtype)
        file.seek(page.offsets[index])
        segment = self._decode(file.read(page.counts[index]), index, page.jpegtables)
        return segment[z] if len(segment) == 1 else segment[z].copy()


def _pieces(wanted: range, side: int) -> list[tuple[int, slice, slice]]:
    """For each segment along an axis: its number, where its part goes, and which part that is."""
    pieces, done = [], 0
    while done < len(wanted):
        number, start = divmod(wanted[done], side)
        in_segment = range(start, side, wanted.step)[: len(wanted) - done]
        part = slice(in_segment[0], in_segment[-1] + 1, wanted.step)
        pieces.append((number, slice(done, done + len(in_segment)), part))
        done += len(in_segment)
    return pieces
