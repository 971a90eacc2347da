"""Synthetic fields of disks, half of them in touching pairs."""

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.mbnet.examples import Example
from napari_flim_mbnet.metrics import Tally, tally_objects


def disks(seed: int, radius: int = 9, channels: int = 1, dark: bool = False) -> Example:
    """Twelve disks: four alone, and four pairs."""
    rng = np.random.default_rng(seed)
    pitch = 5 * radius
    pixels = np.moveaxis(np.indices((3 * pitch + 3, 3 * pitch - 2)), 0, -1)
    centres = []
    for number, cell in enumerate(rng.permutation(9)[:8]):
        middle = (np.array(divmod(cell, 3)) + 0.5) * pitch + rng.uniform(-2, 2, 2)
        angle = rng.uniform(0, np.pi)
        half = 0.9 * radius * np.array([np.sin(angle), np.cos(angle)])
        centres += [middle - half, middle + half] if number % 2 else [middle]
    distances = np.linalg.norm(pixels[:, :, None] - np.array(centres), axis=-1)
    mask = (distances.argmin(axis=-1) + 1) * (distances.min(axis=-1) < radius)
    signal = (
        ndimage.gaussian_filter((mask > 0) * 100.0, 1)
        * np.linspace(1, 0.5, channels)[:, None, None]
    )
    planes = (200 - signal if dark else 30 + signal) + rng.normal(0, 2, signal.shape)
    return Example(planes.astype(np.uint8), mask, name=f"field {seed}")


def object_f1(model, diameter: float | None = None, **looks) -> float:
    """On two fields that no test trains on."""
    fields = [disks(seed, **looks) for seed in (100, 101)]
    found = [tally_objects(model.segment(f.planes, diameter).labels, f.mask) for f in fields]
    return Tally.pooled(found).f1
