"""How much an image varies where it shows nothing.

The difference between neighbouring pixels tells that only of a raw image. Blur, a median filter and
JPEG make neighbours alike, and leave blotches. Background subtraction cuts most of the noise off at
zero, and leaves specks.
"""

import numpy as np

from napari_flim_mbnet.preprocessing.sampling import quantiles

_QUIET = 0.15  # the share of blocks that is taken to show nothing but background
_WHITE = 0.8  # in a block of raw noise, neighbours differ by at least this share of its deviation
_LEAST_WHITE = 0.05  # the share of such blocks that is more than chance

# One grey value of 8 bits: stretched to 16 bits, as it is, in a mean of colours, and in 0..1.
_GREY_VALUES = (257, 256, 1, 1 / 3, 1 / 255)
_ON_STEPS = 0.4  # this share of pixels on whole grey values is no chance, even after binning


def estimate_noise(blocks: np.ndarray) -> float:
    """The standard deviation of the noise in (N, h, w) blocks of one channel, or of grey.

    It is at least one grey value. Where no background is free, as in a confluent sheet, it is the
    faintest texture, since nothing tells that from blurred noise.
    """
    if min(blocks.shape[1:]) < 2:
        return grey_value(blocks)
    deviations = _deviations_from_planes(blocks)
    (noise,) = quantiles(deviations, _QUIET)
    # Where the darker background is cut off, the noise shows only in the brighter one.
    white = (deviations > 0) & (_neighbour_deviations(blocks) > _WHITE * deviations)
    if white.mean() > _LEAST_WHITE:
        noise = max(noise, *quantiles(deviations[white], 0.5))
    return max(float(noise), grey_value(blocks))


def grey_value(pixels: np.ndarray) -> float:
    """The step that pixels were rounded to, or 0 if they seem not to be rounded."""
    some = pixels.ravel()[:: max(pixels.size // 2000, 1)]
    some = some[some != 0]
    for step in _GREY_VALUES:
        levels = some / step
        on_step = (np.abs(levels - levels.round()) < 1e-3) & (np.abs(levels) > 0.5)
        # Pixels of 0 and 1 are a mask, or a picture in 0..1.
        if on_step.sum() > _ON_STEPS * some.size and np.abs(levels).max() > 3:
            return step
    return 0.0


def _deviations_from_planes(blocks: np.ndarray) -> np.ndarray:
    """(N,) the deviation of each block from the plane that fits it best."""
    count, height, width = blocks.shape
    residuals = blocks.reshape(count, -1).astype(np.float32)
    residuals -= residuals[:, :1].copy()  # a constant block then gives exactly 0
    residuals -= residuals.mean(axis=1, keepdims=True)
    slopes = np.indices((height, width), np.float32).reshape(2, -1)
    slopes -= slopes.mean(axis=1, keepdims=True)
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True)
    residuals -= residuals @ slopes.T @ slopes
    return np.linalg.norm(residuals, axis=1) / (height * width - 3) ** 0.5


def _neighbour_deviations(blocks: np.ndarray) -> np.ndarray:
    """(N,) the deviation of white noise that would make neighbours differ as in each block."""
    checkers = np.diff(np.diff(blocks, axis=1), axis=2) / 2
    return np.sqrt(np.square(checkers).mean(axis=(1, 2)))
