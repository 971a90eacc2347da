"""The windows through which a network sees objects."""

from functools import cache

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch.nn import functional

from napari_flim_mbnet.classifier.boxes import around, centres, extents, sizes, whole
from napari_flim_mbnet.scaling import shrink
from napari_flim_mbnet.settings.classifier import ClassifierSettings
from napari_flim_mbnet.stored import Stored

_ROUNDING = 1e-5  # of an image's largest value: a window with less contrast is blank
_PICTURE_SLACK = 1.25


class Framing(Stored):
    """How a model frames a box. One that began with a picture of each object frames it alike."""

    context: PositiveFloat
    square: bool
    pictures: tuple[PositiveFloat, PositiveFloat] | None = None
    """The sizes of the smallest and the largest of those pictures."""

    def windows(self, boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """The windows of some boxes in an image of this shape."""
        size = sizes(boxes)[:, None]
        least = min(self.pictures[0], sizes(whole(shape))[0]) if self.pictures else 0
        spans = size if self.square else extents(boxes)
        return around(centres(boxes), spans * np.maximum(self.context, least / size))

    def is_picture(self, shape: tuple[int, ...]) -> bool:
        """Whether an image is one more picture of one object, and no field to be searched."""
        return bool(self.pictures and sizes(whole(shape))[0] <= _PICTURE_SLACK * self.pictures[1])


class Pyramid:
    """An image at halving scales, so that a large window is cut without aliasing."""

    def __init__(self, planes: np.ndarray) -> None:
        self.shape = planes.shape
        self._planes = planes
        self._peak = max(float(planes.max()), -float(planes.min())) or 1.0
        self._levels: dict[int, Tensor] = {}

    def cut(self, windows: np.ndarray, side: int) -> Tensor:
        """(N, C, side, side), where 1 is the image's largest value. It is mirrored at its frame."""
        factors = 2 ** np.log2(sizes(windows) / side).round().clip(0, 12).astype(int)
        out = torch.empty(len(windows), self.shape[0], side, side)
        for factor in np.unique(factors).tolist():
            if factor not in self._levels:
                self._levels[factor] = torch.from_numpy(shrink(self._planes, factor) / self._peak)
            level, chosen = self._levels[factor], factors == factor
            places = windows[chosen] * 2 / factor / np.tile(level.shape[1:], 2) - 1
            steps = (np.arange(side) + 0.5) / side
            lines = places[:, :2, None] + extents(places)[:, :, None] * steps
            y, x = torch.from_numpy(lines).float().unbind(1)
            grid = torch.stack(torch.broadcast_tensors(x[:, None], y[:, :, None]), dim=-1)
            out[chosen] = resample(level.expand(len(grid), -1, -1, -1), grid)
        return out


def resample(images: Tensor, grid: Tensor) -> Tensor:
    return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


@cache
def _planes(side: int) -> Tensor:
    """An orthonormal (side², 3) basis of the linear functions of place."""
    line = torch.linspace(-1, 1, side)
    terms = torch.stack([torch.ones(side**2), line.repeat(side), line.repeat_interleave(side)], 1)
    return terms / terms.norm(dim=0)


def standardise(windows: Tensor) -> Tensor:
    """Take each channel's best plane from (N, C, S, S) windows, and give each a deviation of 1.

    This cancels gain, offset and light that is uneven on a larger scale than the window. It needs
    nothing but the window, so an object looks the same in its field and in a picture of its own.
    """
    basis, flat = _planes(windows.shape[-1]), windows.flatten(2)
    flat = flat - flat.mean(dim=2, keepdim=True)
    flat -= flat @ basis @ basis.T
    deviation = flat.flatten(1).norm(dim=1)[:, None, None] / flat[0].numel() ** 0.5
    return flat.mul_(torch.where(deviation > _ROUNDING, 1 / deviation, 0)).view(windows.shape)


def network_input(windows: Tensor, settings: ClassifierSettings) -> Tensor:
    return standardise(windows) if settings.standardise else windows
