"""From the network's two outputs to separate objects, by cuts that suit the training images."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
from pydantic import Field

from napari_flim_mbnet.objects.segmentation import (
    areas_and_means,
    at_frame,
    keep_objects,
    object_areas,
    object_means,
)
from napari_flim_mbnet.objects.splitting import fill_holes, split
from napari_flim_mbnet.stored import Stored

_LEAST_PEAK = 0.25  # a lower hill is a bulge of its neighbour
_HOLE = 0.1  # of the typical area: smaller holes are filled

# The values to choose from. The first of each is kept unless another is clearly better.
_LEVELS = (0.0, 0.4)
_NECKS = (0.6, 0.5, 0.7, 0.8)
_AREAS = (0.05, 0.02, 0.01, 0.1, 0.2)
_FRAME_AREAS = (0.0, 0.05, 0.1, 0.2, 0.35, 0.5)
_SCORES = (0.7, 0.5, 0.75, 0.8, 0.85)
_CLEARLY = 0.0005  # in object F1
_MISCOUNT = 0.25  # F1 alone would drop every doubtful object, and count too few


class Objects(NamedTuple):
    labels: np.ndarray
    scores: np.ndarray
    """(N,) mean saliencies."""
    saliency: np.ndarray


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """scipy's `expit`, in a fifth of its time."""
    odds = np.negative(logits)
    with np.errstate(over="ignore"):
        np.exp(odds, out=odds)
    odds += 1
    return np.divide(1, odds, out=odds)


class Cuts(Stored):
    """Where foreground ends, where objects part, and which are too small or unsure to count."""

    level: float
    """The logit above which a pixel is foreground."""
    neck: float = Field(ge=0, le=1)
    """See `split`."""
    least_area: float = Field(ge=0)
    """As a share of the typical area."""
    least_frame_area: float = Field(ge=0)
    """The same for objects that the frame cuts, which many people leave out of their masks."""
    least_score: float = Field(ge=0, le=1)
    """Of an object's mean saliency."""

    def objects(self, logits: np.ndarray, diameter: float) -> Objects:
        """Those in (2, h, w) logits. `diameter` is typical, in the same pixels."""
        maps = sigmoid(logits)
        labels, measures = _candidates(logits[0] > self.level, maps, diameter, self.neck)
        least = np.array([self.least_area, self.least_frame_area, self.least_score])
        keep = np.asarray((measures >= least).all(axis=-1))
        return Objects(keep_objects(labels, keep), measures[keep, 2], maps[0])

    @classmethod
    def learn(cls, fields: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray, float]]) -> "Cuts":
        """The cuts that match and count best on (logits, true labels, known pixels, diameter)."""
        from napari_flim_mbnet.metrics import matched_objects  # slow to import

        choices = (_LEVELS, _NECKS, _AREAS, _FRAME_AREAS, _SCORES)
        shape = tuple(map(len, choices))
        least = np.stack(np.meshgrid(*choices[2:], indexing="ij"), axis=-1)[..., None, :]
        hits, total, miscount = np.zeros((3, *shape))
        for logits, truth, known, diameter in fields:
            true, maps = np.count_nonzero(object_areas(truth * known)), sigmoid(logits)
            for (i, level), (j, neck) in product(enumerate(_LEVELS), enumerate(_NECKS)):
                labels, measures = _candidates(logits[0] > level, maps, diameter, neck)
                kept = (measures >= least).all(axis=-1) & (object_means(labels, known) > 0.5)
                matches = matched_objects(labels * known, truth * known)
                matched = np.isin(np.arange(1, len(measures) + 1), matches)
                hits[i, j] += (kept & matched).sum(-1)
                total[i, j] += kept.sum(-1) + true
                miscount[i, j] += np.abs(kept.sum(-1) - true)
        changes = np.count_nonzero(np.indices(shape), axis=0)
        merit = 2 * (hits - _MISCOUNT * miscount) / total.clip(1) - _CLEARLY * changes
        best = np.unravel_index(np.argmax(merit), shape)
        values = (options[index] for options, index in zip(choices, best, strict=True))
        return cls(**dict(zip(cls.model_fields, values, strict=True)))


def _candidates(
    inside: np.ndarray, maps: np.ndarray, diameter: float, neck: float
) -> tuple[np.ndarray, np.ndarray]:
    """Labels, and the (N, 3) measures that the least area, frame area and score apply to."""
    typical_area = np.pi / 4 * diameter**2
    saliency, height = maps
    labels = split(fill_holes(inside, _HOLE * typical_area), height, neck, _LEAST_PEAK)
    areas, scores = areas_and_means(labels, saliency)
    areas /= typical_area
    return labels, np.stack((areas, np.where(at_frame(labels), areas, np.inf), scores), axis=1)
