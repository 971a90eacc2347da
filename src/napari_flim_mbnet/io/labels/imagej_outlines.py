"""Outlines from ImageJ's ROI files, as Fiji, Cellpose and StarDist save them."""

import re
from pathlib import Path

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.labels.imagej_markers import stored_rois
from napari_flim_mbnet.io.labels.outlines import Shape

_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_OWN_PLANE = re.compile(r"(\d+)-z\d+")  # our name for one plane of an object
_OVAL_CORNERS = 128


def read_roi_outlines(path: Path) -> list[Shape]:
    shapes = []
    for number, (name, stored) in enumerate(stored_rois(path)):
        roi = ImagejRoi.frombytes(stored)
        if roi.roitype not in _AREAS:
            raise InputError(
                f"{path} holds an ROI of the type {roi.roitype.name.lower()}, but masks are "
                "outlines. Remove it, or give points as markers."
            )
        t, z = roi.t_position, roi.z_position
        if not (t or z or roi.c_position):
            z = roi.position
        match = _OWN_PLANE.fullmatch(name)
        shapes.append(
            Shape(match[1] if match else number, _rings(roi), max(t - 1, 0), max(z - 1, 0))
        )
    return shapes


def _rings(roi: ImagejRoi) -> list[np.ndarray]:
    if roi.roitype == ROI_TYPE.OVAL:
        angles = np.linspace(0, 2 * np.pi, _OVAL_CORNERS, endpoint=False)
        on_unit_circle = np.column_stack([np.cos(angles), np.sin(angles)])
        radii = np.array([roi.right - roi.left, roi.bottom - roi.top]) / 2
        return [(on_unit_circle + 1) * radii + (roi.left, roi.top)]
    return [np.asarray(ring, float) for ring in roi.coordinates(multi=True)]
