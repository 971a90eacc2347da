"""From class logits to separate objects: propose outlines, and give the best their pixels."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.compiled.rasterization import find_spans, make_room
from napari_flim_mbnet.compiled.smoothing import gaussian
from napari_flim_mbnet.core.segmentation import keep_objects
from napari_flim_mbnet.instances.star_convex.shape_prior import ShapePrior
from napari_flim_mbnet.instances.star_convex.tracer import Contours, StarConvexTracer
from napari_flim_mbnet.instances.star_convex.winding import join_pieces

_LEAST_PEAK = -0.4  # of the likeness; a faint object may still have a perfect outline
_LATTICE = 0.8  # radii between seeds
_PEAK_SIZES = (0.35, 0.7, 1.1)  # of the seeds at a peak, in radii; the last two are tried first
_EDGE_GAIN = 0.8
_LEAST_FREE = (0.8, 0.4)  # shares of an outline's pixels, in its first turn and its second
_OVERLAP_COST = 0.3  # of merit, in the second turn
_MARGIN_UNIT = 0.1  # the margin that makes a score's odds e to 1


class Candidates(NamedTuple):
    """Outlines that do not overlap much. Candidate `i` has the label `i + 1`."""

    labels: np.ndarray
    contours: Contours
    kinds: np.ndarray
    """Each one's index among the priors."""
    margins: np.ndarray
    """Objects are the candidates with a positive margin."""

    @property
    def chances(self) -> np.ndarray:
        """Of being an object, in 0..1."""
        return (1 + np.tanh(self.margins / _MARGIN_UNIT / 2)) / 2


class Objects(NamedTuple):
    """Objects on the working grid. Object `i` has the label `i + 1`."""

    labels: np.ndarray
    classes: np.ndarray  # from 1
    scores: np.ndarray

    def in_use(self) -> "Objects":
        """Without those that have no pixel left."""
        there = np.bincount(self.labels[self.labels > 0], minlength=len(self.classes) + 1)[1:] > 0
        return Objects(keep_objects(self.labels, there), self.classes[there], self.scores[there])


def log_odds(logits: np.ndarray, labels: Sequence[int]) -> np.ndarray:
    """(h, w): the odds of some labels against all others, from (labels, h, w) logits."""
    chosen, others = (
        reduce(np.logaddexp, [plane for k, plane in enumerate(logits) if (k in labels) == side])
        for side in (True, False)
    )
    return chosen - others


def soften(levelled: np.ndarray) -> np.ndarray:
    """The (C, h, w) channels that outlines are traced on."""
    edges = gaussian(levelled, 0.7, 2)
    edges *= _EDGE_GAIN
    return edges


def tracer_for(edges: np.ndarray, logits: np.ndarray, prior: ShapePrior) -> StarConvexTracer:
    """For the objects of one kind, in a softened image."""
    odds = log_odds(logits, prior.labels)
    odds *= 0.5
    return StarConvexTracer(edges, np.tanh(odds, odds))


def propose(
    tracer: StarConvexTracer, prior: ShapePrior, seeds: np.ndarray, frames: np.ndarray | None = None
) -> Contours:
    """Trace from seeds, but for those in the sure outlines that the most promising ones give."""
    if prior.sure is None:
        return tracer.trace(seeds, frames)
    first = np.isin(seeds[:, 2], np.multiply(_PEAK_SIZES[1:], prior.radius))
    found = tracer.trace(seeds[first], None if frames is None else frames[first])
    sure = found.take(prior.margins(found) + prior.cut > prior.sure)
    settled = select([sure], [prior], tracer.likeness.shape).labels
    rest = ~first & (settled[*seeds[:, :2].astype(int).T] == 0)
    return Contours.joined(
        [found, tracer.trace(seeds[rest], None if frames is None else frames[rest])]
    )


def place_seeds(
    likeness: np.ndarray, prior: ShapePrior, corner: np.ndarray | Sequence[int] = (0, 0)
) -> np.ndarray:
    """(N, 3) seeds: of several sizes at each salient peak, and all over salient regions.

    A tile gives its `corner`, so that its seeds lie where the whole image's would.
    """
    smooth = gaussian(likeness, 0.2 * prior.radius, int(0.5 * prior.radius + 0.5))
    summits = np.empty(smooth.shape, bool)
    _find_peaks(smooth, int(0.3 * prior.radius), summits)
    peaks = np.column_stack(np.divmod(np.flatnonzero(summits), smooth.shape[1]))
    step = max(int(_LATTICE * prior.radius), 2)
    top, left = np.negative(corner) % step
    lattice = np.argwhere(smooth[top::step, left::step] > 0) * step + (top, left)
    seeds = [
        np.column_stack([points, np.full(len(points), size * prior.radius)])
        for points, size in [*((peaks, size) for size in _PEAK_SIZES), (lattice, 1)]
    ]
    return np.concatenate(seeds)


@jit()
def _find_peaks(smooth: np.ndarray, reach: int, peaks: np.ndarray) -> None:
    """The highest pixels of their squares. Each must rise from above, or a plateau is all peaks."""
    height, width = smooth.shape
    for y in range(height):
        above, below = max(y - 1, 0), min(y + min(reach, 1), height - 1)
        for x in range(width):
            value = smooth[y, x]
            rising = (value > smooth[above, x]) | (y == 0)
            peaks[y, x] = (value > _LEAST_PEAK) & rising & (value >= smooth[below, x])
        for x in range(width):
            if peaks[y, x]:
                # Its own row comes first, which rules out most.
                for turn in range(2 * reach + 1):
                    row = min(max(y + (turn + reach) % (2 * reach + 1) - reach, 0), height - 1)
                    for column in range(max(x - reach, 0), min(x + reach + 1, width)):
                        peaks[y, x] &= smooth[row, column] <= smooth[y, x]
                    if not peaks[y, x]:
                        break


def select(
    proposals: Sequence[Contours], priors: Sequence[ShapePrior], shape: tuple[int, ...]
) -> Candidates:
    """Give the pixels to the proposals of all kinds, the best first."""
    contours = Contours.joined(proposals)
    kinds = np.repeat(np.arange(len(priors)), [len(found.radius) for found in proposals])
    margins = np.concatenate([p.margins(c) for p, c in zip(priors, proposals, strict=True)])
    # A partly covered outline gets a second turn, at a cost: cells do overlap.
    turns = np.concatenate([margins, margins - _OVERLAP_COST])
    order = np.argsort(-turns, kind="stable")
    labels, won = np.zeros(shape, np.int32), np.zeros(len(order), bool)
    room = make_room(shape[0], contours.polygons.shape[1])
    _paint(contours.polygons, order, *room, np.ones(len(margins), bool), labels, won)
    which = order[won] % max(len(margins), 1)
    return Candidates(labels, contours.take(which), kinds[which], turns[order[won]])


def accept(candidates: Candidates, logits: np.ndarray, priors: Sequence[ShapePrior]) -> Objects:
    """Keep the candidates that pass their cut."""
    keep = candidates.margins > 0
    classes = np.array([prior.labels[0] for prior in priors])[candidates.kinds[keep]]
    found = Objects(keep_objects(candidates.labels, keep), classes, candidates.chances[keep])
    for prior in priors:
        if prior.winding:
            of_class = np.flatnonzero(found.classes == prior.labels[0]) + 1
            join_pieces(found.labels, of_class, log_odds(logits, prior.labels) > 0)
            found = found.in_use()
    return found


@jit()
def _paint(
    polygons: np.ndarray,
    order: np.ndarray,
    crossings: np.ndarray,
    spans: np.ndarray,
    hopeful: np.ndarray,
    labels: np.ndarray,
    won: np.ndarray,
) -> None:
    (height, width), flat, count = labels.shape, labels.reshape(-1), 0
    for turn in range(len(order)):
        second, index = divmod(order[turn], len(polygons))
        if not hopeful[index]:
            continue
        found, area, free = find_spans(polygons[index], height, width, crossings, spans), 0, 0
        for span in range(found):
            for pixel in range(spans[span, 0], spans[span, 1]):
                area, free = area + 1, free + (flat[pixel] == 0)
        won[turn] = free > max(3, _LEAST_FREE[second] * area)
        hopeful[index] = not won[turn] and free > _LEAST_FREE[1] * area
        count += won[turn]
        for span in range(found if won[turn] else 0):
            for pixel in range(spans[span, 0], spans[span, 1]):
                flat[pixel] = flat[pixel] or count
