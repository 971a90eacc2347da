"""The default way from an image to objects, with everything in it learned from the markers."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from napari_flim_mbnet.compiled.interpolation import enlarge
from napari_flim_mbnet.compiled.smoothing import gaussian
from napari_flim_mbnet.core.segmentation import Segmentation
from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.core.tiling import Tile
from napari_flim_mbnet.core.uncertainty import image_uncertainty
from napari_flim_mbnet.flim.contour.constraints import MarkerConstraint, obey
from napari_flim_mbnet.flim.contour.inputs import Inputs
from napari_flim_mbnet.flim.contour.learned_decoder import LearnedDecoder
from napari_flim_mbnet.flim.outlining import redraw
from napari_flim_mbnet.instances.parts import divide
from napari_flim_mbnet.instances.star_convex.detection import (
    accept,
    log_odds,
    place_seeds,
    propose,
    select,
    soften,
    tracer_for,
)
from napari_flim_mbnet.instances.star_convex.shape_prior import ShapePrior


class Finder(Stored):
    inputs: Inputs
    decoder: LearnedDecoder
    priors: tuple[ShapePrior, ...] = Field(min_length=1)
    verdicts: tuple[MarkerConstraint, ...] = ()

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
        edges, proposals = soften(levelled), []
        for prior in self.priors:
            tracer = tracer_for(edges, logits, prior)
            proposals.append(propose(tracer, prior, place_seeds(tracer.likeness, prior, corner)))
        candidates = select(proposals, self.priors, logits.shape[1:])
        found = accept(candidates, logits, self.priors)
        labels, classes, scores = obey(self.verdicts, levelled, corner, found, self.priors)
        odds = sure_odds = log_odds(logits, range(1, len(logits)))
        if labels is not found.labels:  # what the user added is sure
            sure_odds = np.where((labels > 0) & (found.labels == 0), np.inf, odds)
        prior_of = {label: prior for prior in self.priors for label in prior.labels}
        radii = np.array([prior_of[label].radius for label in classes])
        labels = redraw(labels, sure_odds, radii, fine, self.inputs.factor)
        doubt = image_uncertainty(candidates.chances)
        saliency = 0.5 + 0.5 * np.tanh(0.5 * odds)
        result = Segmentation(
            labels, classes - 1, scores, class_names, saliency, self.inputs.factor, doubt
        )
        kinds = [[label - 1 for label in prior.labels] for prior in self.priors]
        if all(len(kind) == 1 for kind in kinds):
            return result
        smooth = gaussian(levelled[:-1], 0.5, 2)
        maps = (enlarge(m, self.inputs.factor, labels.shape) for m in (logits[1:], smooth))
        return divide(result, kinds, *maps)
