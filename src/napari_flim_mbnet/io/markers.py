"""Reading marker files: a napari Points CSV, a label image, or the FLIM lab's seeds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_flim_mbnet.image import check_size
from napari_flim_mbnet.io.images import read_labels
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.io.tables import numbers, read_table
from napari_flim_mbnet.markers import Markers

MARKER_SUFFIXES = (".csv", "-seeds.txt", ".png", ".bmp", ".tif", ".tiff")


def read_markers(path: str | Path, class_names: Sequence[str] = ()) -> Markers:
    """Read a marker file. `class_names` names the values 1, 3, 4 ... of a label image."""
    path = Path(path)
    match path.suffix.lower():
        case ".csv":
            return _read_points(path)
        case ".txt":
            with reading(
                path, "a seeds file", "It needs `count width height`, then `x y id label`."
            ):
                return _read_seeds(path, class_names)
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
    x, y, _, label = np.array([row[:4] for row in rows], np.int64).reshape(count, 4).T
    if (label < 0).any() or (x < 0).any() or (y < 0).any():
        raise ValueError("it holds a negative position or label")
    image = np.zeros((height, width), np.int32)
    image[y, x] = np.select([label == 0, label == 1], [2, 1], label + 1)
    return replace(Markers.from_label_image(image, class_names), name=str(path))
