"""Find the best closed, star-shaped outline around a point, by dynamic programming.

The image is sampled along rays, at radii that grow by a fixed ratio, so the search is the same at
every size. The rays are then recentred and stretched to the outline found, and it is run again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

_ROUNDS = 3
_RAYS = 32
_STEPS = 26
_RADII = np.geomspace(0.4, 2.1, _STEPS + 2)  # times the expected radius
_ANGLES = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
_DIRECTIONS = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)])
_STIFFNESS = 0.02  # the cost of a step in radius between neighbouring rays
_HALF_EDGE = 0.15  # the levelled contrast that earns half of an edge's score
_FRAME_EDGE = 0.35  # the score of running along the image's frame


class Contours(NamedTuple):
    """N outlines, each with what describes it."""

    polygons: np.ndarray
    """(N, rays, 2) corners in (row, column)."""
    support: np.ndarray
    """How well edges and likeness support it: about 0 to 1."""
    radius: np.ndarray
    """Of the disk with the same area."""
    elongation: np.ndarray
    """The logarithm of the ratio of its axes."""
    roughness: np.ndarray
    """How far it strays from an ellipse, as a share of the radius."""
    likeness: np.ndarray
    """The mean likeness inside it."""

    def take(self, which: np.ndarray | list[int]) -> "Contours":
        return Contours(*(field[which] for field in self))

    def rescaled(self, ratio: float, corner: np.ndarray | float = 0) -> "Contours":
        """The outlines of a window that starts at `corner`, on a grid `ratio` times as fine."""
        polygons = (self.polygons + corner + 0.5) * ratio - 0.5
        return self._replace(polygons=polygons, radius=self.radius * ratio)

    @classmethod
    def joined(cls, parts: Sequence["Contours"]) -> "Contours":
        nothing = cls(np.empty((0, _RAYS, 2)), *np.empty((5, 0)))
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def trace(image: np.ndarray, seeds: np.ndarray) -> Contours:
    """Outline an object for each of the (N, 3) seeds: a row, a column and the expected radius.

    `image` is (H, W, C + 1): levelled channels, then a likeness to objects in -1..1.
    """
    polygons, traits = np.empty((len(seeds), _RAYS, 2)), np.empty((len(seeds), 5))
    pixels = np.ascontiguousarray(image, np.float32)
    _trace_all(pixels, np.ascontiguousarray(seeds, np.float64), polygons, traits)
    return Contours(polygons, *traits.T)


@numba.njit(cache=True, nogil=True)
def _trace_all(
    image: np.ndarray, seeds: np.ndarray, polygons: np.ndarray, traits: np.ndarray
) -> None:
    for index in range(len(seeds)):
        polygon = polygons[index]
        support = _trace(image, seeds[index, 0], seeds[index, 1], seeds[index, 2], polygon)
        y, x, radius, yy, xx, yx = _moments(polygon)
        mean = (yy + xx) / 2
        spread = np.sqrt(((yy - xx) / 2) ** 2 + yx * yx)
        down, across = polygon[:, 0] - y, polygon[:, 1] - x
        reach = np.sqrt(down * down * xx - 2 * down * across * yx + across * across * yy)
        pixels = rasterise(polygon, image.shape[0], image.shape[1])
        likeness = 0.0
        for pixel in pixels:
            likeness += image[pixel // image.shape[1], pixel % image.shape[1], -1] / len(pixels)
        elongation = np.log((mean + spread) / (mean - spread)) / 2
        traits[index] = (support, radius, elongation, reach.std() / reach.mean(), likeness)


@numba.njit(cache=True, nogil=True)
def rasterise(polygon: np.ndarray, height: int, width: int) -> np.ndarray:
    """The flat indices of the pixels whose centres a polygon holds."""
    top, bottom = (
        max(int(np.ceil(polygon[:, 0].min())), 0),
        min(int(polygon[:, 0].max()), height - 1),
    )
    pixels = np.empty(max(bottom - top + 1, 0) * int(np.ptp(polygon[:, 1]) + 2), np.int64)
    crossings = np.empty(len(polygon))
    count = 0
    for y in range(top, bottom + 1):
        found = 0
        for index in range(len(polygon)):
            y0, x0 = polygon[index - 1, 0], polygon[index - 1, 1]
            y1, x1 = polygon[index, 0], polygon[index, 1]
            if (y0 > y) != (y1 > y):
                x, place = x0 + (y - y0) * (x1 - x0) / (y1 - y0), found
                while place and crossings[place - 1] > x:
                    crossings[place] = crossings[place - 1]
                    place -= 1
                crossings[place] = x
                found += 1
        for index in range(0, found, 2):
            left, right = np.ceil(crossings[index]), np.floor(crossings[index + 1])
            for column in range(max(int(left), 0), min(int(right) + 1, width)):
                pixels[count] = y * width + column
                count += 1
    return pixels[:count]


@numba.njit(cache=True, nogil=True)
def _trace(image: np.ndarray, y: float, x: float, radius: float, polygon: np.ndarray) -> float:
    """Fill `polygon`, and return its support."""
    rays = _DIRECTIONS * radius
    for _round in range(_ROUNDS):
        merit, likeness = _merits(image, y, x, rays)
        path = _best_loop(merit)
        score = 0.0
        for ray in range(_RAYS):
            step = path[ray]
            polygon[ray, 0] = y + rays[ray, 0] * _RADII[step + 1]
            polygon[ray, 1] = x + rays[ray, 1] * _RADII[step + 1]
            score += merit[ray, step] - _STIFFNESS * (step - path[ray - 1]) ** 2 / 2
            # An outline should stand out from other radii, and enclose what looks like an object.
            score += 0.2 * likeness[ray, step] - 0.4 * merit[ray].mean()
        y, x, _, yy, xx, yx = _moments(polygon)
        # The covariance's square root, scaled to keep areas. A little is added against slivers.
        yy, xx = yy + 0.02 * (yy + xx), xx + 0.02 * (yy + xx)
        root = np.sqrt(yy * xx - yx * yx)
        scale = radius / np.sqrt(root * (yy + xx + 2 * root))
        for ray in range(_RAYS):
            down, across = _DIRECTIONS[ray]
            rays[ray, 0] = scale * ((yy + root) * down + yx * across)
            rays[ray, 1] = scale * (yx * down + (xx + root) * across)
    return score / _RAYS - 0.03 * np.log((yy + xx) / (2 * root))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _merits(
    image: np.ndarray, y0: float, x0: float, rays: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(rays, steps): the merit of an outline there, and the mean likeness inside it."""
    height, width, depth = image.shape
    merit, likeness = np.empty((_RAYS, _STEPS)), np.empty((_RAYS, _STEPS))
    samples, sums = np.empty((_STEPS + 2, depth)), np.zeros(_STEPS + 3)
    for ray in range(_RAYS):
        frame = -1
        for k in range(_STEPS + 2):
            y, x = y0 + rays[ray, 0] * _RADII[k], x0 + rays[ray, 1] * _RADII[k]
            if frame < 0 and not (-0.5 <= y <= height - 0.5 and -0.5 <= x <= width - 0.5):
                frame = k
            y, x = min(max(y, 0), height - 1), min(max(x, 0), width - 1)
            i, j = int(y), int(x)
            below, right, v, u = min(i + 1, height - 1), min(j + 1, width - 1), y - i, x - j
            for c in range(depth):
                upper = image[i, j, c] * (1 - u) + image[i, right, c] * u
                lower = image[below, j, c] * (1 - u) + image[below, right, c] * u
                samples[k, c] = upper * (1 - v) + lower * v
            sums[k + 1] = sums[k] + samples[k, depth - 1]
        for k in range(_STEPS):
            squares = 0.0
            for c in range(depth - 1):
                squares += (samples[k + 2, c] - samples[k, c]) ** 2
            edge = np.sqrt(squares / (depth - 1)) / _RADII[k + 1]
            low, high = max(k - 3, 0), min(k + 6, _STEPS + 2)
            within = (sums[k + 1] - sums[low]) / (k + 1 - low)
            beyond = (sums[high] - sums[k + 2]) / (high - k - 2)
            merit[ray, k] = edge / (edge + _HALF_EDGE) + (within - beyond) / 4
            likeness[ray, k] = sums[k + 1] / (k + 1)
        if 0 <= frame <= _STEPS:
            merit[ray, max(frame - 1, 0)] = _FRAME_EDGE
    return merit, likeness


@numba.njit(cache=True, nogil=True, fastmath=True)
def _best_loop(merit: np.ndarray) -> np.ndarray:
    """The step on each ray. The path runs in before the first ray and on after the last, which
    closes it without a search over its start."""
    lead = _RAYS // 4
    total, ahead = np.zeros(_STEPS), np.zeros(_STEPS)
    back = np.empty((_RAYS + 2 * lead, _STEPS), np.int64)
    for turn in range(len(back)):
        ray = (turn - lead) % _RAYS
        for step in range(_STEPS):
            best, source = -1e30, step
            for before in range(max(step - 3, 0), min(step + 4, _STEPS)):
                value = total[before] - _STIFFNESS * (before - step) ** 2
                if value > best:
                    best, source = value, before
            ahead[step], back[turn, step] = best + merit[ray, step], source
        total, ahead = ahead, total
    path = np.empty(len(back), np.int64)
    step = int(np.argmax(total))
    for turn in range(len(back) - 1, -1, -1):
        path[turn] = step
        step = back[turn, step]
    return path[lead:-lead]


@numba.njit(cache=True, nogil=True)
def _moments(polygon: np.ndarray) -> tuple[float, float, float, float, float, float]:
    """A polygon's centroid, equivalent radius and covariance (yy, xx, yx), by Green's theorem."""
    area = y = x = yy = xx = yx = 0.0
    for index in range(len(polygon)):
        y0, x0 = polygon[index - 1]
        y1, x1 = polygon[index]
        cross = x0 * y1 - x1 * y0
        area += cross / 2
        y += (y0 + y1) * cross / 6
        x += (x0 + x1) * cross / 6
        yy += (y0 * y0 + y0 * y1 + y1 * y1) * cross / 12
        xx += (x0 * x0 + x0 * x1 + x1 * x1) * cross / 12
        yx += (x0 * y1 + 2 * x0 * y0 + 2 * x1 * y1 + x1 * y0) * cross / 24
    y, x = y / area, x / area
    return y, x, np.sqrt(abs(area) / np.pi), yy / area - y * y, xx / area - x * x, yx / area - y * x
