"""Label images of synthetic specimens: objects that lie apart, in clumps or in sheets."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage, spatial
from skimage import measure, segmentation

from napari_flim_mbnet.flim.network.architecture import THICKNESS
from pretraining import shapes

SIDE = 320

# Each family's share of the specimens, and its objects' width in thicknesses.
_FAMILIES = {
    shapes.ovals: (0.34, 0.9),
    shapes.blobs: (0.17, 1.0),
    shapes.crystals: (0.04, 1.0),
    shapes.rods: (0.13, 0.72),
    shapes.worms: (0.07, 0.72),
    shapes.spindles: (0.11, 1.0),
    shapes.stars: (0.14, 1.2),
}
_SHEETS = 0.18  # of all specimens


def layout(rng: Generator) -> np.ndarray:
    """A (SIDE, SIDE) label image with at least two objects, each in one piece."""
    while True:
        labels = _sheet(rng) if rng.random() < _SHEETS else _scattered(rng)
        labels = _largest_pieces(labels)
        if labels.max() > 1:
            return labels


def _noise(rng: Generator, grain: float) -> np.ndarray:
    """Smooth, with a deviation near 1, and with features about `grain` pixels apart."""
    coarse = rng.normal(size=(int(SIDE / grain) + 2,) * 2).astype(np.float32)
    return np.asarray(Image.fromarray(coarse).resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def _scattered(rng: Generator) -> np.ndarray:
    shares = [share for share, _ in _FAMILIES.values()]
    families = rng.choice(list(_FAMILIES), 1 + (rng.random() < 0.25), p=shares)
    kinds = [(family(rng), _FAMILIES[family][1] * THICKNESS) for family in families]
    spread = rng.choice([0.06, 0.15, 0.28, 0.5], p=[0.2, 0.35, 0.3, 0.15])
    cover = rng.choice([0.02, 0.07, 0.2, 0.4, 0.8], p=[0.1, 0.2, 0.27, 0.25, 0.18])
    clumping, buds = rng.choice([0, 0.4, 0.8, 0.97]), rng.choice([0, 0.3], p=[0.85, 0.15])
    overlap, occluding = rng.choice([0.02, 0.1, 0.25]), rng.random() < 0.3
    disorder = rng.choice([0.12, 0.4, 3.0])
    headings = _noise(rng, 150) + rng.uniform(0, np.pi)

    labels, contested = np.zeros((SIDE, SIDE), np.int32), np.zeros((SIDE, SIDE), bool)
    placed: list[np.ndarray] = []
    covered = 0
    for _ in range(330):
        draw, width = kinds[rng.integers(len(kinds))]
        width *= np.exp(np.clip(rng.normal(0, spread), -0.9, 0.9))
        width *= rng.uniform(0.4, 0.7) if rng.random() < buds else 1
        joins = bool(placed) and rng.random() < clumping
        place = placed[rng.integers(len(placed))] if joins else rng.uniform(0, SIDE, 2)
        heading = headings[*place.clip(0, SIDE - 1).astype(int)] + rng.normal(0, disorder)
        rows, columns = _rasterize(draw(), width, heading)
        # An object that joins a clump slides out of it until it fits.
        direction = rng.normal(size=2)
        direction /= np.linalg.norm(direction)
        for distance in range(8, 70, 2) if joins else (0,):
            centre = place + distance * direction
            ys, xs = rows + int(centre[0]), columns + int(centre[1])
            seen = (ys >= 0) & (ys < SIDE) & (xs >= 0) & (xs < SIDE)
            ys, xs = ys[seen], xs[seen]
            taken = labels[ys, xs] > 0
            if len(ys) > 10 and taken.sum() <= overlap * len(ys):
                placed.append(centre)
                contested[ys[taken], xs[taken]] = not occluding
                labels[ys, xs] = len(placed)
                covered += len(ys)
                break
        if covered > cover * SIDE**2 and len(placed) > 3:
            break

    # Soft objects press against each other, and share what both would cover.
    squeezed = labels > 0
    if rng.random() < 0.35:
        radius = rng.uniform(2, 5)
        grown = ndimage.distance_transform_edt(~squeezed) <= radius
        squeezed |= ndimage.distance_transform_edt(grown) > radius
    return segmentation.expand_labels(labels * ~contested, 12) * squeezed


def _rasterize(
    polygons: list[np.ndarray], width: float, heading: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of an object's pixels, around 0."""
    cosine, sine = np.cos(heading), np.sin(heading)
    polygons = [polygon @ [[cosine, sine], [-sine, cosine]] * width for polygon in polygons]
    reach = int(max(np.abs(polygon).max() for polygon in polygons)) + 2
    canvas = Image.new("1", (2 * reach, 2 * reach))
    pen = ImageDraw.Draw(canvas)
    for polygon in polygons:
        pen.polygon((polygon + reach).ravel().tolist(), fill=1)
    rows, columns = np.nonzero(np.asarray(canvas))
    return rows - reach, columns - reach


def _sheet(rng: Generator) -> np.ndarray:
    """Epithelia, plant tissue, fat and muscle: the cells of a warped Voronoi diagram."""
    stretch, spacing = rng.choice([1, 1.3, 2, 3.5], p=[0.45, 0.3, 0.17, 0.08]), 1.15 * THICKNESS
    steps = np.array([spacing * stretch**0.8, spacing / stretch**0.2])
    seeds = np.mgrid[-3 : SIDE / steps[0] + 3 : 0.87, -3 : SIDE / steps[1] + 3]
    seeds[1, ::2] += 0.5
    seeds = seeds.reshape(2, -1).T
    seeds += rng.normal(0, rng.uniform(0.08, 0.4), seeds.shape)
    wobble, swell = rng.choice([0.2, 1, 2.2]), rng.choice([0, 6, 14])
    places = np.indices((SIDE, SIDE)) + [
        wobble * _noise(rng, 9) + swell * _noise(rng, 70) for _ in range(2)
    ]
    distances, nearest = spatial.KDTree(seeds).query(places.reshape(2, -1).T / steps)
    owners = np.arange(len(seeds))
    if rng.random() < 0.35:  # some cells are several times as large, and not convex
        neighbours = spatial.KDTree(seeds).query(seeds, 2)[1][:, 1]
        for seed in np.flatnonzero(rng.random(len(seeds)) < rng.uniform(0.2, 0.8)):
            owners[owners == owners[seed]] = owners[neighbours[seed]]
    labels = (owners[nearest] + 1).reshape(SIDE, SIDE)
    if rng.random() < 0.4:  # islands
        pixels = (seeds * steps).clip(0, SIDE - 1).astype(int)
        present = _noise(rng, rng.uniform(30, 110))[*pixels.T] > rng.uniform(-1, 0.5)
        labels *= present[labels - 1] & (distances.reshape(SIDE, SIDE) < rng.uniform(0.6, 1))
    if rng.random() < 0.45:  # round corners, or walls between the cells
        radius, wall = rng.uniform(1, 5), rng.uniform(-1.2, 0.8)
        depth = ndimage.distance_transform_edt(~segmentation.find_boundaries(labels))
        labels *= ndimage.distance_transform_edt(depth < radius) <= radius - wall
    return labels


def _largest_pieces(labels: np.ndarray) -> np.ndarray:
    pieces = measure.label(labels, connectivity=1)
    areas, owners = np.bincount(pieces.ravel()), np.zeros(pieces.max() + 1, int)
    owners[pieces] = labels
    largest = np.zeros(labels.max() + 1, int)
    np.maximum.at(largest, owners, areas)
    kept = (areas == largest[owners]) & (owners > 0) & (areas > 8)
    return (np.cumsum(kept) * kept)[pieces]
