"""Resampling and standardising the windows through which a network sees objects."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from napari_flim_mbnet.settings.classifier import ClassifierSettings

_ROUNDING = 1e-5  # of an image's largest value: a window with less contrast is blank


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


def centre(windows: Tensor) -> Tensor:
    """Give each of (N, C, S, S) windows a mean of 0 and a deviation of 1. Its hue stays."""
    deviation, mean = torch.std_mean(windows, dim=(1, 2, 3), keepdim=True)
    return (windows - mean) * torch.where(deviation > _ROUNDING, 1 / deviation, 0)


def network_input(windows: Tensor, settings: ClassifierSettings) -> Tensor:
    if settings.standardise:
        return standardise(windows)
    return centre(windows) if settings.centre else windows
