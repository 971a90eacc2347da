"""Objects that a file gives as polygons, and their label image."""

from collections.abc import Hashable, Sequence
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from skimage import draw

from napari_flim_mbnet.core.errors import InputError


class Shape(NamedTuple):
    """An object within one plane."""

    identity: Hashable
    """The same for an object's shapes in several planes."""
    rings: list[np.ndarray]
    """Each has (N, 2) x and y, with (0, 0) at the first pixel's outer corner. A ring within
    another is a hole."""
    t: int = 0
    z: int = 0


def paint(shapes: Sequence[Shape], grid: tuple[int, ...], path: Path) -> np.ndarray:
    """A pixel belongs to a shape that holds its centre. Of two, the smaller keeps it."""
    labels = np.zeros(grid, np.int32)
    numbers = {
        identity: n for n, identity in enumerate(dict.fromkeys(s.identity for s in shapes), 1)
    }
    corners = [np.concatenate(shape.rings) for shape in shapes]
    _check_inside(corners, grid, path)
    for index in np.argsort([-prod(np.ptp(points, axis=0)) for points in corners], kind="stable"):
        shape = shapes[index]
        left, top = np.floor(corners[index].min(axis=0)).clip(0).astype(int)
        right, bottom = np.ceil(corners[index].max(axis=0)).clip(0).astype(int)
        window = labels[_plane(shape, grid, path)][top:bottom, left:right]
        inside = np.zeros(window.shape, bool)
        for ring in shape.rings if window.size else ():
            # The offset is a little more than half, so that no centre lies on an edge.
            columns, rows = (ring - (left, top) - (0.5001, 0.50001)).T
            inside[draw.polygon(rows, columns, window.shape)] ^= True
        window[inside] = numbers[shape.identity]
    return labels


def _check_inside(corners: list[np.ndarray], grid: tuple[int, ...], path: Path) -> None:
    height, width = grid[-2:]
    for points in corners:
        low, high = points.min(axis=0), points.max(axis=0)
        if not np.isfinite(points).all() or (high < 0).any() or (low > (width, height)).any():
            raise InputError(
                f"{path} has an outline at x = {low[0]:g}, y = {low[1]:g}, but its image is "
                f"{width} x {height} pixels. Use the outlines that were drawn on this image."
            )


def _plane(shape: Shape, grid: tuple[int, ...], path: Path) -> tuple[int, ...]:
    """With one axis beside Y and X, programs call it z or t as they like."""
    place = {2: (), 3: (max(shape.t, shape.z),), 4: (shape.t, shape.z)}[len(grid)]
    if sum(place) != shape.t + shape.z or not all(
        0 <= a < b for a, b in zip(place, grid, strict=False)
    ):
        raise InputError(
            f"{path} has outlines in planes that its image lacks. "
            "Use the outlines that were drawn on this image."
        )
    return place
