"""Objects as a zip of ROIs for ImageJ's ROI Manager."""

import json
import re
from functools import lru_cache
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import pandas as pd
from roifile import ROI_TYPE, ImagejRoi

from napari_flim_mbnet.analysis.polygons import Outline, trace
from napari_flim_mbnet.io.atomic import replacing

_SHORT = 2**15  # a plain polygon's corners, and their number, are signed 16-bit numbers
_MOVE, _LINE, _CLOSE = 0, 1, 4  # the segments of a Java path
_VERSION = 228  # of the format: ImageJ reads properties from 224 on


def write_rois(runs: np.ndarray, objects: pd.DataFrame, path: str | Path) -> None:
    """Write a ROI for each object of the table, and for each of its planes in a stack."""
    stack, timed = "z" in objects, "t" in objects
    with replacing(Path(path)) as file, ZipFile(file, "w") as archive:
        for outline in trace(runs, objects):
            roi = _shape(outline)
            roi.name = f"{outline.row['label']}" + stack * f"-z{outline.z + 1}"
            roi.props = "".join(f"{_escaped(k)}: {_text(v)}\n" for k, v in outline.row.items())
            if stack:
                roi.z_position, roi.t_position = outline.z + 1, timed * (outline.t + 1)
            elif timed:  # ImageJ ignores a time position unless the image is a hyperstack
                roi.position = outline.t + 1
            archive.writestr(ZipInfo(f"{roi.name}.roi"), roi.tobytes(), ZIP_DEFLATED, 1)


def _shape(outline: Outline) -> ImagejRoi:
    rings = [ring for piece in outline.pieces for ring in piece]
    corners = np.concatenate(rings)
    (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    roi = ImagejRoi(version=_VERSION, left=left, top=top, right=right, bottom=bottom)
    if len(rings) == 1 and max(right, bottom, len(corners)) < _SHORT:
        roi.roitype, roi.n_coordinates = ROI_TYPE.TRACED, len(corners)
        roi.integer_coordinates = corners - (left, top)
    else:  # ImageJ takes a composite's place from its floats alone, so those reach any pixel
        roi.roitype, roi.multi_coordinates = ROI_TYPE.RECT, np.concatenate(list(map(_path, rings)))
        roi.shape_roi_size = len(roi.multi_coordinates)
    return roi


def _path(ring: np.ndarray) -> np.ndarray:
    path = np.full(3 * len(ring) + 1, _LINE, np.float32)
    path[0], path[-1] = _MOVE, _CLOSE
    path[1::3], path[2::3] = ring.T
    return path


def _text(value: str | float) -> str:
    return _escaped(value) if isinstance(value, str) else f"{value:.10g}"


@lru_cache(1024)
def _escaped(text: str) -> str:
    """As in a Java properties file, whose escapes are JSON's and a few more."""
    return re.sub(r"[ :=#!]", r"\\\g<0>", json.dumps(text)[1:-1])
