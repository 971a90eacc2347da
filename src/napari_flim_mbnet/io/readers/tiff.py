"""TIFF in its many kinds: plain, OME, ImageJ, MetaMorph and slides."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.readers import tiff_metadata
from napari_flim_mbnet.io.readers.contents import (
    CONVERT,
    LABEL_SOFTWARE,
    Contents,
    Metadata,
    Scene,
    is_scene,
    stopped_early,
    whole_frames,
)
from napari_flim_mbnet.io.readers.file_arrays import Paletted, first_frames
from napari_flim_mbnet.io.readers.ome_xml import OmeXml
from napari_flim_mbnet.io.readers.tiff_pixels import TiffPixels
from napari_flim_mbnet.io.readers.tiff_segments import BYTE_CODECS

_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_OTHER_COLOUR_SPACES = (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)


@contextmanager
def _opened(path: Path, omexml: str | None = None) -> Iterator[tifffile.TiffFile]:
    # Micro-Manager's own metadata would make one array of all stage positions.
    with tifffile.TiffFile(path, is_mmstack=False, omexml=omexml) as file:
        # A stack that was written page by page is one stack, and no set of scenes.
        series = file.series if file.is_shaped and file.pages.is_multipage else []
        if len(series) < 2 or len({(s.shape, s.name) for s in series}) > 1 or len(series[0]) > 1:
            yield file
            return
    with tifffile.TiffFile(path, is_shaped=False) as file:
        yield file


def _pictures(file: tifffile.TiffFile) -> list[Any]:
    """The series that show the specimen."""
    named = [
        series for series in file.series if not series.keyframe.is_reduced and is_scene(series.name)
    ]
    kind = file.series[0].kind
    if kind == "scn":
        macros = _leica_macros(file)
        named = [series for series in named if series.name not in macros]
    elif kind != "shaped" and named:  # only its size tells a thumbnail without a name
        widest = max(series.keyframe.imagewidth for series in named)
        named = [series for series in named if series.keyframe.imagewidth > widest / 2]
    return named or file.series[:1]


def _leica_macros(file: tifffile.TiffFile) -> list[str | None]:
    """The names of the pictures whose view covers the whole slide."""
    root = ElementTree.fromstring(file.pages.first.description)
    return [
        image.get("name")
        for slide in root.iterfind("{*}collection")
        for image in slide.iterfind("{*}image")
        for view in image.iterfind("{*}view")
        if all(view.get(side) == slide.get(side) for side in ("sizeX", "sizeY"))
    ]


def scenes(path: Path) -> list[Scene]:
    with _opened(path) as file:
        if file.pages.first.software == LABEL_SOFTWARE:
            return [Scene(is_labels=True)]
        if ome := OmeXml(path, file):
            return ome.scenes()
        if not file.pages.is_multipage:
            return [Scene()]
        return [Scene(series.name) for series in _pictures(file)]


def read(path: Path, scene: int) -> Contents:
    with _opened(path) as file:
        if ome := OmeXml(path, file):
            return _read_ome(path, ome, scene)
        series = _pictures(file)[scene]
        _check_whole(file, series)
        return _contents(path, file, series, tiff_metadata.describe(file, series))


def _read_ome(path: Path, ome: OmeXml, scene: int) -> Contents:
    with _opened(path, ome.for_tifffile(scene)) as file:
        series = next((candidate for candidate in file.series if candidate.kind == "ome"), None)
        complete = _complete_frames(series) if series else []
        whole = whole_frames(complete)
        if not whole:
            absent = [other_file.name for other_file in ome.missing_files(scene)]
            raise ValueError(
                f"its planes lie in {absent[0]}, which is missing or was renamed"
                if absent
                else "some of its planes are missing"
            )
        found = _contents(path, file, series, ome.metadata(scene))
    if whole == len(complete):
        return found
    data, *levels = (
        first_frames(level, found.axes, whole) for level in (found.data, *found.levels)
    )
    warnings = stopped_early(path, whole, len(complete))
    return replace(found, data=data, levels=tuple(levels), warnings=warnings)


def _complete_frames(series: Any) -> list[bool]:
    """For each time point, whether all its pages are there."""
    present = np.array([page is not None for page in series])
    if "T" not in series.axes or present.all():
        return [bool(present.all())]
    axis = series.axes.index("T")
    by_frame = present.reshape(*series.shape[: axis + 1], -1).swapaxes(0, axis)
    return [bool(frame.all()) for frame in by_frame]


def _contents(path: Path, file: tifffile.TiffFile, series: Any, metadata: Metadata) -> Contents:
    _check_supported(path, series)
    data, *levels = (TiffPixels(path, level) for level in series.levels)
    axes = series.axes.replace("S", "S" if _has_colours(file, series) else "C")
    if file.is_imagej and axes.count("C") > 1:
        axes = series.axes
    pixels = np.asarray(data) if data.is_one_large_piece else data
    if _is_signed_imagej(file, series):
        signed = np.arange(-(2**15), 2**15, dtype=np.int16)
        return Contents(Paletted(pixels, signed), axes, metadata)
    levels = [level for level in levels if level.ndim == data.ndim]
    return Contents(pixels, axes, metadata, tuple(levels), _palette(series))


def _check_supported(path: Path, series: Any) -> None:
    page = series.keyframe
    if series.kind == "bif":
        raise InputError(
            f"{path} is a Ventana slide. Its tiles overlap, so objects would be counted twice. "
            f"{CONVERT}"
        )
    if page.photometric in _OTHER_COLOUR_SPACES and page.compression in BYTE_CODECS:
        raise InputError(
            f"{path} holds its colours as {page.photometric.name}, but RGB is expected. "
            "Save it as RGB in a picture editor."
        )


def _is_signed_imagej(file: tifffile.TiffFile, series: Any) -> bool:
    """ImageJ adds 32,768 to signed values, and states a straight line that takes it off again."""
    stated = file.imagej_metadata or {}
    line = stated.get("cf"), stated.get("c0"), stated.get("c1")
    return series.dtype == np.uint16 and line == (0, -(2**15), 1)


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
