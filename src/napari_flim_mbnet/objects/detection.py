"""From class logits to separate objects: propose outlines, and let the best ones take the pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy import ndimage

from napari_flim_mbnet.objects.contours import Contours, rasterise, trace
from napari_flim_mbnet.objects.prior import Prior

_W = dict(temp=3,edge=.8,free=.8,free2=.4,pen=.3,grid=.8,alpha=6,bias=1.,band=.2,s0=-.4)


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


def propose(levelled: np.ndarray, logits: np.ndarray, prior: Prior) -> Contours:
    """Outlines of several sizes around each salient peak, and all over salient regions."""
    likeness = np.tanh(log_odds(logits, prior.labels) / np.float32(_W["temp"]))
    smooth = ndimage.gaussian_filter(likeness, 0.2 * prior.radius, truncate=2.5)
    summits = ndimage.maximum_filter(smooth, 2 * int(0.3 * prior.radius) + 1)
    # The comparison with a neighbour keeps a plateau from being all peaks.
    rising = np.diff(smooth, axis=0, prepend=-2) > 0
    peaks = np.argwhere((smooth == summits) & (smooth > _W["s0"]) & rising)
    step = max(int(_W["grid"] * prior.radius), 2)
    lattice = np.argwhere(smooth[::step, ::step] > 0) * step
    seeds = [
        np.column_stack([points, np.full(len(points), size * prior.radius)])
        for points, size in ((peaks, 0.35), (peaks, 0.7), (peaks, 1.1), (lattice, 1))
    ]
    edges = _W["edge"] * ndimage.gaussian_filter(levelled, (0, 0.7, 0.7), radius=2)
    return trace(np.stack([*edges, likeness], axis=-1), np.concatenate(seeds))


def select(
    proposals: Sequence[Contours], priors: Sequence[Prior], shape: tuple[int, ...]
) -> Candidates:
    """Give the pixels to the proposals of all kinds, the best first."""
    contours = Contours.joined(proposals)
    kinds = np.repeat(np.arange(len(priors)), [len(found.radius) for found in proposals])
    margins = np.concatenate([p.margins(c, shape) for p, c in zip(priors, proposals, strict=True)])
    # A partly covered outline gets a second turn, at a cost: cells do overlap.
    turns = np.concatenate([margins, margins - _W["pen"]])
    free = np.repeat([_W["free"], _W["free2"]], len(margins))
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


def refine(labels: np.ndarray, odds: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Let the pixels' own odds bend the outlines, within a band. Returns labels and their logits."""
    if not labels.any():
        return labels, odds
    outside, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    depth = np.where(labels > 0, ndimage.distance_transform_edt(labels) - 0.5, 0.5 - outside)
    field = np.clip(odds, -4, 4) + _W["bias"] + _W["alpha"] * 3 * depth / radius
    return labels[*nearest] * (field > 0), field
