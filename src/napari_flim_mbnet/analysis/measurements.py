"""The table of an image's objects."""

import numpy as np
import pandas as pd

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.rle import LABEL, ROW, START, STOP, T, Z, bounds, to_runs
from napari_flim_mbnet.core.segmentation import Segmentation

_MOST_READ = 2**25  # values at once: an object may span a slide


def measure(result: Segmentation, image: Image) -> pd.DataFrame:
    """One row per object: position, size, shape and raw intensity, with units in the names.

    `ymax`, `xmax` and `zmax` are one past the object's last pixel.
    """
    runs = to_runs(result.labels, image.grid_axes)
    return measure_runs(runs, np.array(result.class_names)[result.classes], result.scores, image)


def measure_runs(
    runs: np.ndarray, classes: np.ndarray, scores: np.ndarray, image: Image
) -> pd.DataFrame:
    """The same for runs in raster order, whose labels count from 1 without gaps."""
    return pd.DataFrame(measure_columns(runs, classes, scores, image))


def measure_columns(
    runs: np.ndarray, classes: np.ndarray, scores: np.ndarray, image: Image
) -> dict[str, np.ndarray]:
    """The same without pandas, whose overhead would be a large part of a small image's time."""
    axes = image.grid_axes.replace("T", "").lower()
    space = slice(-len(axes), None)
    low, high = bounds(runs, len(scores))
    sizes, centres, covariances = _moments(runs, low)
    table = {"t": low[:, T]} if "T" in image.axes else {}
    table |= {"label": np.arange(1, len(scores) + 1), "class": np.asarray(classes, str)}
    table["score"] = scores.astype(float).round(4)
    for suffix, values in (("", centres), ("min", low), ("max", high)):
        table |= {axis + suffix: own for axis, own in zip(axes, values.T[space], strict=True)}
    table["at_frame"] = ((low[:, space] == 0) | (high[:, space] == image.grid[space])).any(axis=1)

    spacing = (image.z_step, *(image.pixel_size or (None, None)))[space]
    units = {"px": np.ones(len(axes))} | ({} if None in spacing else {"um": np.array(spacing)})
    for unit, steps in units.items():
        # The axes of the ellipse, or ellipsoid, with the object's second moments.
        spreads = np.linalg.eigvalsh(covariances[:, space, space] * np.outer(steps, steps))
        diameters = 2 * np.sqrt((len(axes) + 2) * spreads.clip(0))
        table[f"area_{unit}2" if len(axes) == 2 else f"volume_{unit}3"] = sizes * steps.prod()
        table[f"length_{unit}"], table[f"width_{unit}"] = diameters[:, -1], diameters[:, 0]
    # A pixel's own extent is added, so that a line has a width.
    table["aspect_ratio"] = np.sqrt(np.divide(*(spreads[:, [-1, 0]] + steps.min() ** 2 / 12).T))

    sums = np.zeros((image.channel_count, len(scores)))
    changes = np.flatnonzero((np.diff(runs[:, T]) != 0) | (np.diff(runs[:, Z]) != 0)) + 1
    for own in np.split(runs, changes) if len(runs) else ():
        plane = image.frame(own[0, T]).plane(own[0, Z])
        top, bottom = own[0, ROW], own[-1, ROW] + 1
        left, right = own[:, START].min(), own[:, STOP].max()
        height = max(_MOST_READ // (image.channel_count * int(right - left)), 1)
        for row in range(top, bottom, height):
            band = plane.window(slice(row, min(row + height, bottom)), slice(left, right))
            _add_values(own, band.planes(every=True), row, left, sums)
    for name, total in zip(image.channel_labels, sums, strict=True):
        table[f"mean_{name}_raw"] = total / sizes
    return table


@jit()
def _moments(runs: np.ndarray, low: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each object's pixels, (z, y, x) centre and covariance. Sums run from its own corner, so
    they are as exact far out in a slide as near its origin."""
    sizes, firsts = np.zeros(len(low)), np.zeros((len(low), 3))
    seconds = np.zeros((len(low), 3, 3))
    for run in runs:
        own, length = run[LABEL] - 1, float(run[STOP] - run[START])
        z, y = float(run[Z] - low[own, Z]), float(run[ROW] - low[own, ROW])
        middle = (z, y, run[START] - low[own, START] + (length - 1) / 2)
        sizes[own] += length
        seconds[own, 2, 2] += length * (length**2 - 1) / 12
        for i in range(3):
            firsts[own, i] += length * middle[i]
            for j in range(3):
                seconds[own, i, j] += length * middle[i] * middle[j]
    for own, size in enumerate(sizes):
        for i in range(3):
            for j in range(3):
                seconds[own, i, j] = (
                    seconds[own, i, j] - firsts[own, i] * firsts[own, j] / size
                ) / size
        for i in range(3):
            firsts[own, i] = firsts[own, i] / size + low[own, i + 1]
    return sizes, firsts, seconds


@jit()
def _add_values(
    runs: np.ndarray, planes: np.ndarray, top: int, left: int, sums: np.ndarray
) -> None:
    for run in runs:
        for channel in range(len(planes) if 0 <= run[ROW] - top < planes.shape[1] else 0):
            total = 0.0
            for x in range(run[START] - left, run[STOP] - left):
                total += planes[channel, run[ROW] - top, x]
            sums[channel, run[LABEL] - 1] += total
