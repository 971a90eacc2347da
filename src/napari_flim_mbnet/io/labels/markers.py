"""Marker files: tables of points, label images, ImageJ's, QuPath's, and the FLIM lab's seeds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_flim_mbnet.core.errors import warn
from napari_flim_mbnet.core.image import check_size
from napari_flim_mbnet.core.markers import Markers
from napari_flim_mbnet.io.folders.partners import (
    Named,
    Partner,
    PartnerKind,
    files_in,
    is_photograph,
    pair,
)
from napari_flim_mbnet.io.folders.side_files import is_mask_folder
from napari_flim_mbnet.io.images import read_labels
from napari_flim_mbnet.io.labels.imagej_markers import read_cell_counter, read_rois
from napari_flim_mbnet.io.labels.json_labels import read_geojson_points
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.io.tables import TABLE_SUFFIXES, numbers, read_table

MARKER_SUFFIXES = (
    ".csv",
    "-seeds.txt",
    *TABLE_SUFFIXES,
    *(".png", ".bmp", ".tif", ".tiff", ".roi", ".zip", ".xml", ".geojson"),
)
_MARKERS = PartnerKind(
    "marker file",
    MARKER_SUFFIXES,
    "cellcounter|roiset|markers?|points",
    "points?|markers?|marks|clicks|seeds|strokes|scribbles|rois?|roiset",
)
_POINT_HEADERS = [  # napari's, and those that people type
    [*axes, label] for axes in (("axis-0", "axis-1"), ("y", "x")) for label in ("label", "class")
]


def find_markers(images: Named, folder: str | Path) -> dict[str, Path]:
    """For each image that has one, its marker file. Files that are left over are warned of."""
    files = [file for file in files_in(folder, _MARKERS) if _may_hold_markers(file)]
    paired = pair(images, files, _MARKERS, folder)
    used = {file.path for file in paired.values()}
    if isinstance(images, Mapping):
        used |= {path for file in images.values() for path in (file.path, *file.paths)}
    others = [file.path for file in files if file.path not in used]
    if others := [path for path in others if not is_photograph(path)]:
        warn(
            f"{len(others)} file(s) in {folder} belong to no image, and are not used: "
            f"{', '.join(path.name for path in others[:5])}. Name each after its image."
        )
    return {name: file.path for name, file in paired.items()}


def _may_hold_markers(file: Partner) -> bool:
    """Masks may lie beside them, and microscopes and other programs leave XML files too."""
    path = file.path
    if any(map(is_mask_folder, file.folders)):
        return False
    if path.suffix.lower() != ".xml":
        return True
    with reading(path, "a marker file"), path.open("rb") as stream:
        return b"CellCounter" in stream.read(1024)


def read_markers(path: str | Path, class_names: Sequence[str] = ()) -> Markers:
    """Read a marker file. `class_names` names the values, or counter types, 1, 3, 4 and so on."""
    markers = _read(Path(path), class_names)
    if markers.in_file is None:
        return replace(markers, in_file=markers.points[:, -2:])
    return markers


def _read(path: Path, class_names: Sequence[str]) -> Markers:
    suffix = path.suffix.lower()
    if suffix == ".txt" and not _has_header(path):
        with reading(path, "a seeds file", "It needs `count width height`, then `x y id label`."):
            return _read_seeds(path, class_names)
    if suffix in TABLE_SUFFIXES:
        return _read_points(path)
    match suffix:
        case ".roi" | ".zip":
            with reading(path, "ImageJ ROIs"):
                return read_rois(path, class_names)
        case ".xml":
            with reading(path, "Cell Counter markers"):
                return read_cell_counter(path, class_names)
        case ".geojson":
            with reading(path, "QuPath's points"):
                return read_geojson_points(path)
        case _:
            return Markers.from_label_image(read_labels(path), class_names, str(path))


def _has_header(path: Path) -> bool:
    """A text file is a table, or else seeds, which are only numbers."""
    if path.name.lower().endswith("-seeds.txt"):
        return False
    with reading(path, "a marker file"), path.open("rb") as file:
        return re.search(rb"[A-Za-z]", file.read(1024)) is not None


def _read_points(path: Path) -> Markers:
    table = read_table(path, *_POINT_HEADERS)
    axes = sorted(column for column in table if column.startswith("axis-"))
    planes = "" if axes else "".join(axis for axis in "tz" if axis in table)
    points = np.column_stack([numbers(table, axis, path) for axis in axes or [*planes, "y", "x"]])
    labels = table["label" if "label" in table else "class"]
    markers = Markers.from_points(points, list(labels), str(path))
    return replace(markers, axes=planes.upper(), in_file=points[:, -2:])


def _read_seeds(path: Path, class_names: Sequence[str]) -> Markers:
    header, *rows = filter(None, map(str.split, path.read_text("utf-8-sig").splitlines()))
    count, width, height = map(int, header)
    check_size(str(path), height, width)
    if len(rows) != count:
        raise ValueError(f"it announces {count} pixels and lists {len(rows)}")
    x, y, _, label = np.array([row[:4] for row in rows], np.int32).reshape(count, 4).T
    if (label < 0).any() or (x < 0).any() or (y < 0).any():
        raise ValueError("it holds a negative position or label")
    if (x >= width).any() or (y >= height).any():
        raise ValueError(f"it holds a position outside its {width} x {height} pixels")
    # Of a pixel that is listed twice, the last label counts.
    points, last = np.unique(np.column_stack([y, x])[::-1], axis=0, return_index=True)
    values = np.select([label == 0, label == 1], [2, 1], label.astype(int) + 1)[::-1][last]
    return Markers.from_pixels(points, values, (height, width), class_names, str(path))
