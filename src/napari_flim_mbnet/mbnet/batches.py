"""Endless training batches: whole images as in the paper, or varied crops."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_flim_mbnet.settings.mbnet import MbnetSettings

TARGETS = 3
"""The maps after the image's channels in a sample: foreground, height and the loss's weight."""
_BLANK = 0.04  # the share of crops that show nothing but noise, so that empty fields count 0


class TrainingSample(NamedTuple):
    """One example on the working grid."""

    maps: Tensor
    """(C + TARGETS, h, w)."""
    places: Sequence[np.ndarray]
    """Flat indices of known, object, decisive and, in retraining, corrected pixels. Crops centre on
    each group equally often."""
    labels: np.ndarray
    """(h, w) true objects."""
    diameter: float
    """Of a typical object, in working pixels."""


def whole_images(
    samples: Sequence[TrainingSample], settings: MbnetSettings, rng: np.random.Generator
) -> Iterator[Tensor]:
    """(N, C + TARGETS, h, w) batches that pass over samples of one size in random orders."""
    while True:
        order = rng.permutation(len(samples))
        for first in range(0, len(order), settings.batch_size):
            yield torch.stack([samples[i].maps for i in order[first : first + settings.batch_size]])


def crops(
    samples: Sequence[TrainingSample], settings: MbnetSettings, rng: np.random.Generator
) -> Iterator[Tensor]:
    """(N, C + TARGETS, side, side) batches of turned, zoomed and restained crops."""
    sizes = np.array([[len(group) for group in sample.places] for sample in samples], float)
    # The root keeps crowded images from drowning out sparse ones.
    odds = np.sqrt(sizes) / np.maximum(np.sqrt(sizes).sum(axis=0), 1)
    odds = odds.ravel() / odds.sum()
    while True:
        batch = []
        for pick in rng.choice(len(odds), settings.batch_size, p=odds):
            sample, group = divmod(pick, sizes.shape[1])
            maps, places, *_ = samples[sample]
            batch.append(_crop(maps, rng.choice(places[group]), settings, rng))
        yield _restain(torch.cat(batch), settings.stain_range, rng)


def _crop(maps: Tensor, place: int, settings: MbnetSettings, rng: np.random.Generator) -> Tensor:
    side, shape = settings.crop_size, np.array(maps.shape[1:])
    centre = np.array(divmod(place, shape[1])) + rng.integers(-side // 3, side // 3, 2)
    centre = np.clip(centre, np.minimum(side, shape) // 2, shape - np.minimum(side, shape) // 2)
    angle, zoom = int(rng.integers(4)) * np.pi / 2, np.ones(2)
    # Interpolation smooths noise and outlines, so some crops keep the image's own pixels.
    if rng.random() < 0.7:
        angle = rng.uniform(0, 2 * np.pi)
        zoom = settings.size_range ** rng.uniform(-1, 1) * np.exp(rng.uniform(-0.1, 0.1, 2))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    rows, columns = (turn * zoom * [1, rng.choice([-1, 1])] / shape[:, None] * 2).T[:, ::-1]
    steps = np.arange(side)[:, None] - (side - 1) / 2
    grid = (steps * rows + (centre / shape * 2 - 1)[::-1])[:, None] + steps * columns
    return functional.grid_sample(
        maps[None], torch.from_numpy(grid).float()[None], "bilinear", "reflection", False
    )


def _restain(batch: Tensor, strength: float, rng: np.random.Generator) -> Tensor:
    images, targets = batch[:, :-TARGETS], batch[:, -TARGETS:]
    count, channels = images.shape[:2]

    def draw(spread: float, size: int = 1) -> Tensor:
        values = rng.uniform(-spread, spread, (count, size, 1, 1)) * strength
        return torch.from_numpy(values).float()

    blank = torch.from_numpy(rng.random(count) < _BLANK)
    images[blank], targets[blank, :-1], targets[blank, -1] = 0, 0, 1
    grey = images.mean(dim=1, keepdim=True)
    images += (images - grey) * draw(0.3)
    images *= (draw(0.35) + draw(0.1, channels)).exp()
    images += draw(0.04) + draw(0.02, channels)
    # Normalization leaves an empty field with noise of at most an eighth.
    noise = draw(1) ** 2 * 0.03 + blank.view(-1, 1, 1, 1) * torch.tensor(rng.uniform(0, 0.15))
    images += noise * torch.from_numpy(rng.standard_normal(images.shape, np.float32))
    return batch
