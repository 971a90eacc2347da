"""Fit the decoder and the priors to the examples, and correct them where markers disagree."""

from collections.abc import Sequence

import numpy as np
from skimage.measure import points_in_poly

from napari_flim_mbnet.flim.encoder import Block
from napari_flim_mbnet.flim.examples import Examples, Source
from napari_flim_mbnet.flim.finder import accept
from napari_flim_mbnet.flim.growing import Click, Grown
from napari_flim_mbnet.flim.learned_decoder import LearnedDecoder, feature_pyramid, sample
from napari_flim_mbnet.flim.verdicts import Verdict, well_inside
from napari_flim_mbnet.objects.contours import Contours, rasterise, trace
from napari_flim_mbnet.objects.detection import propose, select
from napari_flim_mbnet.objects.prior import Prior
from napari_flim_mbnet.settings.flim import FlimSettings

_SHARES = np.array([0, 1, 0.7, 0.5, 0.3])  # of the decoder's loss, by `Source`
_SAMPLES = 400  # pixels per source and exposure, over all images
_W = dict(gains=(1,1.35,.74),hue=.1,off=.05,rounds=2,own=0)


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
        self.pyramids = [
            [feature_pyramid(blocks, self._vary(image, gain, e), settings) for gain in _W["gains"]]
            for image, e in zip(images, examples)
        ]

    def _vary(self, image: np.ndarray, gain: float, e) -> np.ndarray:
        """Another stain or exposure, so that the decoder does not hang on this one."""
        if gain == 1:
            return image
        tint, offset = self.random.normal(size=(2, len(image), 1, 1))
        if _W["own"]:
            from scipy import ndimage
            gain = gain ** (1 + _W["own"] * (ndimage.gaussian_filter((e.objects > 0) * 1.0, 0.7) - _W.get("base",0)))
        return (image * gain * np.exp(_W["hue"] * tint) + _W["off"] * offset).astype(np.float32)

    def teach(
        self, rough: Sequence[Prior]
    ) -> tuple[LearnedDecoder, list[Prior], tuple[Verdict, ...]]:
        """Learn, stress what still goes against a marker, and learn once more."""
        for _ in range(_W["rounds"]):
            decoder = self._fit_decoder()
            logits = [decoder.decode(pyramids[0], self.settings) for pyramids in self.pyramids]
            proposals = [
                [propose(image, found, prior) for prior in rough]
                for image, found in zip(self.images, logits, strict=True)
            ]
            priors = [self._fit_prior(p, [own[k] for own in proposals]) for k, p in enumerate(rough)]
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
            for pyramid in pyramids:
                points = np.concatenate([g[self.random.permutation(len(g))[:most]] for g in groups])
                samples.append(sample(pyramid, points, self.settings))
                labels.append(example.labels[*points.T])
                sources.append(example.sources[*points.T])
        source = np.concatenate(sources)
        weights = _SHARES[source] / np.bincount(source)[source]
        return LearnedDecoder.fit(
            np.concatenate(samples), np.concatenate(labels), weights, self.settings.seed
        )

    def _fit_prior(self, rough: Prior, proposals: Sequence[Contours]) -> Prior:
        """Describe the marked objects by the proposals that match them, as new ones will be."""
        matches = [
            found.take(self._matches(example.objects, found, rough.labels[0]))
            for example, found in zip(self.examples, proposals, strict=True)
        ]
        if not any(len(match.radius) for match in matches):
            return rough.model_copy(update={"cut": 0.5})
        prior = rough.shaped_like(Contours.joined(matches))
        marked, refused, seen = [], [], []
        for index, example in enumerate(self.examples):
            candidates = select([proposals[index]], [prior], example.labels.shape)
            inner = well_inside(candidates.labels)
            hit = {inner[*c.point] for c in self.clicks if c.image == index and not c.label} - {0}
            marked += list(prior.margins(matches[index], example.labels.shape))
            refused += [candidates.margins[label - 1] for label in sorted(hit)]
            seen += list(candidates.margins)
        return prior.with_cut(np.array(marked), np.array(refused), np.array(seen))

    def _matches(self, objects: np.ndarray, proposals: Contours, label: int) -> list[int]:
        """For each grown object of a class, the best of the proposals with an IoU over 0.5."""
        areas = np.bincount(objects.ravel())
        centres = np.clip(np.rint(proposals.polygons.mean(axis=1)), 0, np.subtract(objects.shape, 1))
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
            and ((grown.click.point == click.point).all() or points_in_poly([click.point], grown.polygon)[0])
        ]
        if around:
            return max(around, key=lambda grown: grown.merit).polygon
        angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        return click.point + radius / 2 * np.column_stack([np.sin(angles), np.cos(angles)])
