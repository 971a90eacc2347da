"""Synthetic z-stacks whose objects are known."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_flim_mbnet import Image, Markers

PIXEL = 0.5  # micrometres


class Volume(NamedTuple):
    image: Image
    truth: np.ndarray

    def markers(self, objects=4, off=0):
        """Clicks `off` planes from the first objects' middles, and on eight background places."""
        middles = ndimage.center_of_mass(self.truth > 0, self.truth, range(1, objects + 1))
        points = np.rint(middles).astype(int) + np.array([off, 0, 0])
        free = ~ndimage.maximum_filter(self.truth > 0, (3, 7, 7))
        free[~np.isin(np.arange(len(free)), points[:, 0])] = False
        background = np.random.default_rng(0).choice(np.argwhere(free), 8)
        return Markers.from_points([*points, *background], ["cell"] * objects + ["background"] * 8)


def paint(shape, balls, step):
    """Labels of (centre, radii) ellipsoids. Lengths are in pixels, and planes `step` apart."""
    places = np.moveaxis(np.indices(shape, np.float32), 0, -1) * np.float32([step, 1, 1])
    truth, nearest = np.zeros(shape, np.int32), np.ones(shape, np.float32)
    for label, (centre, radii) in enumerate(balls, 1):
        first = np.maximum(np.subtract(centre, radii) // [step, 1, 1], 0).astype(int)
        box = tuple(map(slice, first, (np.add(centre, radii) // [step, 1, 1] + 2).astype(int)))
        distance = np.square((places[box] - centre) / radii).sum(axis=-1)
        truth[box][distance < nearest[box]] = label
        nearest[box] = np.minimum(nearest[box], distance)
    return truth


def photograph(signal, step, seed=0, blur=2, noise=20, deepest=1.0, haze=0.0):
    """A confocal stack, which dims to `deepest`. `haze` is light from out of focus."""
    sharp = ndimage.gaussian_filter(signal.astype(np.float32), (blur / step, 1, 1))
    if haze:
        sharp += haze * ndimage.gaussian_filter(sharp, (20 / step, 4, 4), mode="constant")
    sharp *= np.geomspace(1, deepest, len(signal))[:, None, None]
    pixels = 1000 + 600 * sharp + np.random.default_rng(seed).normal(0, noise, signal.shape)
    return Image(pixels.astype(np.uint16), "ZYX", pixel_size=(PIXEL, PIXEL), z_step=PIXEL * step)


def nuclei(seed=0, count=12, shape=(30, 96, 96), radius=9, step=2, apart=2.3, flat=1, **optics):
    """Ellipsoids at least `apart` radii from each other, and `flat` times as wide as deep."""
    rng = np.random.default_rng(seed)
    usual = radius / np.array([flat, 1, 1])
    extent = np.multiply(shape, [step, 1, 1])
    centres = []
    margin = np.minimum(usual, extent / 2)
    for centre in rng.uniform(margin, extent - margin, (100 * count, 3)):
        if len(centres) < count and all(
            np.linalg.norm((centre - other) / usual) > apart for other in centres
        ):
            centres.append(centre)
    truth = paint(shape, [(c, usual * rng.uniform(0.85, 1.15, 3)) for c in centres], step)
    brightness = np.append(0, rng.uniform(0.7, 1.3, len(centres)))
    return Volume(photograph(brightness[truth], step, seed, **optics), truth)
