"""From patches to training windows: the paper's five augmentations, and the default's variation."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_flim_mbnet.classifier.examples import PATCH_RATIO
from napari_flim_mbnet.classifier.windows import resample, standardise

Rng = np.random.Generator


def view(patches: np.ndarray, matrices: np.ndarray, shifts: np.ndarray | None = None) -> Tensor:
    """Windows in 0..1. Their place u, from -1 to 1, shows the place `matrix @ u + shift`.

    (N, 2, 2) matrices and (N, 2) shifts are in (y, x) order, and in halves of the plain window.
    """
    side = round(patches.shape[-1] / PATCH_RATIO)
    shifts = np.zeros((len(patches), 2)) if shifts is None else shifts
    line = (torch.arange(side) + 0.5) * 2 / side - 1
    places = torch.cat([torch.cartesian_prod(line, line), torch.ones(side**2, 1)], dim=1)
    affine = torch.tensor(np.dstack([matrices, shifts]) / PATCH_RATIO, dtype=torch.float32)
    grid = (places @ affine.flip(1).mT).view(-1, side, side, 2)
    return resample(torch.tensor(patches).float(), grid).div_(255)


def plain(patches: np.ndarray) -> Tensor:
    """The windows as the network would see them in their images."""
    return view(patches, rotations(np.zeros(len(patches))))


def rotations(angles: np.ndarray) -> np.ndarray:
    cos, sin = np.cos(angles), np.sin(angles)
    return np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)


def _normal(rng: Rng, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def _filter(windows: Tensor, kernel: np.ndarray) -> Tensor:
    planes = functional.pad(windows, [len(kernel) // 2] * 4, mode="replicate").flatten(0, 1)
    weight = torch.tensor(kernel, dtype=torch.float32).expand(len(planes), 1, -1, -1)
    return functional.conv2d(planes, weight, groups=len(planes)).view(windows.shape)


_BINOMIAL = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256  # a Gaussian, of deviation 1
_SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])
PAPER_FILTERS: dict[str, Callable[[Tensor, Rng], Tensor]] = {
    "rotation": lambda windows, _: windows,
    "mean filter": lambda windows, _: _filter(windows, np.full((3, 3), 1 / 9)),
    "Gaussian blur": lambda windows, _: _filter(windows, _BINOMIAL),
    "Gaussian noise": lambda windows, rng: windows + 0.03 * _normal(rng, *windows.shape),
    "sharpening": lambda windows, _: _filter(windows, _SHARPEN),
}


def augment(patches: np.ndarray, name: str, rng: Rng) -> Tensor:
    """One of the paper's augmentations: a random rotation, and then that filter."""
    turned = view(patches, rotations(rng.uniform(0, 2 * np.pi, len(patches))))
    return PAPER_FILTERS[name](turned, rng).clamp(0, 1)


def smooth_noise(rng: Rng, count: int, channels: int, cells: int, side: int) -> Tensor:
    return functional.interpolate(
        _normal(rng, count, channels, cells, cells), side, mode="bilinear"
    )


def vary(windows: Tensor, grounds: np.ndarray, objects: np.ndarray, rng: Rng) -> Tensor:
    """Standardised windows under another stain, focus and noise.

    Some are overlaid with one of the windows that `grounds` indexes, and some get one of `objects`
    as a neighbour. So a handful of lone objects is seen in clutter and in clusters.
    """
    count, channels, side, _ = windows.shape

    def amounts(low: float, high: float, share: float) -> Tensor:
        drawn = rng.uniform(low, high, count) * (rng.random(count) < share)
        return torch.tensor(drawn, dtype=torch.float32).view(-1, 1, 1, 1)

    windows = standardise(windows)
    windows = windows + amounts(-0.12, 0.12, 0.5) * windows.clamp(-3, 3).square()
    windows *= (amounts(0, 0.5, 0.6) * smooth_noise(rng, count, 1, 4, side)).exp()
    if len(grounds):
        windows.addcmul_(windows[rng.choice(grounds, count)], amounts(0, 0.7, 0.6))
    if len(objects):
        alone = windows.clone()
        for row in np.flatnonzero(rng.random(count) < 0.2):
            for turn in rng.uniform(0, 2 * np.pi) + np.pi * np.arange(rng.integers(1, 3)):
                y, x = (
                    rng.uniform(0.5, 0.7) * side * np.array([np.sin(turn), np.cos(turn)])
                ).astype(int)
                windows[row] += functional.pad(alone[rng.choice(objects)], (x, -x, y, -y))
    stain = torch.eye(channels) + amounts(0, 0.15, 0.8)[..., 0] * _normal(
        rng, count, channels, channels
    )
    windows = (stain @ windows.flatten(2)).view(windows.shape)
    windows = windows.lerp(_filter(windows, _BINOMIAL), amounts(-0.8, 1, 0.7))
    noise = _normal(rng, 1, channels, side, side) + _normal(rng, 1, 1, side, side)
    return windows.addcmul_(noise, amounts(0, 0.25, 0.4))
