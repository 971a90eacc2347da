"""The default way from an image to objects, with everything in it learned from the markers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy import ndimage
from scipy.special import expit

from napari_flim_mbnet.exposure import Exposure
from napari_flim_mbnet.flim.learned_decoder import LearnedDecoder
from napari_flim_mbnet.flim.verdicts import Verdict, obey
from napari_flim_mbnet.objects.detection import Candidates, log_odds, propose, refine, select
from napari_flim_mbnet.objects.outlines import enlarge_labels
from napari_flim_mbnet.objects.prior import Prior
from napari_flim_mbnet.objects.segmentation import Segmentation, keep_objects
from napari_flim_mbnet.scaling import enlarge, shrink
from napari_flim_mbnet.stored import Stored

_MARGIN_UNIT = 0.1  # the margin that makes a score's odds e to 1
_LEAST_PART = 0.02  # of an object; a smaller region of another class is noise


class Objects(NamedTuple):
    """Objects on the working grid. Some labels may be unused."""

    labels: np.ndarray
    field: np.ndarray  # crosses zero on the outlines
    classes: np.ndarray  # from 1
    scores: np.ndarray


class Finder(Stored):
    factor: int = Field(ge=1, le=1000)
    """Image pixels per working pixel."""
    exposure: Exposure
    decoder: LearnedDecoder
    priors: tuple[Prior, ...] = Field(min_length=1)
    verdicts: tuple[Verdict, ...] = ()

    def level(self, planes: np.ndarray) -> np.ndarray:
        return self.exposure.level(shrink(planes, self.factor))

    def segment(
        self,
        levelled: np.ndarray,
        logits: np.ndarray,
        shape: tuple[int, ...],
        class_names: tuple[str, ...],
    ) -> Segmentation:
        """The objects of an image of `shape`, given its levelled form and the decoder's logits."""
        proposals = [propose(levelled, logits, prior) for prior in self.priors]
        candidates = select(proposals, self.priors, logits.shape[1:])
        labels, field, classes, scores = accept(candidates, logits, self.priors)
        classes = obey(self.verdicts, levelled, labels, classes)
        scores = np.pad(scores, (0, len(classes) - len(scores)), constant_values=1)
        present = np.bincount(labels.ravel(), minlength=len(classes) + 1)[1:] > 0
        labels, classes, scores = keep_objects(labels, present), classes[present], scores[present]
        labels = enlarge_labels(labels, field, self.factor, shape)
        if any(len(prior.labels) > 1 for prior in self.priors):
            labels, classes, wholes = self._divide(labels, classes, logits)
            scores = scores[wholes]
        chances = expit(candidates.margins / _MARGIN_UNIT)
        doubt = float(np.sum(4 * chances * (1 - chances)) / (np.sum(1 - (1 - chances) ** 4) + 1))
        saliency = expit(-log_odds(logits, [0]))
        return Segmentation(labels, classes - 1, scores, class_names, saliency, self.factor, doubt)

    def _divide(
        self, labels: np.ndarray, classes: np.ndarray, logits: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Make each part of an object an object. Returns labels, classes and each one's whole."""
        fine = enlarge(ndimage.gaussian_filter(logits, (0, 0.5, 0.5)), self.factor, labels.shape)
        parts_of = {label: prior.labels for prior in self.priors for label in prior.labels}
        divided = np.zeros_like(labels)
        found: list[tuple[int, int]] = []
        for whole, box in enumerate(ndimage.find_objects(labels)):
            inside = labels[box] == whole + 1
            parts = np.array(parts_of[classes[whole]])
            votes = fine[:, *box][:, inside][parts]
            large = np.bincount(votes.argmax(0), minlength=len(parts)) >= _LEAST_PART * inside.sum()
            divided[box][inside] = len(found) + 1 + votes[large].argmax(0)
            found += [(part, whole) for part in parts[large]]
        part_classes, wholes = np.array(found, int).reshape(-1, 2).T
        return divided, part_classes, wholes


def accept(candidates: Candidates, logits: np.ndarray, priors: Sequence[Prior]) -> Objects:
    """Keep the candidates that pass their cut, with refined outlines."""
    keep = candidates.margins > 0
    radius = min(prior.radius for prior in priors)
    labels, field = refine(keep_objects(candidates.labels, keep), -log_odds(logits, [0]), radius)
    classes = np.array([prior.labels[0] for prior in priors])[candidates.kinds[keep]]
    return Objects(labels, field, classes, expit(candidates.margins[keep] / _MARGIN_UNIT))
