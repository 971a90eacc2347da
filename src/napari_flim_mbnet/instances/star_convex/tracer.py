"""Find the best closed, star-shaped outline around a point, by dynamic programming.

The image is sampled along rays, at radii that grow by a fixed ratio, so the search is the same at
every size. The rays are then recentred and stretched to the outline found, and it is run again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from napari_flim_mbnet.compiled import rasterization as shapes
from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.compiled.rasterization import find_spans
from napari_flim_mbnet.compiled.threads import by_rows, in_parts
from napari_flim_mbnet.instances.star_convex import rays as fan
from napari_flim_mbnet.instances.star_convex.ray_simd import SPAN
from napari_flim_mbnet.instances.star_convex.rays import RADII, RAYS, best_loop, support

_ROUNDS = 3
_ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
_SINES, _COSINES = np.sin(_ANGLES), np.cos(_ANGLES)
_LEAST_SEEDS = 100  # that are worth a thread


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
    at_frame: np.ndarray
    """Whether it comes within half a pixel of the image's outermost ones."""

    def take(self, which: np.ndarray | list[int]) -> "Contours":
        return Contours(*(field[which] for field in self))

    def rescaled(self, ratio: float, corner: np.ndarray | float = 0) -> "Contours":
        """The outlines of a window that starts at `corner`, on a grid `ratio` times as fine."""
        polygons = (self.polygons + corner + 0.5) * ratio - 0.5
        return self._replace(polygons=polygons, radius=self.radius * ratio)

    @classmethod
    def joined(cls, parts: Sequence["Contours"]) -> "Contours":
        nothing = cls(np.empty((0, RAYS, 2)), *np.empty((5, 0)), np.empty(0, bool))  # type: ignore[call-arg]
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))


class StarConvexTracer:
    """Finds outlines in a levelled (C, H, W) image.

    The (H, W) `likeness` says in -1..1 how much each pixel is like an object.
    """

    def __init__(self, channels: np.ndarray, likeness: np.ndarray) -> None:
        self.likeness = np.ascontiguousarray(likeness, np.float32)
        (height, width), self._depth = likeness.shape, len(channels) + 1
        # Samples at the frame read the pixels past it, and give them no weight.
        self._pixels = np.empty(((height + 1) * width + 1) * self._depth + SPAN, np.float32)
        self._pixels[likeness.size * self._depth :] = 0
        pixels = self._pixels[: likeness.size * self._depth].reshape(height, width, -1)

        def interleave(first: int, end: int) -> None:
            for index, plane in enumerate((likeness, *channels)):
                pixels[first:end, :, index] = plane[first:end]

        by_rows(interleave, height, width // 4)

    def trace(self, seeds: np.ndarray, frames: np.ndarray | None = None) -> Contours:
        """Outline an object for each of the (N, 3) seeds: a row, a column and the expected radius.

        Where the image is a patchwork, the (N, 4) `frames` are each seed's piece of it: its top and
        left, and the row and column past its end.
        """
        (height, width), jobs = self.likeness.shape, np.empty((len(seeds), 7))
        jobs[:, :3], jobs[:, 3:] = seeds, (0, 0, height, width) if frames is None else frames
        polygons, traits = np.empty((len(seeds), RAYS, 2)), np.empty((len(seeds), 6))
        image = self._pixels, self.likeness.ravel(), height, width, self._depth

        def work(part: slice) -> None:
            rooms = fan.make_room(self._depth), shapes.make_room(height, RAYS)
            _trace_all(*image, jobs[part], *rooms, polygons[part], traits[part])

        in_parts(work, len(seeds), _LEAST_SEEDS)
        return Contours(polygons, *traits.T[:5], traits[:, 5] > 0)  # type: ignore[call-arg]


@jit(fastmath=True, error_model="numpy")
def _trace_all(
    pixels: np.ndarray,
    likeness: np.ndarray,
    height: int,
    width: int,
    depth: int,
    jobs: np.ndarray,
    ray_room: tuple,
    span_room: tuple,
    polygons: np.ndarray,
    traits: np.ndarray,
) -> None:
    rays, frame = np.empty((2, RAYS + 1), np.float32), np.empty(4, np.float32)
    path = np.empty(RAYS, np.int64)
    crossings, spans = span_room
    for index in range(len(jobs)):
        polygon, job = polygons[index], jobs[index]
        row, column, radius = int(job[0]), int(job[1]), job[2]
        frame[0], frame[2] = job[3] - row, job[5] - row - 1
        frame[1], frame[3] = job[4] - column, job[6] - column - 1
        y, x, size = job[0] - row, job[1] - column, 0.0
        yy, xx, yx, origin = 1.0, 1.0, 0.0, (row * width + column) * depth
        for _ in range(_ROUNDS):
            # The covariance's square root, scaled to keep areas.
            yy, xx, root = _widened(yy, xx, yx)
            scale = radius / np.sqrt(root * (yy + xx + 2 * root))
            for ray in range(RAYS):
                rays[0, ray] = scale * ((yy + root) * _SINES[ray] + yx * _COSINES[ray])
                rays[1, ray] = scale * (yx * _SINES[ray] + (xx + root) * _COSINES[ray])
            rays[0, RAYS], rays[1, RAYS] = y, x
            best_loop(pixels, (width * depth, depth), origin, frame, rays, ray_room, path)
            for ray in range(RAYS):
                polygon[ray, 0] = y + rays[0, ray] * RADII[path[ray] + 1]
                polygon[ray, 1] = x + rays[1, ray] * RADII[path[ray] + 1]
            y, x, size, yy, xx, yx = _moments(polygon)

        at_frame, total, squares = False, 0.0, 0.0
        for ray in range(RAYS):
            down, across = polygon[ray, 0], polygon[ray, 1]
            at_frame |= (
                min(down - frame[0], across - frame[1], frame[2] - down, frame[3] - across) <= 0.5
            )
            polygon[ray, 0], polygon[ray, 1] = down + row, across + column
            down, across = down - y, across - x
            square = down * down * xx - 2 * down * across * yx + across * across * yy
            total, squares = total + np.sqrt(square), squares + square
        inside, area = np.float32(0), 0
        for span in range(find_spans(polygon, height, width, crossings, spans)):
            area += numba.int64(spans[span, 1] - spans[span, 0])
            for pixel in range(spans[span, 0], spans[span, 1]):
                inside += likeness[pixel]
        mean, spread = (yy + xx) / 2, np.sqrt((yy - xx) * (yy - xx) / 4 + yx * yx)
        yy, xx, root = _widened(yy, xx, yx)
        traits[index, 0] = support(ray_room, path) - 0.03 * np.log((yy + xx) / (2 * root))
        traits[index, 1] = size
        traits[index, 2] = np.log((mean + spread) / (mean - spread)) / 2
        traits[index, 3] = np.sqrt(max(RAYS * squares / (total * total) - 1, 0.0))
        traits[index, 4] = inside / max(area, 1)
        traits[index, 5] = at_frame


@jit(fastmath=True, error_model="numpy")
def _moments(polygon: np.ndarray) -> tuple[float, float, float, float, float, float]:
    """A polygon's centroid, equivalent radius and covariance (yy, xx, yx), by Green's theorem."""
    area = y = x = yy = xx = yx = 0.0
    for index in range(len(polygon)):
        y0, x0 = polygon[index - 1, 0], polygon[index - 1, 1]
        y1, x1 = polygon[index, 0], polygon[index, 1]
        cross = x0 * y1 - x1 * y0
        area += cross / 2
        y += (y0 + y1) * cross / 6
        x += (x0 + x1) * cross / 6
        yy += (y0 * y0 + y0 * y1 + y1 * y1) * cross / 12
        xx += (x0 * x0 + x0 * x1 + x1 * x1) * cross / 12
        yx += (x0 * y1 + 2 * x0 * y0 + 2 * x1 * y1 + x1 * y0) * cross / 24
    y, x = y / area, x / area
    return y, x, np.sqrt(abs(area) / np.pi), yy / area - y * y, xx / area - x * x, yx / area - y * x


@jit(error_model="numpy")
def _widened(yy: float, xx: float, yx: float) -> tuple[float, float, float]:
    """A covariance's diagonal with a little added against slivers, and its determinant's root."""
    yy, xx = yy + 0.02 * (yy + xx), xx + 0.02 * (yy + xx)
    return yy, xx, np.sqrt(yy * xx - yx * yx)
