"""Cancel gain, offset and uneven light with three statistics of the whole image.

They are the background (a smooth surface), the noise, and the typical contrast of what stands
out from the noise. A levelled image is 0 on the background and about 1 on typical structures.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat

from napari_flim_mbnet.lazy import Array
from napari_flim_mbnet.stored import Stored

_BLOCK = 8  # pixels a side of the blocks that the statistics are taken over
_MOST_BLOCKS = 48  # a side, so that the cost does not grow with the image
_VISIBLE = 8.0  # noise deviations that a structure must reach to stand out
_EMPTY = 0.4  # a field with less than this share of the training contrast is not stretched


class _Statistics(NamedTuple):
    surface: np.ndarray  # (6, C) coefficients of `_terms`
    level: float  # the mean background
    noise: float
    contrast: float


class Levelling(NamedTuple):
    """The correction of one image, which holds at any scale and for any part of it."""

    polarity: int
    surface: np.ndarray
    gain: float

    def apply(
        self, image: np.ndarray, corner: Sequence[int] = (0, 0), whole: Sequence[int] = ()
    ) -> np.ndarray:
        """Level a (C, h, w) image, or a window from `corner` of one with the shape `whole`."""
        y, x = (
            np.linspace(-1, 1, size, dtype=np.float32)[start : start + length]
            for size, start, length in zip(
                whole or image.shape[1:], corner, image.shape[1:], strict=True
            )
        )
        # The surface is a quadratic form in (1, y, y²) and (1, x, x²), so two products give it.
        form = np.zeros((len(image), 3, 3), np.float32)
        form[:, [0, 1, 0, 2, 0, 1], [0, 0, 1, 0, 2, 1]] = self.surface.T
        down, across = np.vander(y, 3, True), np.vander(x, 3, True).T
        down, across = down.astype(np.float32), across.astype(np.float32)
        signal = np.multiply(image, self.polarity, dtype=np.float32, order="C")
        signal -= down @ form @ across
        if self.polarity > 0:
            signal *= self.gain
            return signal
        # Where less light arrives, absorbing objects take away less of it.
        mean = float(self.surface[0].mean() + self.surface[3:5].mean(axis=1).sum() / 3)
        light = 1 + (mean - down @ form.mean(axis=0) @ across) * (self.gain / 2)
        signal *= self.gain / np.clip(light, 0.5, 2)
        return signal


class Exposure(Stored):
    """What a model remembers of the exposure of its training images."""

    polarity: Literal[-1, 1]
    """1 for bright structures on a dark ground, -1 for dark ones on a bright ground."""
    contrast_to_noise: NonNegativeFloat
    contrast_to_level: NonNegativeFloat

    @classmethod
    def learn(cls, images: Sequence[np.ndarray], polarity: Literal[-1, 1]) -> "Exposure":
        """Remember the typical contrast of (C, h, w) images at the working scale."""
        found = [_measure(image, polarity) for image in images]
        ratios = [
            [s.contrast / max(divisor, s.contrast / 1e3, 1e-30) for divisor in (s.noise, s.level)]
            for s in found
        ]
        to_noise, to_level = np.median(ratios, axis=0)
        return cls(polarity=polarity, contrast_to_noise=to_noise, contrast_to_level=to_level)

    def levelling(self, image: Array) -> Levelling:
        """Take the statistics of a float32 (C, h, w) image at the working scale."""
        found = _measure(image, self.polarity, self.contrast_to_noise)
        # A field is empty only if it is faint beside both its noise and its background level.
        # The first alone would dim noisy images, and the second alone those with an offset.
        expected = min(self.contrast_to_noise * found.noise, self.contrast_to_level * found.level)
        unit = max(found.contrast, _EMPTY * expected, _VISIBLE * found.noise)
        constant = unit <= 1e-5 * found.level or unit == 0  # but for rounding
        return Levelling(self.polarity, found.surface, 0.0 if constant else 1 / unit)

    def level(self, image: np.ndarray) -> np.ndarray:
        """Level a float32 (C, h, w) image at the working scale."""
        return self.levelling(image).apply(image)


def _terms(y: np.ndarray, x: np.ndarray) -> list[np.ndarray]:
    return [np.ones_like(x), y, x, y * y, x * x, y * x]


def _measure(image: Array, polarity: int, usual_to_noise: float = np.inf) -> _Statistics:
    picks, places = [], []
    for size in image.shape[1:]:
        side = min(_BLOCK, size)
        starts = np.linspace(0, size - side, min(size // side, _MOST_BLOCKS)).astype(int)
        picks.append(starts[:, None] + np.arange(side))
        places.append(picks[-1].mean(axis=1) / max(size - 1, 1) * 2 - 1)
    bands = [image[:, rows[0] : rows[-1] + 1][:, :, picks[1]] for rows in picks[0]]
    blocks = np.stack(bands, axis=1).swapaxes(2, 3)
    blocks = polarity * blocks.reshape(len(image), -1, *blocks.shape[3:]).astype(np.float64)
    grey = blocks.mean(axis=0)
    noise = _noise(grey)

    y, x = np.meshgrid(*places, indexing="ij")
    terms = np.stack(_terms(y.ravel(), x.ravel()), axis=1)
    surface = _lower_envelope(terms, blocks.mean(axis=(2, 3)).T)
    background = (terms @ surface).mean(axis=1)

    peaks = np.quantile(grey, 0.9, axis=(1, 2)) - background
    visible = peaks[peaks > _VISIBLE * noise]
    contrast = 0.0
    if visible.size:
        # Nothing absorbs more than all light, so the darkest structures are a steady measure. What
        # shines has no such bound, and one glaring object must not decide. The weights keep many
        # faint specks from deciding, and grow no further past the contrast seen in training.
        share = 0.6 if polarity > 0 else 0.95
        weights = np.sqrt(
            np.minimum(visible, max(usual_to_noise, _VISIBLE) * noise if noise else np.inf)
        )
        contrast = np.quantile(visible, share, weights=weights, method="inverted_cdf")
    return _Statistics(surface, float(abs(background.mean())), noise, float(contrast))


def _noise(blocks: np.ndarray) -> float:
    """The deviation of the noise in the quieter of (N, a, b) blocks, clipped ones aside."""
    if min(blocks.shape[1:]) < 2:
        return 0.0
    checker = np.diff(np.diff(blocks, axis=1), axis=2) / 2
    deviations = np.sqrt((checker**2).mean(axis=(1, 2)))
    unclipped = deviations[deviations > 0]
    return float(np.quantile(unclipped, 0.1)) if unclipped.size > deviations.size / 2 else 0.0


def _lower_envelope(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Fit (N, C) values so that a tenth lie below: quantile regression by reweighting."""
    weights = np.ones(len(values))
    offset = np.median(values, axis=0)
    values = values - offset
    slack = 0.02 * values.mean(axis=1).std() + 1e-30
    # The ridge keeps a few blocks, or one large object, from bending the surface.
    ridge = np.diag([0, *[0.01 + 4 / len(values)] * 5])
    for _ in range(15):
        weighted = terms.T * (weights / weights.sum())
        surface = np.linalg.solve(weighted @ terms + ridge * 0.1, weighted @ values)
        residual = (values - terms @ surface).mean(axis=1)
        weights = np.where(residual > 0, 0.1, 0.9) / (np.abs(residual) + slack)
    surface[0] += offset
    return surface
