"""Fit the decoder and the priors to the examples, and correct them where markers disagree."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from skimage.measure import points_in_poly

from napari_flim_mbnet.flim.encoder import Block
from napari_flim_mbnet.flim.examples import Examples, Source
from napari_flim_mbnet.flim.finder import accept
from napari_flim_mbnet.flim.growing import Click, Grown
from napari_flim_mbnet.flim.learned_decoder import (
    LearnedDecoder,
    feature_pyramid,
    plain_columns,
    sample,
)
from napari_flim_mbnet.flim.verdicts import Verdict, well_inside
from napari_flim_mbnet.objects.contours import Contours, rasterise
from napari_flim_mbnet.objects.detection import log_odds, propose, select
from napari_flim_mbnet.objects.prior import Prior
from napari_flim_mbnet.objects.segmentation import keep_objects
from napari_flim_mbnet.objects.winding import are_pieces
from napari_flim_mbnet.settings.flim import FlimSettings

_SHARES = np.array([0, 1, 0.7, 0.15, 0.3])  # of the decoder's loss, by `Source`
_SAMPLES = 400  # pixels per source and exposure, over all images
_GAINS = (1, 1.45, 0.69)


class Lesson:
    """The marked images at the working scale, with their features at several exposures."""

    def __init__(
        self,
        images: Sequence[np.ndarray],
        examples: Sequence[Examples],
        clicks: Sequence[Click],
        grown: Sequence[Grown],
        blocks: Sequence[Block],
        settings: FlimSettings,
    ) -> None:
        self.images, self.examples, self.clicks, self.grown = images, examples, clicks, grown
        self.settings = settings
        self.random = np.random.default_rng(settings.seed)
        # A few objects show little of how objects vary, so the fewer they are, the more is made up.
        self.variety = 0.8 * min(
            3 / max(sum(len(np.unique(e.objects)) - 1 for e in examples), 1), 1
        )
        self.pyramids = [
            [
                feature_pyramid(blocks, self._vary(image, example, turns), settings)
                for turns in range(len(_GAINS))
            ]
            for image, example in zip(images, examples, strict=True)
        ]

    def _vary(self, image: np.ndarray, example: Examples, turns: int) -> np.ndarray:
        """The image after some quarter turns. A turned one has another stain and exposure too."""
        if not turns:
            return image
        wholes = np.isin(example.labels, [grown.click.label for grown in self.grown])
        power = 1 + self.variety * (ndimage.gaussian_filter(wholes.astype(np.float32), 0.7) - 0.3)
        tint, offset = self.random.normal(size=(2, len(image), 1, 1)).astype(np.float32)
        varied = image * _GAINS[turns] ** power * np.exp(0.1 * tint) + 0.05 * offset
        return np.ascontiguousarray(np.rot90(varied, turns, (1, 2)), np.float32)

    def teach(
        self, rough: Sequence[Prior]
    ) -> tuple[LearnedDecoder, list[Prior], tuple[Verdict, ...]]:
        """Learn, stress what still goes against a marker, and learn once more."""
        for _ in range(2):
            decoder = self._fit_decoder()
            logits = [decoder.decode(pyramids[0], self.settings) for pyramids in self.pyramids]
            proposals = [
                [propose(image, found, prior) for prior in rough]
                for image, found in zip(self.images, logits, strict=True)
            ]
            priors = [
                self._fit_prior(p, [own[k] for own in proposals], logits)
                for k, p in enumerate(rough)
            ]
            verdicts = [
                verdict
                for index in range(len(self.images))
                for verdict in self._correct(index, logits[index], proposals[index], priors)
            ]
            if not verdicts:
                break
        return decoder, priors, tuple(verdicts)

    def _fit_decoder(self) -> LearnedDecoder:
        samples, labels, sources = [], [], []
        most = -(-_SAMPLES // len(self.images))
        for example, pyramids in zip(self.examples, self.pyramids, strict=True):
            known = np.argwhere(example.sources)
            strata = example.sources[*known.T] + len(Source) * example.labels[*known.T]
            groups = [known[strata == stratum] for stratum in np.unique(strata)]
            for turn, pyramid in enumerate(pyramids):
                points = np.concatenate([g[self.random.permutation(len(g))[:most]] for g in groups])
                samples.append(
                    sample(pyramid, _turn_points(points, example.labels.shape, turn), self.settings)
                )
                labels.append(example.labels[*points.T])
                sources.append(example.sources[*points.T])
        source = np.concatenate(sources)
        weights = _SHARES[source] / np.bincount(source)[source]
        return LearnedDecoder.fit(
            np.concatenate(samples),
            np.concatenate(labels),
            weights,
            plain_columns(self.pyramids[0][0], len(self.images[0])),
            self.settings.seed,
        )

    def _fit_prior(
        self, rough: Prior, proposals: Sequence[Contours], logits: Sequence[np.ndarray]
    ) -> Prior:
        """Describe the marked objects by the proposals that match them, as new ones will be."""
        matches = [
            found.take(self._matches(example.objects, found, rough.labels[0]))
            for example, found in zip(self.examples, proposals, strict=True)
        ]
        if not any(len(match.radius) for match in matches):
            return rough.model_copy(update={"cut": 0.5})
        prior = rough.shaped_like(Contours.joined(matches))
        marked, refused, seen, selected = [], [], [], []
        for index, example in enumerate(self.examples):
            candidates = select([proposals[index]], [prior], example.labels.shape)
            selected.append(candidates)
            inner = well_inside(candidates.labels)
            hit = {inner[*c.point] for c in self.clicks if c.image == index and not c.label} - {0}
            marked += list(prior.margins(matches[index], example.labels.shape))
            refused += [candidates.margins[label - 1] for label in sorted(hit)]
            seen += list(candidates.margins)
        prior = prior.with_cut(np.array(marked), np.array(refused), np.array(seen))
        pieces = []
        for index, candidates in enumerate(selected):
            labels = keep_objects(candidates.labels, candidates.margins > prior.cut)
            clicked = {labels[*c.point] for c in self.clicks if c.image == index and c.label} - {0}
            pieces += are_pieces(labels, sorted(clicked), log_odds(logits[index], prior.labels) > 0)
        return prior.model_copy(update={"winding": 2 * sum(pieces) > len(pieces)})

    def _matches(self, objects: np.ndarray, proposals: Contours, label: int) -> list[int]:
        """For each grown object of a class, the best of the proposals with an IoU over 0.5."""
        areas = np.bincount(objects.ravel())
        centres = np.clip(
            np.rint(proposals.polygons.mean(axis=1)), 0, np.subtract(objects.shape, 1)
        )
        owners = objects[*centres.astype(int).T]
        best: dict[int, tuple[float, int]] = {}
        for index in np.flatnonzero(owners):
            owner = owners[index]
            pixels = rasterise(proposals.polygons[index], *objects.shape)
            shared = np.count_nonzero(objects.ravel()[pixels] == owner)
            iou = shared / (len(pixels) + areas[owner] - shared)
            if iou > 0.5 and self.grown[owner - 1].click.label == label:
                entry = (iou + proposals.support[index], int(index))
                best[owner] = max(best.get(owner, entry), entry)
        return [index for _, index in best.values()]

    def _correct(
        self, index: int, logits: np.ndarray, proposals: Sequence[Contours], priors: Sequence[Prior]
    ) -> list[Verdict]:
        """Find the clicks that the result goes against, and mark their objects as corrections."""
        example = self.examples[index]
        found = accept(select(proposals, priors, logits.shape[1:]), logits, priors)
        inner = well_inside(found.labels)
        kind_of = {label: prior for prior in priors for label in prior.labels}
        clicks = [click for click in self.clicks if click.image == index]
        wanted = {found.labels[*click.point] for click in clicks if click.label}
        verdicts = []
        for click in clicks:
            here = found.labels[*click.point]
            if not click.label:
                if not inner[*click.point] or here in wanted:
                    continue
                wrong = (found.labels == here) & (example.objects == 0)
                example.labels[wrong] = 0
                prior, polygon = kind_of[found.classes[here - 1]], np.empty((0, 2))
            else:
                prior = kind_of[click.label]
                if here and found.classes[here - 1] in prior.labels:
                    continue
                owner = example.objects[*click.point]
                wrong = example.objects == (owner or -1)
                polygon = self._outline(click, prior.radius)
            example.sources[wrong] = Source.CORRECTION
            verdicts.append(
                Verdict.of(self.images[index], click.point, click.label, polygon, prior.radius)
            )
        return verdicts

    def _outline(self, click: Click, radius: float) -> np.ndarray:
        """The best grown outline around a click, or a small disk where none was found."""
        around = [
            grown
            for grown in self.grown
            if grown.click.image == click.image
            and (
                (grown.click.point == click.point).all()
                or points_in_poly([click.point], grown.polygon)[0]
            )
        ]
        if around:
            return max(around, key=lambda grown: grown.merit).polygon
        angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        return click.point + radius / 2 * np.column_stack([np.sin(angles), np.cos(angles)])


def _turn_points(points: np.ndarray, shape: tuple[int, ...], turns: int) -> np.ndarray:
    """Where `np.rot90` puts the points of an image of this shape."""
    for _ in range(turns):
        points, shape = np.column_stack([shape[1] - 1 - points[:, 1], points[:, 0]]), shape[::-1]
    return points
