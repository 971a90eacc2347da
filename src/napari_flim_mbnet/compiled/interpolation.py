"""Bilinear interpolation."""

import numpy as np

from napari_flim_mbnet.compiled.jit import flat, jit


def enlarge(planes: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `shrink` on float (C, h, w) planes, bilinearly, to the (H, W) of `shape`."""
    if factor == 1:
        return planes
    rows, columns = (
        _between(*sizes, factor) for sizes in zip(planes.shape[1:], shape, strict=False)
    )
    out = np.empty((len(planes), len(rows[0]), len(columns[0])), np.float32)
    lines = np.empty((2, out.shape[2]), np.float32)
    for plane, target in zip(planes, out, strict=True):
        _interpolate(flat(plane, np.float32), plane.shape[1], rows, columns, lines, target)
    return out


def _between(small: int, large: int, factor: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each large pixel: the small ones before and after it, and the share of the latter."""
    before, rest = np.divmod(2 * np.arange(min(large, small * factor)) + 1 - factor, 2 * factor)
    first, second = (np.clip(before + step, 0, small - 1).astype(np.uint32) for step in (0, 1))
    return first, second, (rest / (2 * factor)).astype(np.float32)


@jit()
def _interpolate(
    plane: np.ndarray, width: int, rows: tuple, columns: tuple, lines: np.ndarray, out: np.ndarray
) -> None:
    """Each small row is widened once, into the one of the two `lines` that its parity says."""
    (above, below, down), (left, right, across) = rows, columns
    widened = 0
    for y in range(len(out)):
        while widened <= below[y]:
            small, line = plane[widened * width :], lines[widened % 2]
            for x in range(len(line)):
                line[x] = small[left[x]] + across[x] * (small[right[x]] - small[left[x]])
            widened += 1
        upper, lower, share = lines[above[y] % 2], lines[below[y] % 2], down[y]
        for x in range(len(upper)):
            out[y, x] = upper[x] + share * (lower[x] - upper[x])
