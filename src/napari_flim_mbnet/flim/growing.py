"""Grow the object markers into whole objects, without knowing how large those are."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage.measure import points_in_poly

from napari_flim_mbnet.exposure import Exposure
from napari_flim_mbnet.objects.contours import Contours, trace
from napari_flim_mbnet.scaling import shrink

_STARTS = np.array([(0, 0), (0.5, 0.5), (0.5, -0.5), (-0.5, 0.5), (-0.5, -0.5)])  # in radii
_REACH = 40  # pixels of a pyramid level around a click that an outline can reach
_MOST_VOTES = 12  # clicks of a class that try every size; the others try the size that won
_MOST_COLOURS = 32  # of objects, and of background
_RADII = np.exp(np.arange(0.5, 8, 0.05))


class Click(NamedTuple):
    """A marked place. A long stroke is several."""

    image: int
    point: np.ndarray
    label: int
    """0 is background, and classes count from 1."""


class Grown(NamedTuple):
    """The outline of the object under a click, in the image's own pixels."""

    click: Click
    polygon: np.ndarray
    radius: float
    merit: float


def polarity(images: Sequence[np.ndarray], clicks: Sequence[Click]) -> Literal[-1, 1]:
    """1 if the objects, and whatever else stands out, are brighter than the ground, else -1."""
    vote = 0.0
    for index, image in enumerate(images):
        low, ground, high = np.quantile(image[:, ::4, ::4].mean(axis=0), [0.01, 0.5, 0.99])
        for click in clicks:
            if click.image == index and click.label:
                vote += np.sign(image[:, *click.point].mean() + (low + high) / 2 - 2 * ground)
    return 1 if vote > 0 else -1


def grow(
    images: Sequence[np.ndarray], clicks: Sequence[Click], diameter: float | None
) -> list[Grown]:
    """Outline the object under each object click, in raw (C, H, W) images.

    Each click proposes outlines of every size. The size that the clicks of a class support best
    together then decides among each click's proposals. A given `diameter` takes that size's place.
    """
    search = _Search(images, clicks)
    grown = []
    for label in sorted({click.label for click in clicks} - {0}):
        own = [click for click in clicks if click.label == label]
        voters = [] if diameter else range(0, len(own), -(-len(own) // _MOST_VOTES))
        proposals = {index: search.propose(own[index]) for index in voters}
        votes = [_merits(found).max(axis=0, initial=-3) for found in proposals.values()]
        size = np.abs(_RADII - diameter / 2).argmin() if diameter else np.sum(votes, 0).argmax()
        for index, click in enumerate(own):
            found = proposals[index] if index in proposals else search.propose(click, _RADII[size])
            merits = _merits(found, 0.3 if diameter else 0.1)[:, size]
            if merits.max(initial=-3) > -1:
                best = merits.argmax()
                grown.append(Grown(click, found.polygons[best], found.radius[best], merits[best]))
    return grown


def _merits(contours: Contours, firmness: float = 0.1) -> np.ndarray:
    """(contours, `_RADII`): each outline's support, less a bounded cost for being another size."""
    gap = np.log(contours.radius[:, None] / _RADII)
    return contours.support[:, None] - firmness * np.minimum((gap / 0.4) ** 2, 9)


class _Search:
    """Pyramids of the marked images, and the colours of the clicks at each level."""

    def __init__(self, images: Sequence[np.ndarray], clicks: Sequence[Click]) -> None:
        self.clicks = clicks
        self.pyramids = [[image] for image in images]
        for pyramid in self.pyramids:
            while min(pyramid[-1].shape[1:]) >= 48:
                pyramid.append(shrink(pyramid[-1], 2))
        views = [
            shrink(next((p for p in pyramid if p[0].size < 500_000), pyramid[-1]), 1)
            for pyramid in self.pyramids
        ]
        exposure = Exposure.learn(views, polarity(images, clicks))
        self.levellings = [exposure.levelling(view) for view in views]
        examples = some_of_each(clicks)
        self.is_object = np.array([min(click.label, 1) for click in examples])
        self.colours = [
            np.array([self._colour(click, level) for click in examples])
            for level in range(max(map(len, self.pyramids)))
        ]

    def _window(self, click: Click, level: int, reach: int) -> tuple[np.ndarray, np.ndarray]:
        """The levelled (h, w, C) surroundings of a click, and their corner."""
        centre = click.point >> level
        corner = np.maximum(centre - reach, 0)
        rows, columns = map(slice, corner, centre + reach + 1)
        image = self.pyramids[click.image][level]
        pixels = self.levellings[click.image].apply(
            image[:, rows, columns], corner, image.shape[1:]
        )
        return np.moveaxis(ndimage.gaussian_filter(pixels, (0, 0.7, 0.7), radius=2), 0, -1), corner

    def _colour(self, click: Click, level: int) -> np.ndarray:
        level = min(level, len(self.pyramids[click.image]) - 1)
        window, corner = self._window(click, level, 2)
        return window[*((click.point >> level) - corner)]

    def propose(self, click: Click, near: float | None = None) -> Contours:
        """Outlines that hold the click: of all sizes, or those within twice the radius `near`."""
        others = [c.point for c in self.clicks if c.image == click.image and not c.label]
        background = np.reshape(others, (-1, 2))
        parts = []
        for level in range(len(self.pyramids[click.image])):
            step = 2**level
            radii = [2.8, 4, 5.6, 8, 11.3] if level == 0 else [8, 11.3]
            radii = [r for r in radii if near is None or 0.5 < r * step / near < 2]
            if not radii:
                continue
            window, corner = self._window(click, level, _REACH)
            shares = class_shares(window, self.colours[level], self.is_object)
            centre = (click.point + 0.5) / step - 0.5 - corner
            seeds = np.array(
                [(*(centre + s * radius), radius) for radius in radii for s in _STARTS]
            )
            found = trace(np.dstack([window, 2 * shares[..., 1] - 1]), seeds)
            as_expected = np.abs(np.log(found.radius / seeds[:, 2])) < 0.5
            parts.append(found.take(as_expected).rescaled(step, corner))
        found = Contours.joined(parts)
        # A click on the very outline counts as inside.
        inner = [click.point + 0.05 * (p.mean(axis=0) - click.point) for p in found.polygons]
        holds = [points_in_poly([q], p)[0] for q, p in zip(inner, found.polygons, strict=True)]
        found = found.take(np.array(holds, bool))
        forbidden = np.array([points_in_poly(background, p).any() for p in found.polygons], bool)
        return found._replace(support=found.support - 2 * forbidden)


def some_of_each(clicks: Sequence[Click]) -> list[Click]:
    """A bounded, evenly spread choice among the clicks of each label."""
    chosen = []
    for label in sorted({click.label for click in clicks}):
        own = [click for click in clicks if click.label == label]
        chosen += own[:: -(-len(own) // _MOST_COLOURS)]
    return chosen


def class_shares(pixels: np.ndarray, colours: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For (..., C) pixels, each label's (..., labels) share of the nearby (N, C) colours."""
    covariance = np.atleast_2d(np.cov(colours.T, bias=True))
    covariance += np.eye(len(covariance)) * (0.02 * np.trace(covariance) + 1e-9)
    whiten = np.linalg.cholesky(np.linalg.inv(covariance))
    squares = cdist(pixels.reshape(-1, len(whiten)) @ whiten, colours @ whiten, "sqeuclidean")
    members = np.eye(labels.max() + 1)[labels]
    votes = np.square(1 / (squares + 0.05)) @ (members / np.maximum(members.sum(axis=0), 1))
    return (votes / votes.sum(axis=1, keepdims=True)).reshape(*pixels.shape[:-1], votes.shape[1])
