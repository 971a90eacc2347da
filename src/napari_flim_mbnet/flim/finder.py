"""The default way from an image to objects, with everything in it learned from the markers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy import ndimage
from scipy.special import expit

from napari_flim_mbnet.flim.inputs import Inputs
from napari_flim_mbnet.flim.learned_decoder import LearnedDecoder
from napari_flim_mbnet.flim.outlining import redraw
from napari_flim_mbnet.flim.verdicts import Verdict, obey
from napari_flim_mbnet.objects.detection import Candidates, log_odds, propose, select
from napari_flim_mbnet.objects.parts import divide
from napari_flim_mbnet.objects.prior import Prior
from napari_flim_mbnet.objects.segmentation import Segmentation, keep_objects
from napari_flim_mbnet.objects.winding import join_pieces
from napari_flim_mbnet.scaling import enlarge
from napari_flim_mbnet.stored import Stored
from napari_flim_mbnet.tiling import Tile

_MARGIN_UNIT = 0.1  # the margin that makes a score's odds e to 1


class Objects(NamedTuple):
    """Objects on the working grid. Some labels may be unused."""

    labels: np.ndarray
    classes: np.ndarray  # from 1
    scores: np.ndarray


class Finder(Stored):
    inputs: Inputs
    decoder: LearnedDecoder
    priors: tuple[Prior, ...] = Field(min_length=1)
    verdicts: tuple[Verdict, ...] = ()

    def _prior_of(self, label: int) -> Prior:
        return next(prior for prior in self.priors if label in prior.labels)

    def segment(
        self,
        planes: np.ndarray,
        network: Callable[[np.ndarray], np.ndarray],
        class_names: tuple[str, ...],
        tile: Tile | None = None,
    ) -> Segmentation:
        """The objects of raw (C, H, W) planes. `network` turns a levelled image into logits."""
        levelled, fine = self.inputs.level(planes, tile)
        corner = np.array(tile.corner if tile else (0, 0)) // self.inputs.factor
        logits = network(levelled)
        proposals = [propose(levelled, logits, prior, corner) for prior in self.priors]
        candidates = select(proposals, self.priors, logits.shape[1:])
        labels, classes, scores = accept(candidates, logits, self.priors)
        found = labels > 0
        classes = obey([v.seen_from(corner) for v in self.verdicts], levelled, labels, classes)
        scores = np.pad(scores, (0, len(classes) - len(scores)), constant_values=1)
        present = np.bincount(labels.ravel(), minlength=len(classes) + 1)[1:] > 0
        labels, classes, scores = keep_objects(labels, present), classes[present], scores[present]
        odds = -log_odds(logits, [0])
        sure_odds = np.where((labels > 0) & ~found, np.inf, odds)  # of what the user added
        radii = np.array([self._prior_of(label).radius for label in classes])
        labels = redraw(labels, sure_odds, radii, fine, self.inputs.factor)
        if any(len(prior.labels) > 1 for prior in self.priors):
            parts = [self._prior_of(label).labels for label in classes]
            smooth = ndimage.gaussian_filter(levelled[:-1], (0, 0.5, 0.5))
            maps = (enlarge(m, self.inputs.factor, labels.shape) for m in (logits, smooth))
            labels, classes, wholes = divide(labels, parts, *maps)
            scores = scores[wholes]
        chances = expit(candidates.margins / _MARGIN_UNIT)
        doubt = float(np.sum(4 * chances * (1 - chances)) / (np.sum(1 - (1 - chances) ** 4) + 1))
        return Segmentation(
            labels, classes - 1, scores, class_names, expit(odds), self.inputs.factor, doubt
        )


def accept(candidates: Candidates, logits: np.ndarray, priors: Sequence[Prior]) -> Objects:
    """Keep the candidates that pass their cut."""
    keep = candidates.margins > 0
    labels = keep_objects(candidates.labels, keep)
    classes = np.array([prior.labels[0] for prior in priors])[candidates.kinds[keep]]
    found = Objects(labels, classes, expit(candidates.margins[keep] / _MARGIN_UNIT))
    for prior in priors:
        if prior.winding:
            own = np.flatnonzero(classes == prior.labels[0]) + 1
            join_pieces(labels, own, log_odds(logits, prior.labels) > 0)
    return found
