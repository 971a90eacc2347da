"""What the decoder is fitted to: the examples' features, and those of made-up copies."""

from collections.abc import Sequence

import numpy as np

from napari_flim_mbnet.compiled.smoothing import gaussian
from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.flim.contour.learned_decoder import LearnedDecoder, feature_pyramid
from napari_flim_mbnet.flim.contour.training.examples import LabelledPixels, LabelOrigin
from napari_flim_mbnet.flim.contour.training.fitting import fit_decoder, plain_features, sample
from napari_flim_mbnet.flim.contour.training.mosaic import PatchMosaic
from napari_flim_mbnet.flim.encoder import Encoder
from napari_flim_mbnet.flim.maps import Maps
from napari_flim_mbnet.settings.flim import FlimSettings

_SHARES = np.array([0, 1, 0.7, 0.15, 0.3])  # of the decoder's loss, by `LabelOrigin`
_SAMPLES = 400  # pixels per source and exposure, over all images
_GAINS = (1.45, 0.69)  # of the copies that are turned once and twice


class Augmentation:
    """Feature pyramids at several exposures, of sheets with `count` objects.

    `wholes` are the classes that are no part of another.
    """

    def __init__(
        self,
        sheets: Sequence[PatchMosaic],
        examples: Sequence[LabelledPixels],
        wholes: set[int],
        count: int,
        encoder: Encoder,
        settings: FlimSettings,
    ) -> None:
        self.sheets, self.examples, self.wholes = sheets, examples, wholes
        self.blocks, self.settings = encoder.blocks, settings
        self.random = np.random.default_rng(settings.seed)
        # A few objects show little of how objects vary, so the fewer they are, the more is made up.
        self.variety = 0.8 * min(3 / max(count, 1), 1)
        stains = self.random.normal(size=(len(sheets), len(_GAINS), 2, len(sheets[0].pixels)))
        jobs = list(np.ndindex(stains.shape[:2]))
        copies = each(lambda job: self._vary(job[0], job[1], stains[job]), jobs)
        self.pyramids = [
            [pyramid, *copies[index * len(_GAINS) :][: len(_GAINS)]]
            for index, pyramid in enumerate(encoder.pyramids)
        ]

    def _vary(self, index: int, copy: int, stain: np.ndarray) -> list[Maps]:
        """The features of a turned copy, with another stain and exposure."""
        labels = self.examples[index].labels
        is_whole = np.isin(range(labels.max() + 1), list(self.wholes))
        power = 1 + self.variety * (gaussian(is_whole.take(labels), 0.7, 3) - 0.3)
        tint, offset = stain[..., None, None].astype(np.float32)
        varied = self.sheets[index].pixels * np.exp(power * np.float32(np.log(_GAINS[copy])))
        varied *= np.exp(0.1 * tint)
        varied += 0.05 * offset
        return feature_pyramid(self.blocks, np.rot90(varied, copy + 1, (1, 2)), self.settings)

    def fit_decoder(self) -> LearnedDecoder:
        """To a new sample of the examples, as they are now."""
        samples, labels, sources = [], [], []
        most = -(-_SAMPLES // len(self.sheets))
        for example, pyramids in zip(self.examples, self.pyramids, strict=True):
            shape = example.labels.shape
            known = np.flatnonzero(example.sources > 0)
            strata = example.sources.take(known) + len(LabelOrigin) * example.labels.take(known)
            groups = [known[strata == stratum] for stratum in np.flatnonzero(np.bincount(strata))]
            for turn, pyramid in enumerate(pyramids):
                pixels = np.concatenate(
                    [self.random.choice(g, min(most, len(g)), False) for g in groups]
                )
                points = _turn_points(np.column_stack(np.divmod(pixels, shape[1])), shape, turn)
                samples.append(sample(pyramid, points, self.settings))
                labels.append(example.labels.take(pixels))
                sources.append(example.sources.take(pixels))
        source = np.concatenate(sources)
        return fit_decoder(
            np.hstack(samples),
            np.concatenate(labels),
            _SHARES[source] / np.bincount(source)[source],
            plain_features(self.pyramids[0][0], len(self.sheets[0].pixels)),
            self.settings.seed,
        )


def _turn_points(points: np.ndarray, shape: tuple[int, ...], turns: int) -> np.ndarray:
    """Where `np.rot90` puts the points of an image of this shape."""
    for _ in range(turns):
        points, shape = np.column_stack([shape[1] - 1 - points[:, 1], points[:, 0]]), shape[::-1]
    return points
