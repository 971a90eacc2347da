"""Lay the parts of an image that learning needs side by side, so that its size does not matter."""

from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.flim.contour.inputs import Inputs
from napari_flim_mbnet.flim.contour.training.cached_image import CachedImage

_SLACK = 1.3  # an image with this much more area than its windows is still taken whole
_GOLDEN = (5**0.5 - 1) / 2


class PatchMosaic(NamedTuple):
    """Windows of one size from a levelled image, or all of it. Positions are in working pixels."""

    pixels: np.ndarray
    """(C, h, w)."""
    middles: np.ndarray
    """(N, 2) of the windows, in the image."""
    shifts: np.ndarray
    """(N, 2) from the image to the sheet."""
    frames: np.ndarray
    """(N, 4) the top, left, bottom and right on the sheet of what each window has of the image."""
    windows: np.ndarray
    """(h, w) the number of the frame that holds each pixel, or -1."""
    share: float
    """Of the image's area that the windows have."""

    @classmethod
    def of(
        cls, picture: CachedImage, inputs: Inputs, middles: np.ndarray, side: int
    ) -> "PatchMosaic":
        whole = picture.shape_at(inputs.factor)
        shape = np.array([side, side])
        if whole.prod() <= _SLACK * len(middles) * side**2:
            middles, shape = whole[None] // 2, whole
        corners, across = middles - shape // 2, int(np.ceil(np.sqrt(len(middles))))
        places = np.column_stack(np.divmod(np.arange(len(middles)), across)) * shape
        shifts = places - corners
        frames = np.hstack([corners.clip(0) + shifts, np.minimum(corners + shape, whole) + shifts])
        pixels = np.zeros((len(picture) + 1, *(places.max(axis=0) + shape)), np.float32)
        windows = np.full(pixels.shape[1:], -1, np.int16)
        for index, (top, left, bottom, right) in enumerate(frames):
            window = picture.levelled(inputs, corners[index], shape)
            pixels[:, *map(slice, places[index], places[index] + shape)] = window
            windows[top:bottom, left:right] = index
        share = np.prod(frames[:, 2:] - frames[:, :2], axis=1).sum() / whole.prod()
        return cls(pixels, middles, shifts, frames, windows, float(share))

    @classmethod
    def sampling(cls, picture: CachedImage, inputs: Inputs, count: int, side: int) -> "PatchMosaic":
        """Windows that are evenly spread, whatever was marked."""
        steps, whole = np.arange(count) + 0.5, picture.shape_at(inputs.factor)
        places = np.column_stack([steps / count, (0.5 + steps * _GOLDEN) % 1])
        inset = np.minimum(side, whole) // 2
        return cls.of(picture, inputs, inset + (places * (whole - 2 * inset)).astype(int), side)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The window whose middle is nearest to each of the image's (N, 2) points."""
        down, across = (np.abs(points[:, k, None] - self.middles[:, k]) for k in (0, 1))
        return np.maximum(down, across).argmin(axis=1)

    def nearest_on(self, point: np.ndarray) -> int:
        """The window that a point of the sheet lies in, or in the padding of."""
        return int(np.abs(self.middles + self.shifts - point).max(axis=1).argmin())

    def place(self, points: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where some windows put the image's (N, 2) points, and whether they hold them."""
        moved, frames = points + self.shifts[windows], self.frames[windows]
        return moved, ((moved >= frames[..., :2]) & (moved < frames[..., 2:])).all(axis=1)
