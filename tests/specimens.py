"""Drawn micrographs for the tutorial's jobs, each with its true objects."""

import numpy as np
from scenes import Scene, photograph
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


def translocation(seed=0):
    """Three channels: nuclei, 0 to 5 foci in each, and a reporter that is twice as bright in the
    nucleus as around it. Returns the (C, H, W) pixels, the nuclei and the foci."""
    rng, shape = np.random.default_rng(seed), (300, 380)
    nuclei, foci = _scatter(shape, 12, (17, 20), rng, 16, 1.25), np.zeros(shape, np.int32)
    for label in range(1, nuclei.max() + 1):
        centre = np.argwhere(nuclei == label).mean(axis=0)
        for angle in rng.uniform(0, 6) + np.arange(label % 6) * 2 * np.pi / 5:
            place = centre + 9 * np.array([np.sin(angle), np.cos(angle)])
            foci[draw.disk(tuple(place), 2.2)] = foci.max() + 1
    cytoplasm = ndimage.distance_transform_edt(nuclei == 0) < 12
    signals = [700.0 * (nuclei > 0), 1500.0 * (foci > 0), 500.0 * cytoplasm + 500 * (nuclei > 0)]
    blurred = [ndimage.gaussian_filter(signal, 0.8) for signal in signals]
    return (np.array(blurred) + rng.normal(30, 5, (3, *shape))).astype("u2"), nuclei, foci


def growing_culture():
    """Four time points. Five cells drift, and the first divides before the third time point."""
    shape, frames = (150, 220), []
    for t in range(4):
        centres = [(40 + 65 * (n // 3), 40 + 65 * (n % 3) + 3 * t) for n in range(5)]
        if t >= 2:
            row, column = centres.pop(0)
            centres += [(row - 12, column), (row + 12, column)]
        truth = np.zeros(shape, np.int32)
        for label, centre in enumerate(centres, 1):
            truth[draw.disk(centre, 9)] = label
        frames.append(Scene(photograph(truth > 0, t), truth))
    return frames
