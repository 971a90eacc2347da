"""Drawn micrographs for the tutorial's jobs, each with its true objects."""

import numpy as np
from scenes import Scene
from scipy import ndimage
from skimage import draw


def _scatter(shape, count, radii, rng, gap=3, elongation=1.0):
    """Ellipses that keep `gap` apart."""
    truth = np.zeros(shape, np.int32)
    for _ in range(20 * count):
        radius, tilt = rng.uniform(*radii), rng.uniform(0, 3)
        length = radius * elongation
        centre = rng.uniform(length + 4, np.subtract(shape, length + 4))
        if (
            truth.max() < count
            and not truth[draw.ellipse(*centre, length + gap, radius + gap, shape, tilt)].any()
        ):
            truth[draw.ellipse(*centre, length, radius, shape, tilt)] = truth.max() + 1
    return truth


def _clouds(shape, size, rng):
    clouds = ndimage.gaussian_filter(rng.normal(size=shape), size)
    return clouds / clouds.std()


def _bright_field(ground, stains, rng):
    absorbed = sum(ndimage.gaussian_filter(m * 1.0, 1)[..., None] * colour for m, colour in stains)
    light = ground * np.exp(-absorbed) + rng.normal(0, 2, absorbed.shape)
    return light.clip(0, 255).astype(np.uint8)


def stool(seed):
    """Up to three eggs with a shell, among debris and a look-alike without one."""
    rng, shape, count = np.random.default_rng(seed), (400, 400), (2, 3, 2, 1, 0)[seed % 5]
    both = _scatter(shape, count + seed % 2, (17, 21), rng, 20, 2.1)
    eggs = both * (both <= count)
    shells = (eggs > 0) & ~ndimage.binary_erosion(eggs, iterations=3)
    debris = (_clouds(shape, 5, rng) - 0.9).clip(0) * (both == 0)
    stains = [
        ((eggs > 0) * (1 + 0.2 * _clouds(shape, 1.5, rng)), (0.25, 0.4, 1.1)),
        (shells, (0.5, 0.6, 0.6)),
        (ndimage.gaussian_filter(1.0 * (both > count), 3), (0.3, 0.42, 0.9)),
        (debris, (0.7, 0.75, 0.9)),
        (_clouds(shape, 1.5, rng), (0.04, 0.04, 0.04)),
    ]
    return Scene(_bright_field(np.array([196, 202, 232]), stains, rng), eggs)


def fluorescent(seed=0):
    """Nuclei in one channel."""
    rng, shape = np.random.default_rng(seed), (440, 560)
    truth = _scatter(shape, 90, (9, 12), rng, 2, 1.4)
    glow = np.append(0, rng.uniform(500, 900, truth.max()))[truth] * (
        1 + 0.12 * _clouds(shape, 1.5, rng)
    )
    return Scene(
        (200 + ndimage.gaussian_filter(glow, 1.2) + rng.normal(0, 10, shape)).astype("u2"), truth
    )


def second_channel(truth):
    """Every third nucleus is positive."""
    glow = ndimage.gaussian_filter(900.0 * (truth % 3 == 1), 1.5)
    return (200 + glow + np.random.default_rng(0).normal(0, 15, truth.shape)).astype("u2")


def smear(seed):
    """Red cells, and blots of stain that are none."""
    rng, shape = np.random.default_rng(seed), (720, 960)
    both = _scatter(shape, 26, (46, 54), rng, 2, 1.08)
    cells = both * (both > 4) - 4 * (both > 4)
    pallor = ndimage.distance_transform_edt(cells).clip(0, 45) / 45
    stains = [
        ((cells > 0) * (1 - 0.6 * pallor**2), (0.22, 0.5, 0.38)),
        ((both > 0) & (cells == 0), (0.55, 0.4, 0.12)),
    ]
    return Scene(_bright_field(np.array([226, 220, 214]), stains, rng), cells)
