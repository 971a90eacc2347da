"""Fit the decoder and the priors to the examples, and learn again where markers disagree."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.rasterization import overlaps
from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.core.segmentation import keep_objects
from napari_flim_mbnet.flim.contour.constraints import goes_against, well_inside
from napari_flim_mbnet.flim.contour.learned_decoder import LearnedDecoder, feature_pyramid
from napari_flim_mbnet.flim.contour.training.augmentation import Augmentation
from napari_flim_mbnet.flim.contour.training.click_to_mask import Grown
from napari_flim_mbnet.flim.contour.training.clicks import Click
from napari_flim_mbnet.flim.contour.training.examples import LabelledPixels, LabelOrigin
from napari_flim_mbnet.flim.contour.training.mosaic import PatchMosaic
from napari_flim_mbnet.flim.encoder import Encoder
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
from napari_flim_mbnet.instances.star_convex.tracer import Contours
from napari_flim_mbnet.instances.star_convex.winding import are_pieces
from napari_flim_mbnet.settings.flim import FlimSettings

_NEAR = 2.2  # radii from a click within which outlines are sought
_MOST_COUNT = 5  # outlines that one in a sample stands for; a few must not pass for a crowd


class TrainingImage(NamedTuple):
    """What one marked image teaches."""

    sheet: PatchMosaic
    """Its windows around the clicks."""
    clicks: Sequence[Click]
    """On the sheet."""
    examples: LabelledPixels
    census: PatchMosaic
    """A sample of all of it, which tells how common objects and look-alikes are."""


class _Look(NamedTuple):
    """What a decoder makes of a sheet."""

    logits: np.ndarray
    proposals: list[Contours]  # for each kind of object
    matches: list[Contours]  # those of the marked objects


class DecoderTraining:
    """The pages of all marked images, and what is learned from them."""

    def __init__(
        self,
        pages: Sequence[TrainingImage],
        grown: Sequence[Grown],
        encoder: Encoder,
        settings: FlimSettings,
        pulse: Callable[[], None],
    ) -> None:
        self.pages, self.grown, self.blocks = pages, grown, encoder.blocks
        self.settings, self.pulse = settings, pulse
        owners = [page.examples.objects[page.examples.objects > 0] for page in pages]
        self.areas = np.bincount(np.concatenate(owners), minlength=len(grown) + 1)
        wholes, count = {g.click.label for g in grown}, int(np.count_nonzero(self.areas))
        sheets, examples = [page.sheet for page in pages], [page.examples for page in pages]
        self.material = Augmentation(sheets, examples, wholes, count, encoder, settings)

    def _fit_decoder(self) -> LearnedDecoder:
        self.pulse()
        return self.material.fit_decoder()

    def teach(self, rough: Sequence[ShapePrior]) -> tuple[LearnedDecoder, list[ShapePrior]]:
        """Learn, stress what still goes against a marker, and learn once more."""
        decoder = self._fit_decoder()
        looks, shaped = self._look(decoder, rough)
        seen = each(lambda page: self._count(decoder, page.census, shaped), self.pages)
        priors = [self._with_cut(prior, k, looks, seen) for k, prior in enumerate(shaped)]
        priors = [self._with_winding(prior, k, looks) for k, prior in enumerate(priors)]
        corrected = [self._correct(*pair, priors) for pair in zip(self.pages, looks, strict=True)]
        if not any(corrected):
            return decoder, priors
        decoder = self._fit_decoder()
        looks, shaped = self._look(decoder, rough)
        return decoder, [
            self._with_cut(prior, k, looks, seen).model_copy(update={"winding": priors[k].winding})
            for k, prior in enumerate(shaped)
        ]

    def _look(
        self, decoder: LearnedDecoder, rough: Sequence[ShapePrior]
    ) -> tuple[list[_Look], list[ShapePrior]]:
        """Describe the marked objects by the proposals that match them, as new ones will be."""

        def look(index: int) -> _Look:
            page, logits = (
                self.pages[index],
                decoder.decode(self.material.pyramids[index][0], self.settings),
            )
            found = _propose(page.sheet, logits, rough, np.array([c.point for c in page.clicks]))
            matches = [
                proposals.take(self._matches(page.examples.objects, proposals, prior.labels[0]))
                for proposals, prior in zip(found, rough, strict=True)
            ]
            return _Look(logits, found, matches)

        looks = each(look, range(len(self.pages)))
        self.pulse()
        matches = [Contours.joined([look.matches[k] for look in looks]) for k in range(len(rough))]
        return looks, [
            p.shaped_like(m) if len(m.radius) else p for p, m in zip(rough, matches, strict=True)
        ]

    def _count(
        self, decoder: LearnedDecoder, census: PatchMosaic, priors: Sequence[ShapePrior]
    ) -> list[Contours]:
        pyramid = feature_pyramid(self.blocks, census.pixels, self.settings)
        return _propose(census, decoder.decode(pyramid, self.settings), priors)

    def _with_cut(
        self, prior: ShapePrior, kind: int, looks: Sequence[_Look], seen: Sequence[list[Contours]]
    ) -> ShapePrior:
        self.pulse()
        proposals = [look.proposals[kind] for look in looks]
        matches = Contours.joined([look.matches[kind] for look in looks])
        if not len(matches.radius):
            return prior.model_copy(update={"cut": 0.5})
        refused, margins, counts = [], [], []
        for page, found, sampled in zip(self.pages, proposals, seen, strict=True):
            labels, contours, _, margin_of = select([found], [prior], page.sheet.windows.shape)
            points = [tuple(click.point) for click in page.clicks if not click.label]
            hit = {labels[point] - 1 for point in points if well_inside(labels, point)}
            refused += [margin_of[index] for index in hit if not contours.at_frame[index]]
            candidates = select([sampled[kind]], [prior], page.census.windows.shape)
            uncut = ~candidates.contours.at_frame  # or parts of objects would pass for doubtful
            margins.append(candidates.margins[uncut])
            counts.append(np.full(uncut.sum(), min(1 / page.census.share, _MOST_COUNT)))
        marked = prior.margins(matches)
        return prior.with_cut(marked, np.array(refused), *map(np.concatenate, (margins, counts)))

    def _with_winding(self, prior: ShapePrior, kind: int, looks: Sequence[_Look]) -> ShapePrior:
        def pieces(index: int) -> list[bool]:
            page, (logits, proposals, _) = self.pages[index], looks[index]
            candidates = select([proposals[kind]], [prior], logits.shape[1:])
            labels = keep_objects(candidates.labels, candidates.margins > 0)
            clicked = {labels[*click.point] for click in page.clicks if click.label} - {0}
            salient = (log_odds(logits, prior.labels) > 0) & (page.sheet.windows >= 0)
            return are_pieces(labels, sorted(clicked), salient)

        votes = [vote for page_votes in each(pieces, range(len(looks))) for vote in page_votes]
        return prior.model_copy(update={"winding": 2 * sum(votes) > len(votes)})

    def _matches(self, objects: np.ndarray, proposals: Contours, label: int) -> list[int]:
        """For each grown object of a class, the best of the proposals with an IoU over 0.5."""
        owners, areas, shared = overlaps(proposals.polygons, objects)
        iou = shared / np.maximum(areas + self.areas[owners] - shared, 1)
        of_class = np.array([False, *(grown.click.label == label for grown in self.grown)])
        fitting = np.flatnonzero((iou > 0.5) & of_class[owners])
        best_last = fitting[np.argsort((iou + proposals.support)[fitting], kind="stable")]
        return list(dict(zip(owners[best_last], best_last, strict=True)).values())

    def _correct(self, page: TrainingImage, look: _Look, priors: Sequence[ShapePrior]) -> bool:
        """Mark as corrections the objects of the clicks that the result goes against, if any."""
        example, corrected = page.examples, False
        candidates = select(look.proposals, priors, example.labels.shape)
        found = accept(candidates, look.logits, priors)
        # An object that the frame cuts may be refused for that, and not for its looks.
        cut = np.append(False, candidates.contours.at_frame)
        wanted = {found.labels[*click.point] for click in page.clicks if click.label}
        for _, point, label in page.clicks:
            if not goes_against(found, tuple(point), label, priors):
                continue
            if label:
                wrong = example.objects == (example.objects[*point] or -1)
            elif found.labels[*point] in wanted or cut[candidates.labels[*point]]:
                continue
            else:
                wrong = (found.labels == found.labels[*point]) & (example.objects == 0)
                example.labels[wrong] = 0
            example.sources[wrong], corrected = LabelOrigin.CORRECTION, True
        return corrected


def _propose(
    sheet: PatchMosaic,
    logits: np.ndarray,
    priors: Sequence[ShapePrior],
    near: np.ndarray | None = None,
) -> list[Contours]:
    """Each kind's outlines on a sheet: all, or those `near` some (N, 2) points."""
    edges, found = soften(sheet.pixels), []
    for prior in priors:
        tracer = tracer_for(edges, logits, prior)
        seeds = place_seeds(tracer.likeness, prior)
        windows = sheet.windows[*seeds[:, :2].astype(int).T]
        kept = windows >= 0
        if near is not None:
            gaps = np.square(seeds[:, :1] - near[:, 0]) + np.square(seeds[:, 1:2] - near[:, 1])
            kept &= gaps.min(axis=1) <= (_NEAR * prior.radius) ** 2
        found.append(propose(tracer, prior, seeds[kept], sheet.frames[windows[kept]]))
    return found
