"""Propose outlines of every size around clicks."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np

from napari_flim_mbnet.compiled.rasterization import hold, hold_pairs
from napari_flim_mbnet.compiled.smoothing import gaussian
from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.flim.contour.training.cached_image import CachedImage
from napari_flim_mbnet.flim.contour.training.clicks import Click, class_shares, some_of_each
from napari_flim_mbnet.instances.star_convex.tracer import Contours, StarConvexTracer
from napari_flim_mbnet.preprocessing.normalization import Normalizer

_STARTS = np.array([(0, 0), (0.5, 0.5), (0.5, -0.5), (-0.5, 0.5), (-0.5, -0.5)])  # in radii
_REACH = 40  # pixels of a pyramid level around a click that an outline can reach
_SIDE = 2 * _REACH + 1
_LEAST_SIDE = 48  # of a pyramid level that is halved once more
_SLIDE_LEVELS = 5  # that are searched in a slide, unless the size is known
_AT_ONCE = 12  # clicks

CORE, HALO = 0.75, 1.2
"""An outline's rim lies between these times its size."""


class OutlineSearch:
    """Windows around clicks in pyramids of the marked images. Level `n` is halved `n` times."""

    def __init__(
        self,
        pictures: Sequence[CachedImage],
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
        exposure = Normalizer.typical_of(found, polarity)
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
        for first in range(0, len(clicks), _AT_ONCE):
            some, jobs = clicks[first : first + _AT_ONCE], []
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
                    colours = np.array(
                        [by_level[min(level, len(by_level) - 1)] for by_level in self.colours]
                    )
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
        found = StarConvexTracer(stack, likeness).trace(seeds, frames[which])
        as_expected = np.abs(np.log(found.radius / seeds[:, 2])) < 0.5
        found = found.rescaled(2**level, shifts[:, None])
        # A click on the very outline counts as inside.
        kept = as_expected & hold(found.polygons, points + 0.05 * (found.polygons.mean(1) - points))
        return found.take(kept), np.array(list(windows))[which[kept]]

    def _without_background(self, found: Contours, image: int) -> Contours:
        """A click on the background rules out the outlines that have it well inside."""
        refused = hold_pairs(found.polygons, self.background[image], CORE).any(axis=1)
        return found._replace(support=found.support - 2 * refused)
