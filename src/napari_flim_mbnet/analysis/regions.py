"""Regions as geometry and as runs of pixels. Shapely's (x, y) are (row, column) here."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import shapely

from napari_flim_mbnet.core.rle import LABEL, ROW, START, STOP
from napari_flim_mbnet.settings.regions import Region

_ELLIPSE_CORNERS = 720  # its polygon's area is then short by 0.001%


def named_shapes(shared: Sequence[Region], drawn: Sequence[Region]) -> dict[str, shapely.Geometry]:
    """Regions of one name are one region. One `drawn` on the image replaces a `shared` one."""
    replaced = {region.name for region in drawn}
    shapes: dict[str, shapely.Geometry] = {}
    for region in (*(region for region in shared if region.name not in replaced), *drawn):
        shape = _shape(region)
        shapes[region.name] = shapes[region.name] | shape if region.name in shapes else shape
    return shapes


def _shape(region: Region) -> shapely.Geometry:
    corners = np.array(region.corners)
    if region.shape == "ellipse":
        half_sides = (corners[[1, 3]] - corners[0]) / 2
        angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        corners = corners.mean(axis=0) + circle @ half_sides
    return shapely.make_valid(shapely.Polygon(corners))


@lru_cache(maxsize=32)
def shape_runs(shape: shapely.Geometry) -> np.ndarray:
    """The runs, in the first plane, of the pixels whose centres lie in a shape.

    A centre on the top or left edge is inside, and one on the bottom or right edge is not.
    """
    rows, columns = [np.empty(0)], [np.empty(0)]
    # Twice, since a collection may hold a multipolygon.
    for ring in shapely.get_rings(shapely.get_parts(shapely.get_parts(shape))):
        corners = shapely.get_coordinates(ring)
        (y0, x0), (y1, x1) = corners[:-1].T, corners[1:].T
        first = np.ceil(np.minimum(y0, y1)).astype(int)
        crossed = np.ceil(np.maximum(y0, y1)).astype(int) - first  # rows, by each edge
        edge = np.repeat(np.arange(len(first)), crossed)
        row = first[edge] + np.arange(len(edge)) - (crossed.cumsum() - crossed)[edge]
        rows.append(row)
        columns.append(np.ceil(x0[edge] + (row - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]))
    row, column = np.concatenate(rows), np.concatenate(columns)
    # From left to right, a row's crossings enter and leave the shape in turn.
    order = np.lexsort((column, row))
    runs = np.zeros((len(order) // 2, 6), np.int32)
    runs[:, ROW], runs[:, LABEL] = row[order[::2]], 1
    runs[:, START], runs[:, STOP] = column[order[::2]], column[order[1::2]]
    return runs[runs[:, START] < runs[:, STOP]]
