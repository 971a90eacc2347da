"""The background, the noise and the brightest structures of an image, from a bounded sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.preprocessing.noise import estimate_noise
from napari_flim_mbnet.preprocessing.sampling import BlockGrid, quantiles

VISIBLE = 8.0
"""Noise deviations that a structure must reach to stand out."""

_BLOCK = 8  # pixels a side of the blocks that the statistics are taken over
_MOST_BLOCKS = 48  # a side, so that the cost does not grow with the image
_CLIPPED = 0.1  # this share of pixels at the lowest value is a background that was cut off
_OUTLINE = 5  # times the unevenness of a quiet block, which raw noise does not reach
_RAW = 1.5  # raw noise is less than this many times that between neighbouring pixels
_GLOW = 1 / 4  # of an outline's peak


@dataclass(frozen=True)
class ImageStatistics:
    """Of the imaged blocks. Values are multiplied by the polarity, so structures are positive."""

    polarity: int
    surface: np.ndarray
    """(6, C) the background's coefficients of 1, y, x, y², x² and yx. y and x run from -1 to 1."""
    level: float
    """The mean background."""
    pixel_noise: float
    """From the differences between neighbouring pixels. Any smoothing lowers it."""
    peaks: np.ndarray
    """(N,) how far each block's brighter pixels rise over the background."""
    blocks: np.ndarray
    """(N, w, h) grey pixels."""

    @cached_property
    def noise(self) -> float:
        """It holds after smoothing and compression, but takes a texture for noise."""
        return max(estimate_noise(self.blocks), self.pixel_noise)

    @cached_property
    def hides_level(self) -> bool:
        """Whether the background of a fluorescence image was subtracted, or cut off."""
        if self.polarity < 0:
            return False
        is_clipped = np.mean(self.blocks == self.blocks.min()) > _CLIPPED
        return bool(is_clipped or self.level < VISIBLE * self.pixel_noise)

    @cached_property
    def outlines(self) -> np.ndarray:
        """(N,) whether a block's quarters differ, as on an object's outline.

        Their means have little noise, so this shows objects that are too faint for `peaks`.
        """
        count, width, height = self.blocks.shape
        if (width, height) != (_BLOCK, _BLOCK):
            return np.zeros(count, bool)
        quarters = self.blocks.reshape(count, 2, _BLOCK // 2, 2, _BLOCK // 2).mean(axis=(2, 4))
        unevenness = quarters.std(axis=(1, 2))
        (quiet,) = quantiles(unevenness, 0.25)
        if self.noise < _RAW * self.pixel_noise:
            return unevenness > max(_OUTLINE * quiet, self.noise / 2)
        # Smoothed noise has blotches with outlines of their own.
        stands_out = self.peaks > VISIBLE * self.noise
        return stands_out & (unevenness > max(2 * _OUTLINE * quiet, self.noise))

    def contrast_within(self, outlines: np.ndarray) -> float:
        """The contrast of the structures that have the (N,) `outlines`, without their glow."""
        return self.contrast(self.peaks > _GLOW * self.contrast(outlines))

    def contrast(self, chosen: np.ndarray, ceiling: float = np.inf) -> float:
        """The typical peak of the (N,) `chosen` blocks.

        Nothing absorbs more than all light, so the darkest structures are a steady measure.
        What shines has no such bound, and one glaring object must not decide. The weights keep many
        faint specks from deciding, and grow no further past the `ceiling`.
        """
        peaks = np.sort(self.peaks[chosen & (self.peaks > 0)])
        if not peaks.size:
            return 0.0
        weights = np.sqrt(np.minimum(peaks, ceiling)).cumsum()
        share = 0.6 if self.polarity > 0 else 0.95
        return float(peaks[weights.searchsorted(share * weights[-1])])


def measure(image: Array, polarity: int) -> ImageStatistics:
    """The statistics of a (C, h, w) image, in which pixels that were not imaged are NaN."""
    grid = BlockGrid.over(image.shape[1:], _BLOCK, _MOST_BLOCKS)
    y, x = grid.centres(image.shape[1:])
    mosaic = np.require(grid.mosaic(image), np.float32, ["C", "W"])
    means = np.zeros((len(image), len(y)))
    grey = np.empty((len(y), grid.height * grid.width), np.float32)
    deviations = np.empty(len(y))
    tops, lefts = np.arange(len(grid.tops)) * grid.height, np.arange(len(grid.lefts)) * grid.width
    _describe_blocks(mosaic, tops, lefts, grid.width, float(polarity), means, grey, deviations)

    imaged = ~np.isnan(means[0])
    if not imaged.any():
        return measure(np.zeros((len(image), _BLOCK, _BLOCK), np.float32), polarity)
    if not imaged.all():
        y, x, grey, deviations = y[imaged], x[imaged], grey[imaged], deviations[imaged]
        means = means.compress(imaged, axis=1)

    terms = np.stack([np.ones_like(x), y, x, y * y, x * x, y * x])
    surface = _lower_envelope(terms, means)
    background = surface.mean(axis=1) @ terms
    # The noise is that of the quieter blocks, clipped ones aside.
    unclipped = deviations[deviations > 0]
    pixel_noise = float(_quantile(unclipped, 0.1)) if unclipped.size > len(y) / 2 else 0.0
    peaks = _quantile(grey.copy(), 0.9) - background
    blocks = grey.reshape(-1, grid.width, grid.height)
    level = float(abs(background.mean()))
    return ImageStatistics(polarity, surface, level, pixel_noise, peaks, blocks)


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
