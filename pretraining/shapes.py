"""Outlines of synthetic objects.

Each family draws the traits that one specimen's objects share, and returns a function that draws
one object. An object is a list of (N, 2) polygons around the origin, about 1 wide, with its long
axis along the first coordinate.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import ndimage

Shape = Callable[[], list[np.ndarray]]

_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)


def _blob(rng: Generator, aspect: float, roughness: float, smoothness: float = 1.3) -> np.ndarray:
    waves = np.arange(2, 12)[:, None]
    strengths = roughness * rng.normal(size=waves.shape) * (2 / waves) ** smoothness
    phases = rng.uniform(0, 2 * np.pi, waves.shape)
    radii = 0.5 * np.exp((strengths * np.cos(waves * _ANGLES + phases)).sum(axis=0))
    return np.column_stack([radii * np.cos(_ANGLES) * aspect, radii * np.sin(_ANGLES)])


def _path(rng: Generator, length: float, bend: float, heading: float = 0) -> np.ndarray:
    """From the origin. `bend` is the typical turn in radians per unit of length."""
    turns = ndimage.gaussian_filter1d(rng.normal(size=32), 3) * 3.2 * bend * length / 32
    headings = heading + np.cumsum(turns)
    return np.cumsum(np.column_stack([np.cos(headings), np.sin(headings)]), axis=0) * length / 32


def _ribbon(path: np.ndarray, radii: np.ndarray) -> np.ndarray:
    tangents = np.gradient(path, axis=0)
    normals = tangents[:, ::-1] * (1, -1) / np.linalg.norm(tangents, axis=1, keepdims=True)
    return np.vstack([path + normals * radii[:, None], (path - normals * radii[:, None])[::-1]])


def ovals(rng: Generator) -> Shape:
    """Nuclei, eggs, yeast, colonies and droplets."""
    longest = rng.choice([1.05, 1.4, 2, 3], p=[0.25, 0.35, 0.27, 0.13])
    roughness = rng.choice([0.005, 0.03, 0.06])
    return lambda: [_blob(rng, rng.uniform(1 + 0.3 * (longest - 1), longest), roughness)]


def blobs(rng: Generator) -> Shape:
    """Spread cells, and lobed or bean-shaped nuclei."""
    longest, roughness = rng.uniform(1.1, 2.5), rng.uniform(0.06, 0.2)
    smoothness, curl = rng.uniform(0.6, 1.6), rng.choice([0, 0.3, 0.7])

    def draw() -> list[np.ndarray]:
        outline = _blob(rng, rng.uniform(1, longest), roughness, smoothness)
        outline[:, 1] += rng.normal(0, curl) * np.square(outline[:, 0])
        return [outline]

    return draw


def crystals(rng: Generator) -> Shape:
    """Grains and particles with corners."""
    corners, longest, jitter = rng.integers(3, 8), rng.uniform(1, 2.5), rng.uniform(0, 0.3)

    def draw() -> list[np.ndarray]:
        angles = (np.arange(corners) + 0.5 + rng.normal(0, jitter, corners)) * 2 * np.pi / corners
        return [0.6 * np.column_stack([np.cos(angles) * rng.uniform(1, longest), np.sin(angles)])]

    return draw


def rods(rng: Generator) -> Shape:
    """Bacteria, fission yeast and mitochondria."""
    typical, bend = rng.uniform(2, 5.5), rng.choice([0.01, 0.05, 0.2])

    def draw() -> list[np.ndarray]:
        path = _path(rng, typical * np.exp(rng.normal(0, 0.3)) - 0.7, bend)
        path -= path.mean(axis=0)
        cap = _blob(rng, 1, 0)
        return [_ribbon(path, np.full(len(path), 0.5)), cap + path[0], cap + path[-1]]

    return draw


def worms(rng: Generator) -> Shape:
    """Nematodes, larvae and filaments."""
    typical, bend, taper = rng.uniform(6, 16), rng.uniform(0.05, 0.35), rng.uniform(0.15, 0.6)

    def draw() -> list[np.ndarray]:
        path = _path(rng, typical * np.exp(rng.normal(0, 0.2)), bend)
        radii = 0.5 * np.sin(np.linspace(0.05, np.pi - 0.01, len(path))) ** taper
        return [_ribbon(path - path.mean(axis=0), radii)]

    return draw


def spindles(rng: Generator) -> Shape:
    """Fibroblasts and muscle cells."""
    typical, bend, taper = rng.uniform(2.5, 7), rng.uniform(0.02, 0.2), rng.uniform(0.7, 3)

    def draw() -> list[np.ndarray]:
        path = _path(rng, typical * np.exp(rng.normal(0, 0.35)), bend)
        along = np.linspace(0, 1, len(path)) ** np.exp(rng.normal(0, 0.3))
        ripple = np.exp(0.4 * ndimage.gaussian_filter1d(rng.normal(size=len(path)), 2))
        radii = 0.05 + 0.45 * np.abs(np.sin(np.pi * along)) ** taper * ripple
        return [_ribbon(path - path.mean(axis=0), radii)]

    return draw


def stars(rng: Generator) -> Shape:
    """Cells with arms: neurons, glia, macrophages and migrating cells."""
    most_arms, reach = rng.integers(2, 8), rng.uniform(0.8, 2.8)
    tip, web, fans = rng.uniform(0.03, 0.09), rng.uniform(0.2, 0.8), rng.choice([0, 0.3])

    def draw() -> list[np.ndarray]:
        parts = [_blob(rng, rng.uniform(1, 1.6), 0.08)]
        for _ in range(rng.integers(0, most_arms + 1)):
            length = reach * np.exp(rng.normal(0, 0.4))
            path = _path(rng, length, 0.3, rng.uniform(0, 2 * np.pi))
            along = np.linspace(0, length, len(path))
            radii = tip + 0.5 * np.exp(-along / web)
            if rng.random() < fans:
                radii += rng.uniform(0.1, 0.4) * (along / length) ** 4
            parts.append(_ribbon(path, radii))
            if length > 2 and rng.random() < 0.5:
                branch = path[16] + _path(rng, length / 3, 0.4, rng.uniform(0, 2 * np.pi))
                parts.append(_ribbon(branch, np.full(len(branch), tip)))
        return parts

    return draw
