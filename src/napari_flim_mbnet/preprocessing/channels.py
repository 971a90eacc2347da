"""From an image's channels to those that a model takes."""

from itertools import combinations

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import LazyArray, as_slice
from napari_flim_mbnet.preprocessing.noise import estimate_noise
from napari_flim_mbnet.preprocessing.sampling import quantiles, sample_blocks

_DARK = 0.25  # of the brightest structures: the most that the ground of fluorescence has
_LEAST_STAIN = 0.2  # the contrast of a second stain, as a share of the first one's
_VISIBLE = 8  # noise deviations
_ONE_STAIN = 0.75  # colours that show the same stain are correlated by at least this


class Planes(LazyArray):
    """The (C, H, W) chosen channels of a single plane, as a model with `channels` takes them."""

    def __init__(self, image: Image, channels: int | None = None) -> None:
        self._image, self.dtype = image, np.dtype(image.data.dtype)
        self.shape = (channels or len(image.seen), *image.shape)

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        channels, rows, columns = map(as_slice, window)
        return match_channels(self._image.window(rows, columns).planes(), len(self))[channels]


def match_channels(planes: np.ndarray, channels: int) -> np.ndarray:
    """Turn grey (C, H, W) planes to colour, or colour to grey, if `channels` asks so."""
    if len(planes) == channels:
        return planes
    if len(planes) == 1:
        return planes.repeat(channels, axis=0)
    if (len(planes), channels) == (3, 1):
        return planes.mean(axis=0, keepdims=True, dtype=np.float32)
    raise InputError(
        f"The image has {len(planes)} channels, but the model takes {channels}. "
        "Choose the same channels for all images."
    )


def refuse_mixed_stains(plane: Image) -> None:
    """Raise an error if the mean of a colour picture would mix several fluorescent stains."""
    blocks = sample_blocks(Planes(plane)).pixels
    means = blocks.mean(axis=(2, 3)).T
    ground, top = np.array([quantiles(colour, 0.05, 0.98) for colour in means]).T
    if ground.max() > _DARK * top.max():
        return
    contrasts = top - ground
    noises = np.array([estimate_noise(colour) for colour in blocks.swapaxes(0, 1)])
    stained = (contrasts > _LEAST_STAIN * contrasts.max()) & (contrasts > _VISIBLE * noises)
    for first, second in combinations(np.flatnonzero(stained), 2):
        if np.corrcoef(means[first], means[second])[0, 1] < _ONE_STAIN:
            numbers = plane.seen[first] + 1, plane.seen[second] + 1
            raise InputError(
                f"{plane.name} shows different stains in channels {numbers[0]} and {numbers[1]}, "
                "but the model learned from one channel. Choose the channel to count. In a colour "
                "picture, 1 is red, 2 is green and 3 is blue."
            )
