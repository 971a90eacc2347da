"""Cancel gain, offset and uneven light with three statistics of the whole image.

They are the background (a smooth surface), the noise, and the typical contrast of what stands
out from the noise. A levelled image is 0 on the background and about 1 on typical structures.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.stored import Stored

_BLOCK = 8  # pixels a side of the blocks that the statistics are taken over
_MOST_BLOCKS = 48  # a side, so that the cost does not grow with the image
_VISIBLE = 8.0  # noise deviations that a structure must reach to stand out
_EMPTY = 0.4  # a field with less than this share of the training contrast is not stretched


class ImageStatistics(NamedTuple):
    surface: np.ndarray  # (6, C) coefficients of 1, y, x, y², x² and yx, which run from -1 to 1
    level: float  # the mean background
    noise: float
    peaks: np.ndarray  # of the blocks that stand out, over the background, in rising order

    def contrast(self, polarity: int, usual_to_noise: float = np.inf) -> float:
        """Nothing absorbs more than all light, so the darkest structures are a steady measure.

        What shines has no such bound, and one glaring object must not decide. The weights keep many
        faint specks from deciding, and grow no further past the contrast seen in training.
        """
        if not self.peaks.size:
            return 0.0
        most = max(usual_to_noise, _VISIBLE) * self.noise if self.noise else np.inf
        weights = np.sqrt(np.minimum(self.peaks, most)).cumsum()
        share = 0.6 if polarity > 0 else 0.95
        return float(self.peaks[weights.searchsorted(share * weights[-1])])


class Normalization(NamedTuple):
    """The correction of one image, which holds at any scale and for any part of it."""

    polarity: int
    surface: np.ndarray
    gain: float

    def apply(
        self, image: np.ndarray, corner: Sequence[int] = (0, 0), whole: Sequence[int] = ()
    ) -> np.ndarray:
        """Level a (C, h, w) image, or a window from `corner` of one with the shape `whole`."""
        signal = np.array(image, np.float32, order="C")
        y, x = (
            (np.arange(start, start + length) * (2 / max(size - 1, 1)) - 1).astype(np.float32)
            for size, start, length in zip(
                whole or image.shape[1:], corner, image.shape[1:], strict=True
            )
        )
        # Where less light arrives, absorbing objects take away less of it.
        grey = self.surface.mean(axis=1)
        light = -grey
        light[0] = (grey[3] + grey[4]) / 3
        light *= self.gain / 2 if self.polarity < 0 else 0
        light[0] += 1
        surfaces = np.vstack([self.surface.T, light]).astype(np.float32, order="C")
        _level(signal, surfaces, y, x, np.float32(self.polarity), np.float32(self.gain))
        return signal


@jit(error_model="numpy")
def _level(
    image: np.ndarray,
    surfaces: np.ndarray,
    ys: np.ndarray,
    xs: np.ndarray,
    polarity: np.float32,
    gain: np.float32,
) -> None:
    """In place. `surfaces` has each channel's background, and then the share of light."""
    gains = np.empty(len(xs), np.float32)
    for row in range(len(ys)):
        y = ys[row]
        for channel in range(len(image), -1, -1):
            k = surfaces[channel]
            a, b, c = k[0] + y * (k[1] + y * k[3]), k[2] + y * k[5], k[4]
            if channel == len(image):
                for i in range(len(xs)):
                    light = a + xs[i] * (b + xs[i] * c)
                    gains[i] = gain / min(max(light, np.float32(0.5)), np.float32(2))
            else:
                line = image[channel, row]
                for i in range(len(xs)):
                    line[i] = (polarity * line[i] - (a + xs[i] * (b + xs[i] * c))) * gains[i]


class Normalizer(Stored):
    """What a model remembers of the exposure of its training images."""

    polarity: Literal[-1, 1]
    """1 for bright structures on a dark ground, -1 for dark ones on a bright ground."""
    contrast_to_noise: NonNegativeFloat
    contrast_to_level: NonNegativeFloat

    @classmethod
    def learn(cls, images: Sequence[Array], polarity: Literal[-1, 1]) -> "Normalizer":
        """Remember the typical contrast of (C, h, w) images at the working scale."""
        return cls.typical_of([measure(image, polarity) for image in images], polarity)

    @classmethod
    def typical_of(cls, found: Sequence[ImageStatistics], polarity: Literal[-1, 1]) -> "Normalizer":
        contrasts = np.array([[own.contrast(polarity)] for own in found])
        divisors = np.maximum([(own.noise, own.level) for own in found], contrasts / 1e3)
        to_noise, to_level = np.median(contrasts / np.maximum(divisors, 1e-30), axis=0)
        return cls(polarity=polarity, contrast_to_noise=to_noise, contrast_to_level=to_level)

    def levelling(self, image: Array) -> Normalization:
        """Take the statistics of a float32 (C, h, w) image at the working scale."""
        return self.levelling_for(measure(image, self.polarity))

    def levelling_for(self, found: ImageStatistics) -> Normalization:
        # A field is empty only if it is faint beside both its noise and its background level.
        # The first alone would dim noisy images, and the second alone those with an offset.
        expected = min(self.contrast_to_noise * found.noise, self.contrast_to_level * found.level)
        contrast = found.contrast(self.polarity, self.contrast_to_noise)
        unit = max(contrast, _EMPTY * expected, _VISIBLE * found.noise)
        constant = unit <= 1e-5 * found.level or unit == 0  # but for rounding
        return Normalization(self.polarity, found.surface, 0.0 if constant else 1 / unit)

    def level(self, image: np.ndarray) -> np.ndarray:
        """Level a float32 (C, h, w) image at the working scale."""
        return self.levelling(image).apply(image)


def measure(image: Array, polarity: int) -> ImageStatistics:
    """The statistics of a (C, h, w) image, from a bounded number of blocks."""
    sizes = image.shape[1:]
    a, b = sides = [min(_BLOCK, size) for size in sizes]
    tops, lefts = (
        np.linspace(0, size - side, min(size // side, _MOST_BLOCKS)).astype(np.int64)
        for size, side in zip(sizes, sides, strict=True)
    )
    y = np.repeat((2 * tops + a - 1) / max(sizes[0] - 1, 1) - 1, len(lefts))
    x = np.tile((2 * lefts + b - 1) / max(sizes[1] - 1, 1) - 1, len(tops))
    if isinstance(image, np.ndarray) or max(sizes) <= 2 * _BLOCK * _MOST_BLOCKS:
        pixels = image[:]
    else:
        columns = (lefts[:, None] + np.arange(b)).ravel()
        pixels = np.hstack(each(lambda top: image[:, top : top + a][:, :, columns], tops.tolist()))
        tops, lefts = np.arange(len(tops)) * a, np.arange(len(lefts)) * b
    means, deviations = np.zeros((len(image), len(y))), np.empty(len(y))
    grey = np.empty((len(y), a * b), np.float32)
    pixels = np.require(pixels, np.float32, ["C", "W"])
    _describe_blocks(pixels, tops, lefts, b, float(polarity), means, grey, deviations)

    terms = np.stack([np.ones_like(x), y, x, y * y, x * x, y * x])
    surface = _lower_envelope(terms, means)
    background = surface.mean(axis=1) @ terms
    # The noise is that of the quieter blocks, clipped ones aside.
    unclipped = deviations[deviations > 0]
    noise = float(_quantile(unclipped, 0.1)) if unclipped.size > len(y) / 2 else 0.0
    peaks = _quantile(grey, 0.9) - background
    visible = np.sort(peaks[peaks > _VISIBLE * noise])
    return ImageStatistics(surface, float(abs(background.mean())), noise, visible)


def _quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Along the last axis, which it sorts. That is many times as fast as `np.quantile`."""
    values.sort()
    place = share * (values.shape[-1] - 1)
    low, high = values[..., int(place)].astype(float), values[..., int(np.ceil(place))]
    return low + (high - low) * (place % 1)


@jit(error_model="numpy")
def _describe_blocks(
    image: np.ndarray,
    tops: np.ndarray,
    lefts: np.ndarray,
    width: int,
    polarity: float,
    means: np.ndarray,
    grey: np.ndarray,
    deviations: np.ndarray,
) -> None:
    """Each block's mean colour, grey pixels, and deviation from what is smooth."""
    channels, area = len(image), grey.shape[1]
    height, span = area // width, image.shape[2]
    band, sums = np.empty((height, span), np.float32), np.empty((channels + 1, span))
    for i in range(len(tops)):
        # Sums down the columns of a whole band run on vectors.
        band[:], sums[:] = 0, 0
        for y in range(height):
            for c in range(channels):
                for x in range(span):
                    value = image[c, tops[i] + y, x]
                    sums[c, x] += value
                    band[y, x] += value * np.float32(polarity / channels)
            for x in range(span - 1 if y else 0):
                checker = (band[y, x + 1] - band[y - 1, x + 1]) - (band[y, x] - band[y - 1, x])
                sums[channels, x] += np.float64(checker) * checker / 4
        for j in range(len(lefts)):
            block, left, squares = i * len(lefts) + j, np.uint64(lefts[j]), 0.0
            for x in range(np.uint64(width)):
                for c in range(channels):
                    means[c, block] += sums[c, left + x] * (polarity / area)
                for y in range(np.uint64(height)):
                    grey[block, x * np.uint64(height) + y] = band[y, left + x]
            for x in range(np.uint64(width - 1)):
                squares += sums[channels, left + x]
            deviations[block] = np.sqrt(squares / max((height - 1) * (width - 1), 1))


def _lower_envelope(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Fit (C, N) values so that a tenth lie below: quantile regression by reweighting."""
    offset = _quantile(values.copy(), 0.5)
    values = values - offset[:, None]
    grey = values.mean(axis=0)
    # The ridge keeps a few blocks, or one large object, from bending the surface.
    ridge = 0.1 * np.diag([0, *[0.01 + 4 / len(grey)] * 5])
    weights = np.ones(len(grey))
    _reweigh(np.vstack([terms, grey]), ridge, 0.02 * grey.std() + 1e-30, weights)
    weighted = terms * (weights / weights.sum())
    surface = np.linalg.solve(weighted @ terms.T + ridge, weighted @ values.T)
    surface[0] += offset
    return surface


@jit(fastmath=True, error_model="numpy")
def _reweigh(rows: np.ndarray, ridge: np.ndarray, slack: float, weights: np.ndarray) -> None:
    """Fit the last of the (7, N) rows by the others, and weigh its residuals, again and again."""
    system = np.empty((6, 7))
    for _ in range(14):
        for i in range(6):
            for j in range(i, 7):
                total = 0.0
                for n in range(len(weights)):
                    total += weights[n] * rows[i, n] * rows[j, n]
                system[i, j] = total
            for j in range(i):
                system[i, j] = system[j, i]
            system[i, i] += ridge[i, i] * system[0, 0]
        for i in range(6):  # Gauss-Jordan, which a positive definite system needs no pivots for
            for k in range(6):
                ratio = system[k, i] / system[i, i] if k != i else 0.0
                for j in range(7):
                    system[k, j] -= ratio * system[i, j]
        for i in range(6):
            system[i, 6] /= system[i, i]
        for n in range(len(weights)):
            residual = rows[6, n]
            for i in range(6):
                residual -= system[i, 6] * rows[i, n]
            weights[n] = (0.1 if residual > 0 else 0.9) / (abs(residual) + slack)
