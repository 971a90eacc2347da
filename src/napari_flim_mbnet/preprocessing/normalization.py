"""Cancel gain, offset and uneven light with three statistics of the whole image.

They are the background (a smooth surface), the noise, and the typical contrast of what stands
out from the noise. A normalized image is 0 on the background and about 1 on typical structures.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.preprocessing.statistics import VISIBLE, ImageStatistics, measure

_EMPTY = 0.4  # a field with less than this share of the training contrast is not stretched
_BLURRED = 6  # times the noise between neighbours: a texture that is smoother is blurred noise
_TEXTURE = 16  # the most by which the contrast of a confluent sheet exceeds its faintest texture
_SPECKS = 32  # noise deviations that an empty field spans if its background level is unknown
_OCCUPIED = 0.01  # this share of blocks with edges is more than dust
_CLEARLY = 1.5  # the ratio of two estimates of the contrast that scatter alone does not give


class Normalization(NamedTuple):
    """The correction of one image, which holds at any scale and for any part of it."""

    polarity: int
    surface: np.ndarray
    gain: float
    first_gain: float | None = None
    """If a second look at a faint field changed the gain, the one before that."""

    def apply(
        self, image: np.ndarray, corner: Sequence[int] = (0, 0), whole: Sequence[int] = ()
    ) -> np.ndarray:
        """Normalize a (C, h, w) image, or a window from `corner` of one with the shape `whole`."""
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
        _normalize(signal, surfaces, y, x, np.float32(self.polarity), np.float32(self.gain))
        return signal


@jit(error_model="numpy")
def _normalize(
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
    """What a model remembers of the contrast of its training images."""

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
        contrasts = np.array([[_visible_contrast(image, image.pixel_noise)] for image in found])
        divisors = np.array([(image.pixel_noise, image.level) for image in found])
        divisors = np.maximum(divisors, contrasts / 1e3)
        to_noise, to_level = np.median(contrasts / np.maximum(divisors, 1e-30), axis=0)
        return cls(polarity=polarity, contrast_to_noise=to_noise, contrast_to_level=to_level)

    def normalization_of(self, image: Array) -> Normalization:
        """Take the statistics of a float32 (C, h, w) image at the working scale."""
        return self.levelling_for(measure(image, self.polarity))

    def levelling_for(self, found: ImageStatistics) -> Normalization:
        """The unit is the contrast that becomes 1.

        It rests on the noise between neighbouring pixels, which no texture misleads. A faint field
        is looked at again: it may be empty but smoothed, or full but bleached.
        """
        contrast = _visible_contrast(found, found.pixel_noise, self.contrast_to_noise)
        unit = max(contrast, self._least_unit(found.pixel_noise, found.level))
        first = Normalization(self.polarity, found.surface, _gain(unit, found.level))
        is_faint = contrast < _EMPTY * self.contrast_to_level * found.level
        if not (is_faint or found.pixel_noise == 0 or found.hides_level):
            return first
        revised = self._revised_unit(found, contrast)
        if revised is None or unit / _CLEARLY < revised < unit * _CLEARLY:
            return first
        return first._replace(gain=_gain(revised, found.level), first_gain=first.gain)

    def normalize(self, image: np.ndarray) -> np.ndarray:
        """Normalize a float32 (C, h, w) image at the working scale."""
        return self.normalization_of(image).apply(image)

    def _least_unit(self, noise: float, level: float) -> float:
        """That of an empty field.

        A field is empty only if it is faint beside both its noise and its background level. The
        first alone would dim noisy images, and the second alone those with an offset.
        """
        expected = min(self.contrast_to_noise * noise, self.contrast_to_level * level)
        return max(_EMPTY * expected, VISIBLE * noise)

    def _revised_unit(self, found: ImageStatistics, first_contrast: float) -> float | None:
        """By the outlines of objects, and the noise that holds after smoothing.

        None where the first estimate stands.
        """
        noise, outlines = found.noise, found.outlines
        is_occupied = outlines.mean() > _OCCUPIED
        if self.polarity > 0 and is_occupied:
            contrast = max(found.contrast_within(outlines), VISIBLE * found.pixel_noise)
            trained_without_level = self.contrast_to_noise < VISIBLE * self.contrast_to_level
            return None if trained_without_level and contrast > first_contrast else contrast
        # Any field may hold structures that are just too faint to stand out.
        possible = max(first_contrast, VISIBLE * found.pixel_noise)
        is_like_training = possible > _EMPTY / 2 * self.contrast_to_noise * found.pixel_noise > 0
        is_texture = first_contrast < _TEXTURE * noise and noise < _BLURRED * found.pixel_noise
        if is_like_training and (is_occupied or is_texture):
            return None
        least = _SPECKS * noise if found.hides_level else self._least_unit(noise, found.level)
        if outlines.any():
            return max(found.contrast_within(outlines), least)
        return max(least, _EMPTY * self.contrast_to_level * found.level)


def _gain(unit: float, level: float) -> float:
    is_constant = unit <= 1e-5 * level  # but for rounding
    return 0.0 if is_constant else 1 / unit


def _visible_contrast(found: ImageStatistics, noise: float, to_noise: float = np.inf) -> float:
    """The contrast of what stands out from the `noise`. That of training is `to_noise`."""
    ceiling = max(to_noise, VISIBLE) * noise if noise else np.inf
    return found.contrast(found.peaks > VISIBLE * noise, ceiling)
