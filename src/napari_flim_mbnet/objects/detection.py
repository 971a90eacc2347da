"""From class logits to separate objects: propose outlines, and give the best their pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy import ndimage

from napari_flim_mbnet.objects.contours import Contours, rasterise, trace
from napari_flim_mbnet.objects.prior import Prior

_LEAST_PEAK = -0.4  # of the likeness; a faint object may still have a perfect outline
_LATTICE = 0.8  # radii between seeds
_EDGE_GAIN = 0.8
_LEAST_FREE = (0.8, 0.4)  # shares of an outline's pixels, in its first turn and its second
_OVERLAP_COST = 0.3  # of merit, in the second turn


class Candidates(NamedTuple):
    """Outlines that do not overlap much. Candidate `i` has the label `i + 1`."""

    labels: np.ndarray
    contours: Contours
    kinds: np.ndarray
    """Each one's index among the priors."""
    margins: np.ndarray
    """Objects are the candidates with a positive margin."""


def log_odds(logits: np.ndarray, labels: Sequence[int]) -> np.ndarray:
    """(h, w): the odds of some labels against all others, from (labels, h, w) logits."""
    chosen = np.isin(np.arange(len(logits)), labels)
    return np.logaddexp.reduce(logits[chosen]) - np.logaddexp.reduce(logits[~chosen])


def propose(
    levelled: np.ndarray,
    logits: np.ndarray,
    prior: Prior,
    corner: np.ndarray | Sequence[int] = (0, 0),
) -> Contours:
    """Outlines of several sizes around each salient peak, and all over salient regions.

    A tile gives its `corner`, so that its seeds lie where the whole image's would.
    """
    likeness = np.tanh(log_odds(logits, prior.labels) / 2)
    smooth = ndimage.gaussian_filter(likeness, 0.2 * prior.radius, truncate=2.5)
    summits = ndimage.maximum_filter(smooth, 2 * int(0.3 * prior.radius) + 1)
    # The comparison with a neighbour keeps a plateau from being all peaks.
    rising = np.diff(smooth, axis=0, prepend=-2) > 0
    peaks = np.argwhere((smooth == summits) & (smooth > _LEAST_PEAK) & rising)
    step = max(int(_LATTICE * prior.radius), 2)
    top, left = np.negative(corner) % step
    lattice = np.argwhere(smooth[top::step, left::step] > 0) * step + (top, left)
    seeds = [
        np.column_stack([points, np.full(len(points), size * prior.radius)])
        for points, size in ((peaks, 0.35), (peaks, 0.7), (peaks, 1.1), (lattice, 1))
    ]
    edges = _EDGE_GAIN * ndimage.gaussian_filter(levelled, (0, 0.7, 0.7), radius=2)
    return trace(np.stack([*edges, likeness], axis=-1), np.concatenate(seeds))


def select(
    proposals: Sequence[Contours], priors: Sequence[Prior], shape: tuple[int, ...]
) -> Candidates:
    """Give the pixels to the proposals of all kinds, the best first."""
    contours = Contours.joined(proposals)
    kinds = np.repeat(np.arange(len(priors)), [len(found.radius) for found in proposals])
    margins = np.concatenate([p.margins(c, shape) for p, c in zip(priors, proposals, strict=True)])
    # A partly covered outline gets a second turn, at a cost: cells do overlap.
    turns = np.concatenate([margins, margins - _OVERLAP_COST])
    free = np.repeat(_LEAST_FREE, len(margins))
    order = np.argsort(-turns, kind="stable")
    which = np.tile(np.arange(len(margins)), 2)[order]
    labels = np.zeros(shape, np.int32)
    won = _paint(contours.polygons, which, free[order], labels)
    return Candidates(labels, contours.take(which[won]), kinds[which[won]], turns[order][won])


@numba.njit(cache=True, nogil=True)
def _paint(
    polygons: np.ndarray, order: np.ndarray, least_free: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    flat = labels.ravel()
    won = np.zeros(len(order), np.bool_)
    count = 0
    for turn in range(len(order)):
        pixels = rasterise(polygons[order[turn]], labels.shape[0], labels.shape[1])
        free = pixels[flat[pixels] == 0]
        if len(free) > max(3, least_free[turn] * len(pixels)):
            count += 1
            flat[free] = count
            won[turn] = True
    return won
