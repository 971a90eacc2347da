"""Measures of a saliency map, a mask or a label image against the truth.

An empty result on an empty truth scores 1, and only one of them empty scores 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # which imports its slow `stats` only on first use
from scipy import ndimage

BETA_SQUARED = 0.3


class Tally(NamedTuple):
    """Pixels or objects: those in both result and truth, all found, and all true.

    Tallies pool by summing: `Tally.pooled(...)`.
    """

    hits: int
    found: int
    true: int

    @classmethod
    def pooled(cls, tallies: "list[Tally]") -> "Tally":
        return cls(*(int(total) for total in np.sum(tallies, axis=0)))

    def _share(self, whole: float) -> float:
        return self.hits / whole if whole else float(self.found == self.true)

    @property
    def precision(self) -> float:
        return self._share(self.found)

    @property
    def recall(self) -> float:
        return self._share(self.true)

    @property
    def iou(self) -> float:
        return self._share(self.found + self.true - self.hits)

    @property
    def f1(self) -> float:
        """Over pixels, this is the Dice coefficient."""
        return self.f_beta(1)

    def f_beta(self, beta_squared: float = BETA_SQUARED) -> float:
        """(1 + b²) P R / (b² P + R)."""
        return self._share((beta_squared * self.true + self.found) / (1 + beta_squared))


def tally_pixels(found: np.ndarray, truth: np.ndarray) -> Tally:
    """Compare the foregrounds of two masks or label images."""
    masks = (np.logical_and(found, truth), found, truth)
    return Tally(*(int(np.count_nonzero(mask)) for mask in masks))


def tally_objects(found: np.ndarray, truth: np.ndarray) -> Tally:
    """Compare the objects of two label images."""
    counts = (len(np.unique(labels[labels > 0])) for labels in (found, truth))
    return Tally(len(matched_objects(found, truth)), *counts)


def matched_objects(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The found IDs that overlap a true object by an IoU over 0.5, which makes matches unique."""
    found_ids, found_areas = np.unique(found[found > 0], return_counts=True)
    true_ids, true_areas = np.unique(truth[truth > 0], return_counts=True)
    both = (found > 0) & (truth > 0)
    width = max(len(true_ids), 1)
    pairs = np.searchsorted(found_ids, found[both]) * width + np.searchsorted(true_ids, truth[both])
    pairs, shared = np.unique(pairs, return_counts=True)
    union = found_areas[pairs // width] + true_areas[pairs % width] - shared
    return found_ids[pairs // width][2 * shared > union]


def count_error(objects: list[Tally]) -> float:
    """The sum of |found - true| over the images, divided by the true total (or 1, if that is 0)."""
    return sum(abs(t.found - t.true) for t in objects) / max(sum(t.true for t in objects), 1)


def mean_absolute_error(saliency: np.ndarray, truth: np.ndarray) -> float:
    """MAE of a saliency map in 0..1."""
    return float(np.abs(saliency.astype(np.float32) - (truth > 0)).mean())


def f_beta_curve(saliency: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(255,) F-beta of the masks `saliency >= t / 255`, for t from 1 to 255."""
    levels = np.rint(np.clip(saliency, 0, 1) * 255.0).astype(np.uint8)
    found, hits = (
        np.bincount(values, minlength=256)[::-1].cumsum()[::-1][1:]
        for values in (levels.ravel(), levels[truth > 0])
    )
    true = int(np.count_nonzero(truth))
    return np.array([Tally(h, f, true).f_beta() for h, f in zip(hits, found, strict=True)])


def weighted_f(saliency: np.ndarray, truth: np.ndarray, beta_squared: float = 2) -> float:
    """The weighted F-measure of Margolin et al. (CVPR 2014), with the FLIM lab's beta."""
    inside = truth > 0
    if not inside.any():
        return float(not saliency.any())
    error = np.abs(saliency.astype(float) - inside)
    distance, nearest = ndimage.distance_transform_edt(~inside, return_indices=True)
    # A miss counts less among hits, and a false pixel counts more the farther out it lies.
    spread = ndimage.gaussian_filter(error[tuple(nearest)], 5, radius=3, mode="constant")
    missed = np.minimum(error, spread)[inside].sum()
    false = (error * (2 - 0.5 ** (distance / 5)))[~inside].sum()
    hits = inside.sum() - missed
    return float((1 + beta_squared) * hits / (beta_squared * inside.sum() + hits + false))


class CountAgreement(NamedTuple):
    """The MBnet paper's measures of counts. One that the counts do not define is NaN."""

    relative_error: float
    """The mean of |found - true| / true, over the images that hold objects."""
    relative_error_deviation: float
    pearson: float
    wilcoxon_p: float


def count_agreement(found: Sequence[int], true: Sequence[int]) -> CountAgreement:
    """Compare the counts of some images with their true counts."""
    ours, theirs = np.asarray(found, float), np.asarray(true, float)
    errors = np.abs(ours - theirs)[theirs > 0] / theirs[theirs > 0]
    varied = np.ptp(ours) > 0 and np.ptp(theirs) > 0
    return CountAgreement(
        float(errors.mean()) if errors.size else np.nan,
        float(errors.std()) if errors.size else np.nan,
        float(np.corrcoef(ours, theirs)[0, 1]) if varied else np.nan,
        float(scipy.stats.wilcoxon(ours, theirs).pvalue) if (ours != theirs).any() else 1.0,
    )
