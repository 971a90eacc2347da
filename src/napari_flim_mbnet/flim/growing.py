"""Grow the object markers into whole objects, without knowing how large those are."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from napari_flim_mbnet.exposure import Exposure
from napari_flim_mbnet.flim.clicks import Click, class_shares, some_of_each
from napari_flim_mbnet.flim.pictures import Picture
from napari_flim_mbnet.objects.contours import Contours, Tracer
from napari_flim_mbnet.objects.filters import gaussian
from napari_flim_mbnet.objects.polygons import hold, hold_pairs
from napari_flim_mbnet.threads import each

_STARTS = np.array([(0, 0), (0.5, 0.5), (0.5, -0.5), (-0.5, 0.5), (-0.5, -0.5)])  # in radii
_REACH = 40  # pixels of a pyramid level around a click that an outline can reach
_SIDE = 2 * _REACH + 1
_LEAST_SIDE = 48  # of a pyramid level that is halved once more
_SLIDE_LEVELS = 5  # that are searched in a slide, unless the size is known
_MOST_VOTES = 12  # clicks of a class that try every size; the others try the size that won
_CORE, _HALO = 0.75, 1.2  # an outline's rim lies between these times its size
_RADII = np.exp(np.arange(0.5, 8, 0.05))


class Grown(NamedTuple):
    """The outline of the object under a click."""

    click: Click
    polygon: np.ndarray
    radius: float
    merit: float


def grow(
    pictures: Sequence[Picture],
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
    search = _Search(pictures, clicks, polarity, pulse)
    grown = _grow(search, clicks, diameter)
    # With several classes, the rim may be one of them.
    typical = _off_rims(clicks, grown) if max(c.label for c in clicks) == 1 else list(clicks)
    if sum(c.label > 0 for c in typical) < sum(c.label > 0 for c in clicks):
        search.take_colours_from(typical)
        grown = _grow(search, clicks, diameter)
    return grown, typical


def _grow(search: "_Search", clicks: Sequence[Click], diameter: float | None) -> list[Grown]:
    grown = []
    for label in sorted({click.label for click in clicks} - {0}):
        own = [click for click in clicks if click.label == label]
        voters = [] if diameter else range(0, len(own), -(-len(own) // _MOST_VOTES))
        proposals = dict(zip(voters, search.propose([own[k] for k in voters]), strict=True))
        shared = _pooled([own[k] for k in voters], list(proposals.values()))
        votes = [_merits(found).max(axis=0, initial=-3) for found in shared]
        size = np.abs(_RADII - diameter / 2).argmin() if diameter else np.sum(votes, 0).argmax()
        others = [index for index in range(len(own)) if index not in proposals]
        if others:
            proposals |= zip(
                others, search.propose([own[k] for k in others], _RADII[size]), strict=True
            )
            shared = _pooled(own, [proposals[index] for index in range(len(own))])
        for click, found in zip(own, shared, strict=True):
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
        held = hold_pairs(found.polygons, np.array([clicks[k].point for k in members]), _HALO)
        for index, own in zip(members, held.T, strict=True):
            pooled[index] = found.take(own)
    return pooled


def _off_rims(clicks: Sequence[Click], grown: Sequence[Grown]) -> list[Click]:
    """Without the clicks on the rims of objects that have another click well inside."""
    on_rim, labels = np.zeros(len(clicks), bool), np.array([click.label for click in clicks])
    for image in {g.click.image for g in grown}:
        members = np.flatnonzero([click.image == image for click in clicks])
        own = [g for g in grown if g.click.image == image]
        polygons, points = (
            np.array([g.polygon for g in own]),
            np.array([clicks[k].point for k in members]),
        )
        inner, near = hold_pairs(polygons, points, _CORE), hold_pairs(polygons, points, _HALO)
        rims = near & inner[:, labels[members] > 0].any(axis=1, keepdims=True)
        on_rim[members] = rims.any(axis=0) & ~inner.any(axis=0)
    on_rim &= np.isin(labels, labels[~on_rim])
    return [click for click, dropped in zip(clicks, on_rim, strict=True) if not dropped]


def _merits(contours: Contours, firmness: float = 0.1, radii: np.ndarray = _RADII) -> np.ndarray:
    """(contours, radii): each outline's support, less a bounded cost for being another size."""
    gap = np.log(contours.radius[:, None]) - np.log(radii)
    return contours.support[:, None] - firmness * np.minimum((gap / 0.4) ** 2, 9)


class _Search:
    """Windows around clicks in pyramids of the marked images. Level `n` is halved `n` times."""

    def __init__(
        self,
        pictures: Sequence[Picture],
        clicks: Sequence[Click],
        polarity: Literal[-1, 1],
        pulse: Callable[[], None],
    ) -> None:
        self.pictures, self.pulse = pictures, pulse
        self.depths = [
            next(n for n in range(32) if picture.shape_at(2**n).min() < _LEAST_SIDE) + 1
            for picture in pictures
        ]
        found = [picture.statistics(polarity) for picture in pictures]
        exposure = Exposure.typical_of(found, polarity)
        self.levellings = [exposure.levelling_for(statistics) for statistics in found]
        self.take_colours_from(clicks)
        self.background = [
            np.reshape([c.point for c in clicks if c.image == index and not c.label], (-1, 2))
            for index in range(len(pictures))
        ]

    def take_colours_from(self, clicks: Sequence[Click]) -> None:
        examples = some_of_each(clicks)
        self.colours = [self._colours(click) for click in examples]
        self.is_object = np.array([min(click.label, 1) for click in examples])

    def _name(self, click: Click) -> tuple:
        """All that a click's windows depend on, beside its image."""
        levelling = self.levellings[click.image]
        return levelling.polarity, levelling.gain, *click.point.tolist()

    def _window(self, click: Click, level: int, reach: int) -> tuple[np.ndarray, np.ndarray]:
        """The levelled (C, h, w) surroundings of a click, and their corner."""
        picture = self.pictures[click.image]

        def cut() -> tuple[np.ndarray, np.ndarray]:
            image, centre = picture.shrunk(2**level), click.point >> level
            corner = np.maximum(centre - reach, 0)
            pixels = image[:, *map(slice, corner, centre + reach + 1)]
            levelled = self.levellings[click.image].apply(pixels, corner, image.shape[1:])
            return gaussian(levelled, 0.7, 2), corner

        return picture.recall((*self._name(click), level, reach), cut)

    def _colours(self, click: Click) -> np.ndarray:
        """(levels, C). A slide's coarser levels would take long to read, and say little."""
        picture, depth = self.pictures[click.image], self.depths[click.image]

        def read() -> np.ndarray:
            levels = range(min(depth, _SLIDE_LEVELS) if picture.is_slide else depth)
            windows = [self._window(click, level, 2) for level in levels]
            return np.array(
                [w[:, *((click.point >> k) - c)] for k, (w, c) in enumerate(windows)], float
            )

        return picture.recall(self._name(click), read)

    def propose(self, clicks: Sequence[Click], near: float | None = None) -> Iterator[Contours]:
        """The outlines that hold each click: of all sizes, or within twice the radius `near`."""
        for first in range(0, len(clicks), _MOST_VOTES):
            some, jobs = clicks[first : first + _MOST_VOTES], []
            for level in range(max(self.depths)):
                self.pulse()
                radii = [2.8, 4, 5.6, 8, 11.3] if level == 0 else [8, 11.3]
                radii = [r for r in radii if near is None or 0.5 < r * 2**level / near < 2]
                windows = {
                    index: self._window(click, level, _REACH)
                    for index, click in enumerate(some if radii else ())
                    if level < self.depths[click.image]
                    and (near or level < _SLIDE_LEVELS or not self.pictures[click.image].is_slide)
                }
                if windows:
                    colours = np.array([own[min(level, len(own) - 1)] for own in self.colours])
                    jobs.append(partial(self._trace, some, level, radii, windows, colours))
            traced = each(lambda job: job(), jobs)
            found = Contours.joined([contours for contours, _ in traced])
            owners = np.concatenate([np.empty(0, int), *(owners for _, owners in traced)])
            for index, click in enumerate(some):
                yield self._without_background(found.take(owners == index), click.image)

    def _trace(
        self,
        clicks: Sequence[Click],
        level: int,
        radii: list[float],
        windows: dict[int, tuple[np.ndarray, np.ndarray]],
        colours: np.ndarray,
    ) -> tuple[Contours, np.ndarray]:
        """Trace in the windows of some clicks, one below another. Returns each outline's click."""
        stack = np.zeros((colours.shape[1], len(windows) * _SIDE, _SIDE), np.float32)
        frames = np.zeros((len(windows), 4), int)
        for index, (pixels, _) in enumerate(windows.values()):
            top, (height, width) = index * _SIDE, pixels.shape[1:]
            stack[:, top : top + height, :width], frames[index] = (
                pixels,
                (top, 0, top + height, width),
            )
        starts = np.array([(*(start * radius), radius) for radius in radii for start in _STARTS])
        which, seeds = (
            np.repeat(np.arange(len(windows)), len(starts)),
            np.tile(starts, (len(windows), 1)),
        )
        shifts = (np.array([corner for _, corner in windows.values()]) - frames[:, :2])[which]
        points = np.array([clicks[index].point for index in windows])[which]
        seeds[:, :2] += (points + 0.5) / 2**level - 0.5 - shifts
        likeness = 2 * class_shares(stack, colours, self.is_object)[1] - 1
        found = Tracer(stack, likeness).trace(seeds, frames[which])
        as_expected = np.abs(np.log(found.radius / seeds[:, 2])) < 0.5
        found = found.rescaled(2**level, shifts[:, None])
        # A click on the very outline counts as inside.
        kept = as_expected & hold(found.polygons, points + 0.05 * (found.polygons.mean(1) - points))
        return found.take(kept), np.array(list(windows))[which[kept]]

    def _without_background(self, found: Contours, image: int) -> Contours:
        """A click on the background rules out the outlines that have it well inside."""
        refused = hold_pairs(found.polygons, self.background[image], _CORE).any(axis=1)
        return found._replace(support=found.support - 2 * refused)
