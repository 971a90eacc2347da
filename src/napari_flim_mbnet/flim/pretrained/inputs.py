"""From raw planes to what the network sees: resized, normalized and in three channels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.flim.network.architecture import CHANNELS
from napari_flim_mbnet.preprocessing.noise import estimate_noise
from napari_flim_mbnet.preprocessing.sampling import quantiles, sample_blocks

# In noise deviations, the contrast under which a field is not stretched, so that an empty one stays
# flat: without training images, and at most with them.
_LEAST_CONTRAST, _MOST_LEAST_CONTRAST = 10.0, 20.0
_EMPTY = 0.4  # a field with less than this share of the training contrast is not stretched
_RARE = 0.25  # the least contrast, as a share of that of a few small objects
_BLANK = 3  # noise deviations; a channel with less contrast shows nothing
_FAINTEST_CHANNEL = 0.5  # of the strongest one's contrast


class Brightness(NamedTuple):
    """The statistics of a whole image. Each has a value for each channel."""

    background: np.ndarray
    contrast: np.ndarray
    """How far the most unusual hundredth of the pixels is from the background."""
    noise: np.ndarray

    def is_blank(self) -> np.ndarray:
        """Whether no pixel stands out from a channel's noise."""
        return self.contrast < _BLANK * self.noise


def measure_brightness(planes: Array) -> Brightness:
    """From a bounded sample of (C, H, W) planes. It serves at every zoom."""
    blocks = sample_blocks(planes).pixels.swapaxes(0, 1)
    rows = []
    for channel in blocks:
        # The mean of two pixels is nearer to what the network sees of a noisy image.
        pixels = (channel[:, ::2, ::2] + channel[:, ::-2, ::-2][:, ::-1, ::-1]) / 2
        (background,) = quantiles(pixels, 0.5)
        usual, rare = quantiles(np.abs(pixels - background), 0.99, 0.9995)
        rows.append((background, max(usual, _RARE * rare), estimate_noise(channel[::4])))
    return Brightness(*np.array(rows, float).T)


class NetworkInput(Stored):
    """How a model normalizes an image."""

    gains: tuple[PositiveFloat, ...] = Field(min_length=1)
    """For each channel. They lift a faint stain, and leave the colours of a picture alone."""
    shown: tuple[NonNegativeInt, ...] = Field(min_length=1, max_length=CHANNELS)
    """The channels that the body sees. The FLIM layer sees the colours of all."""
    least_contrast: PositiveFloat = _LEAST_CONTRAST

    @classmethod
    def plain(cls, channels: int) -> "NetworkInput":
        return cls(gains=(1.0,) * channels, shown=tuple(range(min(channels, CHANNELS))))

    @classmethod
    def learn(cls, images: Sequence[Brightness]) -> "NetworkInput":
        """It shows the channels that stand out most from their noise."""
        contrast = np.median([image.contrast for image in images], axis=0) + 1e-30
        noise = np.median([image.noise for image in images], axis=0) + 1e-3 * contrast
        unit = np.maximum(contrast, _MOST_LEAST_CONTRAST * noise)
        gains = np.clip(_FAINTEST_CHANNEL * contrast.max() / unit, 1, 1000)
        is_blank = (contrast < _BLANK * noise) & np.any(contrast > 2 * _BLANK * noise)
        if is_blank.any():  # its noise must not sway the colours
            gains[is_blank] = (gains * contrast)[~is_blank].max() / unit[is_blank]
        to_noise = (gains * contrast).max() / (gains * noise).max()
        clearest = np.argsort(noise / contrast, kind="stable")
        return cls(
            gains=tuple(gains.round(2).clip(0.01)),
            shown=tuple(sorted(clearest[: min(CHANNELS, np.sum(~is_blank))])),
            least_contrast=np.clip(_EMPTY * to_noise, 1, _MOST_LEAST_CONTRAST),
        )

    def normalize(self, planes: np.ndarray, brightness: Brightness) -> np.ndarray:
        """Float32 (C, h, w) planes with the background at 0, and typical structures near 1."""
        gains, shown = np.array(self.gains), list(self.shown)
        contrast = np.maximum(brightness.contrast, self.least_contrast * brightness.noise)
        unit = (gains * contrast)[shown].max()
        is_constant = unit <= 1e-6 * np.abs(brightness.background).max()  # but for rounding
        scales = 0 * gains if is_constant else 2 * gains / unit
        normalized = planes - brightness.background.astype(np.float32)[:, None, None]
        normalized *= scales.astype(np.float32)[:, None, None]
        return np.arcsinh(normalized, out=normalized) / np.float32(1.5)

    def for_body(self, normalized: np.ndarray) -> np.ndarray:
        """Grey fills all three channels, and two stains leave the third empty."""
        shown = normalized[list(self.shown)]
        if len(shown) == 1:
            return shown.repeat(CHANNELS, axis=0)
        return np.pad(shown, [(0, CHANNELS - len(shown)), (0, 0), (0, 0)])
