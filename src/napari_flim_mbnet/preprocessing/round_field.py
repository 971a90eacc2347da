"""Find the circle of an eyepiece, or the rim of a dish or a well. The specimen lies inside it.

Circles are drawn through triples of edge pixels in a small copy of the image (RANSAC). One counts
if an edge follows it for most of its length within the frame.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.preprocessing.binning import shrink
from napari_flim_mbnet.preprocessing.sampling import quantiles

_SIDE = 128  # pixels that the shorter side of the small copy has at least
_LEAST_SIDE = 256  # a smaller picture shows one object rather than a whole dish
_TRIPLES, _MOST_TRIED = 2000, 6
_EDGES = 0.25  # the share of pixels with the steepest gradients, which count as edges
_ALIGNED = 0.95  # the least cosine between an edge's gradient and the radius
_LEAST_RADIUS, _LEAST_ARC = 0.3, 0.5  # of the shorter side
_MOST_RADIUS = 1.5  # of the longer side
_LEAST_OBJECTS = 4  # that fit side by side across the circle
_LEAST_INSIDE, _MOSTLY_INSIDE = 0.2, 0.55  # of the frame
_CORNER = 0.05  # of the frame: too little to tell what it holds
_RIM_WIDTH = 5  # pixels of the small copy
_FOLLOWED = 0.8  # the share of the arc that an edge follows
_RIM = 0.15  # of the radius: how far inwards further rings are sought
_RING = 0.5  # the share of the arc that such a ring follows


class Circle(NamedTuple):
    row: float
    column: float
    radius: float

    def inside(self, rows: range, columns: range) -> np.ndarray:
        """The (h, w) pixels of a window that lie in the circle."""
        down = np.square(np.asarray(rows) - self.row)
        across = np.square(np.asarray(columns) - self.column)
        return across <= (self.radius**2 - down)[:, None]


class _Edges(NamedTuple):
    normals: np.ndarray
    """(2, h, w) unit gradients, which are 0 away from edges."""
    known: np.ndarray
    """(h, w) where a gradient could be measured."""
    places: np.ndarray
    """The flat indices of the edge pixels, from the steepest on."""


def find_round_field(
    planes: np.ndarray, imaged: np.ndarray | None, object_size: float
) -> Circle | None:
    """The circle within which (C, H, W) planes show the specimen, if there is one.

    The edge of what is already known not to be `imaged` is passed over.
    """
    shorter = min(planes.shape[1:])
    if shorter < _LEAST_SIDE:
        return None
    stride = shorter // (2 * _SIDE)
    scale = 2 * stride
    grey = shrink(planes[:, ::stride, ::stride], 2).mean(axis=0)
    if imaged is not None:
        grey[shrink(imaged[None, ::stride, ::stride], 2)[0] < 1] = np.nan
    edges = _find_edges(grey)
    least_radius = max(_LEAST_RADIUS * min(grey.shape), _LEAST_OBJECTS / 2 * object_size / scale)
    for circle in _proposals(edges, least_radius):
        circle = _refined(edges, _refined(edges, circle))
        if circle.radius < least_radius or not _is_followed(edges, circle):
            continue
        if _holds_the_specimen(grey, edges, circle):
            row, column = np.array(circle[:2]) * scale + stride / 2
            return Circle(row, column, _inner_radius(edges, circle) * scale)
    return None


def _find_edges(grey: np.ndarray) -> _Edges:
    gradients = np.zeros((2, *grey.shape), np.float32)
    # Sobel's operator.
    across = grey[:, :-2] + 2 * grey[:, 1:-1] + grey[:, 2:]
    down = grey[:-2] + 2 * grey[1:-1] + grey[2:]
    gradients[0, 1:-1, 1:-1] = across[2:] - across[:-2]
    gradients[1, 1:-1, 1:-1] = down[:, 2:] - down[:, :-2]
    steepness = np.sqrt(np.square(gradients).sum(axis=0))
    known = ~np.isnan(steepness)
    (least,) = quantiles(steepness[::3, ::3][known[::3, ::3]], 1 - _EDGES)
    normals = np.divide(gradients, steepness, np.zeros_like(gradients), where=steepness > least)
    places = np.flatnonzero(steepness > least)
    return _Edges(normals, known, places[np.argsort(-steepness.take(places))])


@cache
def _draws() -> np.ndarray:
    """Triples of ranks in 0..1. They lie close together, since a rim is evenly steep."""
    spread = np.random.default_rng(0).uniform(0.6, 1, (3, _TRIPLES))
    return spread * np.linspace(0.1, 1, _TRIPLES) ** 2


def _proposals(edges: _Edges, least_radius: float) -> list[Circle]:
    """Circles through three edge pixels whose gradients all point along its radii."""
    shape, places = edges.known.shape, edges.places
    if not places.size:
        return []
    picks = places[(_draws() * len(places)).astype(int)]
    rows, columns = np.divmod(picks, shape[1])
    # As complex numbers, the circumcentre takes one line.
    points = columns + 1j * rows
    normals = edges.normals[1].take(picks) + 1j * edges.normals[0].take(picks)
    second, third = points[1:] - points[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        twice_area = (second.conj() * third).imag
        offset = (np.abs(second) ** 2 * third - np.abs(third) ** 2 * second) / (2j * twice_area)
        centres, radii = points[0] + offset, np.abs(offset)
        alignment = np.abs(((points - centres) * normals.conj()).real).min(axis=0) / radii
    spread = np.minimum(np.abs(second - third), np.minimum(np.abs(second), np.abs(third)))
    fitting = (alignment > _ALIGNED) & (radii > least_radius) & (radii < _MOST_RADIUS * max(shape))
    chosen = np.flatnonzero(fitting & (spread > least_radius / 2))
    circles = [Circle(centres[k].imag, centres[k].real, radii[k]) for k in chosen]
    shares = _first_impressions(edges, np.array(circles).reshape(-1, 3))
    best = np.argsort(-shares, kind="stable")[:_MOST_TRIED]
    return [circles[k] for k in best if shares[k] > _FOLLOWED / 2]


def _first_impressions(edges: _Edges, circles: np.ndarray) -> np.ndarray:
    """(N,) the share of a few places on each of (N, 3) circles that lie on an aligned edge."""
    cosines, seen = _along(edges, circles[:, :2].T[..., None], circles[:, 2:], 96)
    return (np.abs(cosines) > _ALIGNED).sum(axis=1) / seen.sum(axis=1).clip(8)


def _along(
    edges: _Edges, centre: np.ndarray, radii: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """At `count` places on each circle: the cosine of gradient and radius, and if it is seen."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    sines, cosines = np.sin(angles), np.cos(angles)
    rows = np.rint(centre[0] + radii * sines).astype(int)
    columns = np.rint(centre[1] + radii * cosines).astype(int)
    height, width = edges.known.shape
    seen = (rows > 0) & (rows < height - 1) & (columns > 0) & (columns < width - 1)
    places = np.where(seen, rows * width + columns, 0)
    seen &= edges.known.take(places)
    return edges.normals[0].take(places) * sines + edges.normals[1].take(places) * cosines, seen


def _refined(edges: _Edges, circle: Circle) -> Circle:
    """The least-squares circle (Kåsa's fit) of the aligned edge pixels near a circle."""
    rows, columns = np.divmod(edges.places, edges.known.shape[1])
    offsets = np.array([rows - circle.row, columns - circle.column])
    radii = np.hypot(*offsets)
    aligned = np.abs((offsets * edges.normals[:, rows, columns]).sum(axis=0)) > _ALIGNED * radii
    near = aligned & (np.abs(radii - circle.radius) < 2)
    if near.sum() < 3:
        return circle
    terms = np.column_stack([2 * offsets[:, near].T, np.ones(near.sum())])
    down, across, rest = np.linalg.lstsq(terms, radii[near] ** 2)[0]
    radius = np.sqrt(rest + down**2 + across**2)
    return Circle(circle.row + down, circle.column + across, radius)


def _followed_shares(edges: _Edges, circle: Circle, radii: np.ndarray) -> tuple[np.ndarray, float]:
    """The share of each concentric arc that an edge follows, and the circle's length in view."""
    count = int(2 * np.pi * circle.radius)
    cosines, seen = _along(edges, np.array(circle[:2]), radii[:, None], count)
    return (np.abs(cosines) > _ALIGNED).sum(axis=1) / seen.sum(axis=1).clip(1), seen[0].sum()


def _is_followed(edges: _Edges, circle: Circle) -> bool:
    count = int(2 * np.pi * circle.radius)
    radii = circle.radius + np.array([[0], [-0.7], [0.7]])
    cosines, seen = _along(edges, np.array(circle[:2]), radii, count)
    followed = (np.abs(cosines) > _ALIGNED).any(axis=0)[seen[0]]
    return followed.size > _LEAST_ARC * min(edges.known.shape) and followed.mean() > _FOLLOWED


def _holds_the_specimen(grey: np.ndarray, edges: _Edges, circle: Circle) -> bool:
    """An air bubble is as round as a dish, but the specimen goes on around it."""
    window = tuple(map(range, grey.shape))
    share = circle.inside(*window).mean()
    inside = circle._replace(radius=(1 - _RIM) * circle.radius).inside(*window) & edges.known
    outside = ~circle._replace(radius=circle.radius + _RIM_WIDTH).inside(*window) & edges.known
    if share < _LEAST_INSIDE or not inside.any():
        return False
    if outside.mean() < _CORNER:
        return True
    darkest, middle, brightest = quantiles(grey[outside], 0.05, 0.5, 0.95)
    is_plain_outside = brightest - darkest < abs(np.median(grey[inside]) - middle) / 4
    off_centre = np.hypot(*(np.array(circle[:2]) - np.array(grey.shape) / 2))
    is_edge = np.logical_or(*edges.normals)
    is_calm_outside = is_edge[outside].mean() < is_edge[inside].mean() + _EDGES / 2
    fills_frame = share > _MOSTLY_INSIDE and (off_centre < circle.radius / 4 or is_calm_outside)
    return bool(is_plain_outside or fills_frame)


def _inner_radius(edges: _Edges, circle: Circle) -> float:
    """Where the last of the rings ends that make up the rim."""
    radii = np.arange(circle.radius, (1 - _RIM) * circle.radius, -0.5)
    shares, _ = _followed_shares(edges, circle, radii)
    return float(radii[shares > _RING].min(initial=circle.radius))
