"""From the network's two outputs to separate objects, by thresholds that suit the masks."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
from pydantic import Field

from napari_flim_mbnet.core.segmentation import (
    areas_and_means,
    at_frame,
    keep_objects,
    object_areas,
    object_means,
)
from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.core.uncertainty import image_uncertainty
from napari_flim_mbnet.instances.watershed import fill_holes, split_pixels
from napari_flim_mbnet.metrics import matched_objects

_LEAST_PEAK = 0.25  # a lower hill is a bulge of its neighbour
_HOLE = 0.1  # of the typical area: smaller holes are filled

# The values to choose from. The first of each is kept unless another is clearly better.
_LEVELS = (0.0, 0.4)
_NECKS = (0.6, 0.5, 0.7, 0.8)
_AREAS = (0.05, 0.02, 0.01, 0.1, 0.2)
_FRAME_AREAS = (0.0, 0.05, 0.1, 0.2, 0.35, 0.5)
_SCORES = (0.7, 0.5, 0.75, 0.8, 0.85)
_CLEARLY = 0.0005  # in object F1
_SEVERAL = 0.9  # in hits, of which mending one object gains 0.75 at most
_MISCOUNT = 0.25  # F1 alone would drop every doubtful object, and count too few


class ThresholdedObjects(NamedTuple):
    labels: np.ndarray
    scores: np.ndarray
    """(N,) mean saliencies."""
    saliency: np.ndarray
    doubt: float
    """Of the dropped objects too."""


def doubt_of(scores: np.ndarray) -> float:
    """A score of a half is the least that a blob can have, so it stands for no chance."""
    return image_uncertainty(np.clip(2 * scores - 1, 0, 1))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """Unlike scipy's `expit`, NumPy's `exp` runs on vectors."""
    odds = np.negative(logits)
    with np.errstate(over="ignore"):
        np.exp(odds, out=odds)
    odds += 1
    return np.divide(1, odds, out=odds)


class Thresholds(Stored):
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

    def objects(self, logits: np.ndarray, diameter: float) -> ThresholdedObjects:
        """Those in (2, h, w) logits. `diameter` is typical, in the same pixels."""
        saliency = sigmoid(logits[0])
        labels, measures = _candidates(logits, saliency, diameter, self.level, self.neck)
        least = np.array([self.least_area, self.least_frame_area, self.least_score])
        keep = np.asarray((measures >= least).all(axis=-1))
        scores = measures[:, 2]
        return ThresholdedObjects(
            keep_objects(labels, keep), scores[keep], saliency, doubt_of(scores)
        )

    @classmethod
    def learn(
        cls,
        fields: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray, float]],
        earlier: "Thresholds | None" = None,
    ) -> "Thresholds":
        """Those that match and count best on (logits, true labels, known pixels, diameter).

        `earlier` ones may rest on many images, so each stays unless a change mends several objects.
        """
        choices: list[tuple[float, ...]] = [_LEVELS, _NECKS, _AREAS, _FRAME_AREAS, _SCORES]
        if earlier:
            firsts = earlier.model_dump().values()
            choices = [(a, *(b for b in c if b != a)) for a, c in zip(firsts, choices, strict=True)]
        shape = tuple(map(len, choices))
        least = np.stack(np.meshgrid(*choices[2:], indexing="ij"), axis=-1)[..., None, :]
        hits, total, miscount = np.zeros((3, *shape))
        for logits, truth, known, diameter in fields:
            true, saliency = np.count_nonzero(object_areas(truth * known)), sigmoid(logits[0])
            for (i, level), (j, neck) in product(*map(enumerate, choices[:2])):
                labels, measures = _candidates(logits, saliency, diameter, level, neck)
                kept = (measures >= least).all(axis=-1) & (object_means(labels, known) > 0.5)
                matches = matched_objects(labels * known, truth * known)
                matched = np.isin(np.arange(1, len(measures) + 1), matches)
                hits[i, j] += (kept & matched).sum(-1)
                total[i, j] += kept.sum(-1) + true
                miscount[i, j] += np.abs(kept.sum(-1) - true)
        changes = np.count_nonzero(np.indices(shape), axis=0)
        gain = hits - _MISCOUNT * miscount - (_SEVERAL * changes if earlier else 0)
        score = 2 * gain / total.clip(1) - _CLEARLY * changes
        best = np.unravel_index(np.argmax(score), shape)
        values = (options[index] for options, index in zip(choices, best, strict=True))
        return cls(**dict(zip(cls.model_fields, values, strict=True)))


def _candidates(
    logits: np.ndarray, saliency: np.ndarray, diameter: float, level: float, neck: float
) -> tuple[np.ndarray, np.ndarray]:
    """Labels, and the (N, 3) measures that the least area, frame area and score apply to."""
    typical_area = np.pi / 4 * diameter**2
    inside = fill_holes(logits[0] > level, _HOLE * typical_area)
    labels = split_pixels(inside, sigmoid(logits[1][inside]), neck, _LEAST_PEAK)
    areas, scores = areas_and_means(labels, saliency)
    areas /= typical_area
    return labels, np.stack((areas, np.where(at_frame(labels), areas, np.inf), scores), axis=1)
