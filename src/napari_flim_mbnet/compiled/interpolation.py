"""Bilinear sampling on a grid of rows and columns. Pixel i has its middle at position i."""

from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.jit import flat, jit


class Taps(NamedTuple):
    """For each position on an axis: the pixels before and after it, and the latter's weight."""

    before: np.ndarray
    after: np.ndarray
    weight: np.ndarray


def taps(positions: np.ndarray, size: int) -> Taps:
    """Beyond the ends of the axis, its first and last pixels repeat."""
    floor = np.floor(positions)
    return Taps(
        before=floor.clip(0, size - 1).astype(np.uint32),
        after=(floor + 1).clip(0, size - 1).astype(np.uint32),
        weight=(positions - floor).astype(np.float32),
    )


def sample(planes: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The float32 (C, len(rows), len(columns)) values of (C, H, W) planes at these positions."""
    _, height, width = planes.shape
    down, across = taps(rows, height), taps(columns, width)
    out = np.empty((len(planes), len(rows), len(columns)), np.float32)
    for plane, target in zip(planes, out, strict=True):
        sample_plane(flat(plane, np.float32), width, tuple(down), tuple(across), target)
    return out


def enlarge(planes: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `shrink` on float (C, h, w) planes, to the (H, W) of `shape`."""
    if factor == 1:
        return planes
    return sample(planes, *enlarged_positions(planes.shape[1:], factor, shape))


def enlarged_positions(
    small: tuple[int, ...], factor: int, large: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Where the rows and columns of an image lie in one that is `factor` times smaller."""
    height, width = min(large[0], small[0] * factor), min(large[1], small[1] * factor)
    return (np.arange(height) + 0.5) / factor - 0.5, (np.arange(width) + 0.5) / factor - 0.5


@jit()
def sample_plane(
    plane: np.ndarray, width: int, rows: tuple, columns: tuple, out: np.ndarray
) -> None:
    """Fill `out` from a flat plane of this `width`. `rows` and `columns` are `Taps`.

    A row of the plane is sampled across once, and kept while the next rows of `out` need it.
    """
    (above, below, down), (left, right, across) = rows, columns
    lines, held = np.empty((2, out.shape[1]), np.float32), np.full(2, -1)
    for y in range(len(out)):
        for row in (above[y], below[y]):  # they are neighbours, so their parities differ
            if held[row % 2] != row:
                held[row % 2] = row
                source, line = plane[row * width :], lines[row % 2]
                for x in range(len(line)):
                    line[x] = source[left[x]] + across[x] * (source[right[x]] - source[left[x]])
        upper, lower, weight = lines[above[y] % 2], lines[below[y] % 2], down[y]
        for x in range(len(upper)):
            out[y, x] = upper[x] + weight * (lower[x] - upper[x])
