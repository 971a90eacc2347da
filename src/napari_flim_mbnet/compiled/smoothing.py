"""Separable smoothing, several times as fast as SciPy's and with its mirrored frame."""

import numpy as np

from napari_flim_mbnet.compiled.jit import flat, jit
from napari_flim_mbnet.compiled.threads import by_rows


def gaussian(planes: np.ndarray, sigma: float, radius: int) -> np.ndarray:
    """Smooth the last two axes, to float32."""
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return smooth(planes, weights / weights.sum())


def smooth(planes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Correlate the last two axes with an odd number of symmetric weights, to float32."""
    out, (height, width) = np.empty(planes.shape, np.float32), planes.shape[-2:]
    given = flat(planes, np.float32), height, weights[len(weights) // 2 :].astype(np.float32)
    rows = out.reshape(-1, width)
    by_rows(lambda *ends: _smooth(*given, rows, *ends), len(rows), width // 4)
    return out


@jit(error_model="numpy")
def _smooth(
    pixels: np.ndarray, height: int, weights: np.ndarray, out: np.ndarray, first: int, end: int
) -> None:
    def mirrored(place: int, size: int) -> int:
        place = place if 0 <= place < size else place % (2 * size)
        return min(place, 2 * size - 1 - place)

    width, radius = out.shape[1], len(weights) - 1
    line = np.empty(width + 2 * radius, np.float32)
    middle = line[radius:]
    for row in range(first, end):
        y, target = row % height, out[row]
        for k in range(radius + 1):
            upper = pixels[(row - y + mirrored(y - k, height)) * width :]
            lower, weight = pixels[(row - y + mirrored(y + k, height)) * width :], weights[k]
            for x in range(width):
                middle[x] = middle[x] + weight * (upper[x] + lower[x]) if k else weight * upper[x]
        for k in range(radius):
            line[k] = middle[mirrored(k - radius, width)]
            middle[width + k] = middle[mirrored(width + k, width)]
        for k in range(radius + 1):
            left, right, weight = line[radius - k :], line[radius + k :], weights[k]
            for x in range(width):
                target[x] = target[x] + weight * (left[x] + right[x]) if k else weight * left[x]
