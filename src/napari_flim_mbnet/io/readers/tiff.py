"""TIFF in its many kinds: plain, OME, ImageJ and slides."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from napari_flim_mbnet.io.readers import tiff_metadata
from napari_flim_mbnet.io.readers.contents import Contents, Scene, is_scene
from napari_flim_mbnet.io.readers.tiff_pixels import TiffPixels

_MOST_PLANES = 10**7
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


@contextmanager
def _opened(path: Path) -> Iterator[tifffile.TiffFile]:
    # Micro-Manager's own metadata would make one array of all stage positions.
    with tifffile.TiffFile(path, is_mmstack=False) as file:
        # A stack that was written page by page is one stack, and no set of scenes.
        series = file.series if file.is_shaped and file.pages.is_multipage else []
        if len(series) < 2 or len({(s.shape, s.name) for s in series}) > 1 or len(series[0]) > 1:
            yield file
            return
    with tifffile.TiffFile(path, is_shaped=False) as file:
        yield file


def _ome_images(file: tifffile.TiffFile) -> list[ElementTree.Element]:
    return (
        ElementTree.fromstring(file.ome_metadata).findall("{*}Image") if file.ome_metadata else []
    )


def _pictures(file: tifffile.TiffFile) -> list[Any]:
    first, *others = file.series
    if first.kind not in ("shaped", "scn"):  # only its size tells a thumbnail without a name
        others = [s for s in others if s.keyframe.imagewidth > first.keyframe.imagewidth / 2]
    named = [s for s in (first, *others) if not s.keyframe.is_reduced and is_scene(s.name)]
    return named or [first]


def scenes(path: Path) -> list[Scene]:
    with _opened(path) as file:
        found = []
        for image in _ome_images(file):
            first = image.find("{*}Pixels/{*}TiffData/{*}UUID")
            home = None
            if first is not None and f'UUID="{first.text}"' not in (file.ome_metadata or ""):
                home = path.parent / first.get("FileName", "")
            if is_scene(name := image.get("Name", "")):
                found.append(Scene(name, home))
        if found or not file.pages.is_multipage:
            return found or [Scene()]
        return [Scene(series.name) for series in _pictures(file)]


def _ome_series(file: tifffile.TiffFile, scene: int) -> tuple[Any, ElementTree.Element]:
    """tifffile leaves out the images whose files are absent, and then only a name can tell."""
    images = _ome_images(file)
    stated = [pixels for own in images for pixels in own.findall("{*}Pixels")]
    planes = sum(prod(int(pixels.get(f"Size{axis}", 1)) for axis in "TZC") for pixels in stated)
    if planes > _MOST_PLANES:  # tifffile would make a list of them
        raise ValueError(f"it announces {planes:,} planes, and at most {_MOST_PLANES:,} are read")
    image = [own for own in images if is_scene(own.get("Name", ""))][scene]
    series = [own for own in file.series if own.kind == "ome"]
    if len(series) == len(images):
        return series[images.index(image)], image
    named = [own for own in series if own.name == image.get("Name")]
    if len(named) != 1:
        raise ValueError("its planes are missing, or lie in a file that is")
    return named[0], image


def read(path: Path, scene: int) -> Contents:
    with _opened(path) as file:
        if any(is_scene(image.get("Name", "")) for image in _ome_images(file)):
            series, image = _ome_series(file, scene)
            names, size, step = tiff_metadata.describe_ome(image)
        else:
            series = _pictures(file)[scene]
            _check_whole(file, series)
            names, size, step = tiff_metadata.describe(file, series)
        data, *levels = (TiffPixels(path, level) for level in series.levels)
        axes = series.axes.replace("S", "S" if _has_colours(file, series) else "C")
        if file.is_imagej and axes.count("C") > 1:
            axes = series.axes
        levels = [level for level in levels if level.ndim == data.ndim]
        pixels = np.asarray(data) if data.is_one_large_piece else data
        return Contents(pixels, axes, names, size, step, tuple(levels), _palette(series))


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
