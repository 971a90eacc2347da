"""Reading marker files: a napari Points CSV, a label image, ImageJ's, or the FLIM lab's seeds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_flim_mbnet.core.image import check_size
from napari_flim_mbnet.core.markers import Markers
from napari_flim_mbnet.io.images import read_labels
from napari_flim_mbnet.io.labels.imagej_markers import read_cell_counter, read_rois
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.io.tables import numbers, read_table

MARKER_SUFFIXES = (".csv", "-seeds.txt", ".png", ".bmp", ".tif", ".tiff", ".roi", ".zip", ".xml")


def read_markers(path: str | Path, class_names: Sequence[str] = ()) -> Markers:
    """Read a marker file. `class_names` names the values, or counter types, 1, 3, 4 and so on."""
    path = Path(path)
    match path.suffix.lower():
        case ".csv":
            return _read_points(path)
        case ".txt":
            with reading(
                path, "a seeds file", "It needs `count width height`, then `x y id label`."
            ):
                return _read_seeds(path, class_names)
        case ".roi" | ".zip":
            with reading(path, "ImageJ ROIs"):
                return read_rois(path, class_names)
        case ".xml":
            with reading(path, "Cell Counter markers"):
                return read_cell_counter(path, class_names)
        case _:
            return Markers.from_label_image(read_labels(path), class_names, str(path))


def _read_points(path: Path) -> Markers:
    table = read_table(path, ["axis-0", "axis-1", "label"])
    axes = sorted(column for column in table if column.startswith("axis-"))
    points = np.column_stack([numbers(table, axis, path) for axis in axes])
    return Markers.from_points(points, list(table["label"]), str(path))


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
