"""Replace single pixels that a faulty sensor, or a cosmic ray, made far too bright.

Light passes through the optics, so even the smallest real spot brightens its neighbours too.
"""

import numpy as np

from napari_flim_mbnet.preprocessing.noise import grey_value
from napari_flim_mbnet.preprocessing.sampling import quantiles

# A hot pixel outshines its brightest neighbour by this many times the neighbours' own range.
# A Gaussian spot that is two pixels wide at half its height reaches 2.
_ISOLATION = 8
_LEAST_GREY_VALUES = 32  # below this, lone pixels on a black background are single photons
_NEIGHBOURS = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]).T


def least_excess(sample: np.ndarray) -> np.ndarray:
    """(C,) by how much a pixel must outshine its neighbours to matter, from (C, N) pixels.

    That is half the contrast of the image, so the noise of a clipped background stays as it is.
    """
    contrasts = np.array([np.ptp(quantiles(channel, 0.01, 0.995)) for channel in sample])
    return np.maximum(contrasts / 2, _LEAST_GREY_VALUES * grey_value(sample))


def remove_hot_pixels(planes: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """(C, H, W) planes in which each hot pixel has the median of its eight neighbours.

    `excess` is the `least_excess` of the whole image. The planes that came are never changed.
    """
    if min(planes.shape[1:]) < 3:
        return planes
    channels, rows, columns = _peaks_along_rows(planes, float(excess.min()))
    near_rows = _reflect(rows[:, None] + _NEIGHBOURS[0], planes.shape[1])
    near_columns = _reflect(columns[:, None] + _NEIGHBOURS[1], planes.shape[2])
    neighbours = np.sort(planes[channels[:, None], near_rows, near_columns], axis=1)
    darkest, brightest = neighbours[:, [0, -1]].astype(float).T
    above = planes[channels, rows, columns] - brightest
    hot = (above > excess[channels]) & (above > _ISOLATION * (brightest - darkest))
    if not hot.any():
        return planes
    repaired = planes.copy(order="K")
    repaired[channels[hot], rows[hot], columns[hot]] = neighbours[hot, 4]
    return repaired


def _peaks_along_rows(planes: np.ndarray, excess: float) -> tuple[np.ndarray, ...]:
    """The few pixels that are brighter by `excess` than those to their left and right."""
    beside = np.empty_like(planes)
    np.maximum(planes[:, :, :-2], planes[:, :, 2:], out=beside[:, :, 1:-1])
    beside[:, :, 0], beside[:, :, -1] = planes[:, :, 1], planes[:, :, -2]
    # In the pixels' own type, which is many times as fast as in floats.
    np.minimum(beside, planes, out=beside)
    above = np.subtract(planes, beside, out=beside)
    if planes.dtype.kind != "f":
        above, excess = above.view(f"u{above.itemsize}"), int(excess)
    if above.max() <= excess:
        return (np.zeros(0, int),) * 3
    return np.unravel_index(np.flatnonzero(above > excess), planes.shape)


def _reflect(places: np.ndarray, size: int) -> np.ndarray:
    return size - 1 - np.abs(size - 1 - np.abs(places))
