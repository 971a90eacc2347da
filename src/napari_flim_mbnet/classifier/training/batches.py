"""The default's batches: rare classes often, and each example varied afresh."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from napari_flim_mbnet.classifier.examples import Examples
from napari_flim_mbnet.classifier.training.augmentations import (
    Rng,
    rotations,
    smooth_noise,
    vary,
    view,
)

_ARTIFACTS = 0.4  # of a batch
_LOOSE, _ASTRAY = 0.35, 0.12  # of the objects: framed as a search first meets them, and missed
_EMPTY = 2  # windows in a batch


class TrainingBatch(NamedTuple):
    """Windows, and what the network should say of each. A target of -1 does not count."""

    windows: Tensor
    labels: Tensor
    centred: Tensor | None = None
    ellipses: Tensor | None = None
    """These count where `centred` is 1."""


def chances(examples: Examples) -> np.ndarray:
    """(N,) how often each example is drawn. Rare classes and kinds of artifact get extra turns."""
    kinds = np.where(examples.labels > 0, examples.labels + 2, examples.mined)
    counts = np.bincount(kinds, minlength=3)
    objects, artifacts = counts[3:] ** 0.4, counts[:3] ** 0.2
    shares = np.concatenate(
        [
            artifacts / max(artifacts.sum(), 1) * _ARTIFACTS,
            objects / objects.sum() * (1 - _ARTIFACTS),
        ]
    )
    return shares[kinds] / counts[kinds] / shares.sum()


def draw(examples: Examples, odds: np.ndarray, size: int, rng: Rng) -> TrainingBatch:
    rows = rng.choice(len(examples), size, p=odds)
    labels = examples.labels[rows]
    lot = np.where(labels > 0, rng.random(size), 1)
    astray, loose = lot < _ASTRAY, lot < _ASTRAY + _LOOSE
    part = astray & (rng.random(size) < 0.3)

    zoom = np.exp(rng.uniform(-1, 1, size) * np.where(loose, 0.35, 0.15))
    zoom[part] = rng.uniform(0.35, 0.5, part.sum())
    stretch = np.exp(rng.uniform(-0.12, 0.12, (size, 2)))
    stretch[:, 0] *= rng.choice([-1, 1], size)
    before, after = (rotations(rng.uniform(0, 2 * np.pi, size)) for _ in range(2))
    matrices = before * (zoom[:, None] * stretch)[:, None] @ after
    distance = np.sqrt(rng.random(size)) * np.where(loose, 0.4, 0.12)
    distance[astray & ~part] = rng.uniform(0.6, 0.9, (astray & ~part).sum())
    shifts = rotations(rng.uniform(0, 2 * np.pi, size))[:, 0] * distance[:, None]

    windows = view(examples.patches[rows], matrices, shifts)
    empty = np.arange(min(_EMPTY, size // 8))
    for row in empty:
        windows[row] = _empty_window(windows.shape[1], windows.shape[2], rng)
    labels[empty], astray[empty] = 0, False
    return TrainingBatch(
        vary(windows, np.flatnonzero(labels == 0), np.flatnonzero((labels > 0) & ~loose), rng),
        torch.from_numpy(np.where(astray, -1, labels)),
        torch.from_numpy(np.where(labels > 0, ~astray, -1)).float(),
        torch.from_numpy(_seen(examples.ellipses[rows], matrices, shifts)).float(),
    )


def _empty_window(channels: int, side: int, rng: Rng) -> Tensor:
    """Noise of any grain, or nothing at all: no training set need have an empty field."""
    cells = round(np.exp(rng.uniform(np.log(8), np.log(side))))
    noise = smooth_noise(rng, 1, rng.choice([1, channels]), cells, side)[0]
    return noise * float(rng.random() > 0.15)


def _seen(ellipses: np.ndarray, matrices: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The examples' ellipses as they lie in the windows of `view`, as a network states them."""
    height, width, tilt = ellipses.T
    skew = tilt * height * width
    inverse = np.linalg.inv(matrices)
    moments = inverse @ np.array([[height**2, skew], [skew, width**2]]).T @ inverse.mT
    halves = np.sqrt(moments.diagonal(axis1=1, axis2=2))
    centre = -(inverse @ shifts[..., None])[..., 0]
    return np.column_stack([centre, np.log(halves), moments[:, 0, 1] / halves.prod(axis=1)])
