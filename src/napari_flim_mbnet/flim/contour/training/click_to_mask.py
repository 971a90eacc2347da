"""Grow the object markers into whole objects, without knowing how large those are."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.rasterization import hold_pairs
from napari_flim_mbnet.flim.contour.training.cached_image import CachedImage
from napari_flim_mbnet.flim.contour.training.clicks import Click
from napari_flim_mbnet.flim.contour.training.proposals import CORE, HALO, OutlineSearch
from napari_flim_mbnet.instances.star_convex.tracer import Contours

_MOST_VOTES = 12  # clicks of a class that try every size; the others try the size that won
_RADII = np.exp(np.arange(0.5, 8, 0.05))


class Grown(NamedTuple):
    """The outline of the object under a click."""

    click: Click
    polygon: np.ndarray
    radius: float
    merit: float


def grow(
    pictures: Sequence[CachedImage],
    clicks: Sequence[Click],
    polarity: Literal[-1, 1],
    diameter: float | None,
    pulse: Callable[[], None],
) -> tuple[list[Grown], list[Click]]:
    """Outline the object under each object click, in the image's own pixels.

    Each click proposes outlines of every size. The size that the clicks of a class support best
    together then decides among each click's proposals. A given `diameter` takes that size's place.

    Also returns the clicks whose colours are typical. Those that only correct a rim are not.
    """
    search = OutlineSearch(pictures, clicks, polarity, pulse)
    grown = _grow(search, clicks, diameter)
    # With several classes, the rim may be one of them.
    typical = _off_rims(clicks, grown) if max(c.label for c in clicks) == 1 else list(clicks)
    if sum(c.label > 0 for c in typical) < sum(c.label > 0 for c in clicks):
        search.take_colours_from(typical)
        grown = _grow(search, clicks, diameter)
    return grown, typical


def _grow(search: OutlineSearch, clicks: Sequence[Click], diameter: float | None) -> list[Grown]:
    grown = []
    for label in sorted({click.label for click in clicks} - {0}):
        of_class = [click for click in clicks if click.label == label]
        voters = [] if diameter else range(0, len(of_class), -(-len(of_class) // _MOST_VOTES))
        proposals = dict(zip(voters, search.propose([of_class[k] for k in voters]), strict=True))
        shared = _pooled([of_class[k] for k in voters], list(proposals.values()))
        votes = [_merits(found).max(axis=0, initial=-3) for found in shared]
        size = np.abs(_RADII - diameter / 2).argmin() if diameter else np.sum(votes, 0).argmax()
        others = [index for index in range(len(of_class)) if index not in proposals]
        if others:
            proposals |= zip(
                others, search.propose([of_class[k] for k in others], _RADII[size]), strict=True
            )
            shared = _pooled(of_class, [proposals[index] for index in range(len(of_class))])
        for click, found in zip(of_class, shared, strict=True):
            merits = _merits(found, 0.3 if diameter else 0.1, _RADII[size, None])[:, 0]
            if merits.max(initial=-3) > -1:
                best = merits.argmax()
                grown.append(Grown(click, found.polygons[best], found.radius[best], merits[best]))
    return grown


def _pooled(clicks: Sequence[Click], proposals: Sequence[Contours]) -> list[Contours]:
    """Each click's outlines, and those of other clicks that it lies in or on the rim of."""
    pooled = list(proposals)
    for image in {click.image for click in clicks}:
        members = [index for index, click in enumerate(clicks) if click.image == image]
        found = Contours.joined([proposals[index] for index in members])
        held = hold_pairs(found.polygons, np.array([clicks[k].point for k in members]), HALO)
        for index, holding in zip(members, held.T, strict=True):
            pooled[index] = found.take(holding)
    return pooled


def _off_rims(clicks: Sequence[Click], grown: Sequence[Grown]) -> list[Click]:
    """Without the clicks on the rims of objects that have another click well inside."""
    on_rim, labels = np.zeros(len(clicks), bool), np.array([click.label for click in clicks])
    for image in {g.click.image for g in grown}:
        members = np.flatnonzero([click.image == image for click in clicks])
        in_image = [g for g in grown if g.click.image == image]
        polygons, points = (
            np.array([g.polygon for g in in_image]),
            np.array([clicks[k].point for k in members]),
        )
        inner, near = hold_pairs(polygons, points, CORE), hold_pairs(polygons, points, HALO)
        rims = near & inner[:, labels[members] > 0].any(axis=1, keepdims=True)
        on_rim[members] = rims.any(axis=0) & ~inner.any(axis=0)
    on_rim &= np.isin(labels, labels[~on_rim])
    return [click for click, dropped in zip(clicks, on_rim, strict=True) if not dropped]


def _merits(contours: Contours, firmness: float = 0.1, radii: np.ndarray = _RADII) -> np.ndarray:
    """(contours, radii): each outline's support, less a bounded cost for being another size."""
    gap = np.log(contours.radius[:, None]) - np.log(radii)
    return contours.support[:, None] - firmness * np.minimum((gap / 0.4) ** 2, 9)
