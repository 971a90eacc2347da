"""TIFF in its many kinds: plain, OME, ImageJ and slides."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from napari_flim_mbnet.io.readers import tiff_metadata
from napari_flim_mbnet.io.readers.contents import Contents
from napari_flim_mbnet.io.readers.tiff_pixels import TiffPixels

_NO_SCENE = re.compile(r"(thumbnail|label|macro|overview|map|probability)( image)?", re.IGNORECASE)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


@contextmanager
def _opened(path: Path) -> Iterator[tifffile.TiffFile]:
    with tifffile.TiffFile(path) as file:
        # A stack that was written page by page is one stack, and no set of scenes.
        series = file.series if file.is_shaped and file.pages.is_multipage else []
        if len(series) < 2 or len({(s.shape, s.name) for s in series}) > 1 or len(series[0]) > 1:
            yield file
            return
    with tifffile.TiffFile(path, is_shaped=False) as file:
        yield file


def _scenes(file: tifffile.TiffFile) -> list[Any]:
    first, *others = file.series
    if first.kind in ("ome", "shaped", "mmstack", "scn"):
        scenes = [first, *others]
    else:  # nothing names the further pages, so only their size tells a thumbnail
        least = first.keyframe.imagewidth / 2
        scenes = [first, *(s for s in others if s.keyframe.imagewidth > least)]
    pictures = [s for s in scenes if not s.keyframe.is_reduced and not _NO_SCENE.fullmatch(s.name)]
    return pictures or [first]


def scene_names(path: Path) -> list[str]:
    with _opened(path) as file:
        if not file.pages.is_multipage:
            return [""]
        return [scene.name for scene in _scenes(file)]


def read(path: Path, scene: int) -> Contents:
    with _opened(path) as file:
        series = _scenes(file)[scene]
        _check_whole(file, series)
        names, size, step = tiff_metadata.describe(file, series)
        data, *levels = (TiffPixels(path, level) for level in series.levels)
        axes = series.axes.replace("S", "S" if _has_colours(file, series) else "C")
        if file.is_imagej and axes.count("C") > 1:
            axes = series.axes
        levels = [level for level in levels if level.ndim == data.ndim]
        return Contents(data, axes, names, size, step, tuple(levels), _palette(series))


def _check_whole(file: tifffile.TiffFile, series: Any) -> None:
    """tifffile makes do with the pages that it finds, which would pass for a shorter stack."""
    announced = (file.imagej_metadata or {}).get("images", 1)
    if series.kind in ("generic", "uniform"):
        file.filehandle.seek(file.pages.next_page_offset or 0)
        (more,) = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))
        if more or len(file.pages) < announced:
            raise ValueError("it ends before its last page")


def _has_colours(file: tifffile.TiffFile, series: Any) -> bool:
    """Whether a pixel's samples are grey or RGB with or without alpha, and no channels."""
    page = series.keyframe
    if (file.imagej_metadata or {}).get("channels") == page.samplesperpixel:
        return page.bitspersample == 8 and page.photometric == PHOTOMETRIC.RGB
    if page.photometric == PHOTOMETRIC.SEPARATED or page.samplesperpixel > 4:
        return False
    if page.samplesperpixel == 3:
        return True
    # tifffile calls any (4, Y, X) array RGBA.
    guessed = series.kind == "shaped" and page.planarconfig == 2
    return not guessed and all(sample in _ALPHA for sample in page.extrasamples)


def _palette(series: Any) -> np.ndarray | None:
    """Microscopy software stores intensities, and a table only for showing them."""
    page = series.keyframe
    if series.kind in ("ome", "imagej") or series.dtype.kind != "u" or page.bitspersample > 16:
        return None
    if page.photometric == PHOTOMETRIC.MINISWHITE and page.samplesperpixel == 1:
        return np.arange(2**page.bitspersample, dtype=series.dtype)[::-1]
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    colours = page.colormap.T
    if (np.diff(colours.astype(int), axis=0) >= 0).all():
        return None
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
