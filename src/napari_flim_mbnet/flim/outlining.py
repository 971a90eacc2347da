"""Redraw rough outlines on the image's own pixels, with Dynamic Trees in a band around them."""

import numpy as np

from napari_flim_mbnet.compiled.distance import nearest_labels
from napari_flim_mbnet.compiled.interpolation import enlarge
from napari_flim_mbnet.compiled.jit import flat, jit
from napari_flim_mbnet.compiled.smoothing import smooth
from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.flim.dynamic_trees import dynamic_trees

# The band, in radii from the rough outline. Each unit of log odds shifts it by `_PULL`.
_INSIDE, _OUTSIDE, _PULL = 0.15, 0.3, 0.08
_MOST_ODDS = 4
_LEVELS = 80  # whole arc weights per unit of levelled contrast


def redraw(
    labels: np.ndarray, odds: np.ndarray, radii: np.ndarray, image: np.ndarray, factor: int
) -> np.ndarray:
    """Turn (h, w) labels into (H, W) labels of the levelled (C, H, W) `image`.

    `odds` are the working pixels' log odds of being in an object, and `radii` the typical radius
    of each object's kind. Every object survives, in one piece or more.
    """
    shape = image.shape[1:]
    if not len(radii):
        return np.zeros(shape, np.int32)
    reach = (_OUTSIDE + _PULL * _MOST_ODDS) * radii.max() + 3
    jobs = [(labels, reach), (labels == 0, np.inf)]
    (outside, owners), (inside, _) = each(lambda job: nearest_labels(*job), jobs)
    sureness, cores = np.empty(labels.shape, np.float32), np.empty(labels.shape, bool)
    units = (1 / np.append(radii.max(), radii)).astype(np.float32)
    maps = outside.ravel(), inside.ravel(), owners.ravel(), flat(odds, np.float32)
    _weigh(*maps, units, np.zeros_like(units), sureness.ravel(), cores.ravel())

    def blocks(small: np.ndarray) -> np.ndarray:
        large = small if factor == 1 else small.repeat(factor, 1).repeat(factor, 0)
        return large[: shape[0], : shape[1]]

    sureness, cores = enlarge(sureness[None], factor, shape)[0], blocks(cores)
    within = (sureness > _INSIDE) | cores
    seeds = within + np.uint8(2) * ((sureness < -_OUTSIDE) & ~within)
    grown = dynamic_trees(image, seeds, _LEVELS) == 1
    if factor > 1:  # a majority vote takes off the spurs that noise lets the trees grow
        grown = smooth(grown, np.ones(2 * factor - 1)) > (2 * factor - 1) ** 2 / 2
    return blocks(owners) * (grown | cores)


@jit(error_model="numpy")
def _weigh(
    outside: np.ndarray,
    inside: np.ndarray,
    owners: np.ndarray,
    odds: np.ndarray,
    units: np.ndarray,
    peaks: np.ndarray,
    sureness: np.ndarray,
    cores: np.ndarray,
) -> None:
    """How surely each pixel is in an object, and whether it lies over half as deep as any there."""
    half, most = np.float32(0.5), np.float32(_MOST_ODDS)
    for pixel in range(len(owners)):
        if inside[pixel] > peaks[np.uintp(owners[pixel])]:
            peaks[np.uintp(owners[pixel])] = inside[pixel]
    for pixel in range(len(owners)):
        owner, within, beyond = np.uintp(owners[pixel]), inside[pixel], outside[pixel]
        depth = half - beyond if beyond else within - half
        pull = np.float32(_PULL) * min(max(odds[pixel], -most), most)
        sureness[pixel], cores[pixel] = depth * units[owner] + pull, within > half * peaks[owner]
