"""Turned and zoomed crops of the examples, with the clicks of a simulated user."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_flim_mbnet.flim.network.architecture import EMBEDDING_STRIDE
from napari_flim_mbnet.flim.network.geometry import (
    DISTANCE,
    FLOW_ACROSS,
    FLOW_DOWN,
    HEIGHT,
    IDENTITY,
    KNOWN,
    SIZE,
)
from napari_flim_mbnet.flim.network.loss import Batch
from napari_flim_mbnet.flim.tuning.examples import TuningExample

_EPISODES, _SHARING = 2, 3  # the crops of an episode share their clicks
_CROPS, _SIDE = _EPISODES * _SHARING, 80
_ZOOM_SPREAD = 0.2  # octaves
_GAIN_SPREAD, _COLOUR_SPREAD = 0.2, 0.07  # of the log of a gain for all channels, and for each
_OBJECT_CLICKS, _BACKGROUND_CLICKS = 6, 8  # at most, in each crop
_NEAREST = [IDENTITY, FLOW_DOWN, FLOW_ACROSS, SIZE, KNOWN]  # channels that jump at an outline


class Batches:
    """All chance comes from the seed, and none from torch's shared generator."""

    def __init__(self, examples: Sequence[TuningExample], seed: int) -> None:
        self._examples, self._random = examples, np.random.default_rng(seed)
        self._interests = [example.interest.cumsum(dtype=float) for example in examples]
        totals = np.array([interest[-1] for interest in self._interests])
        self._shares = totals / totals.sum()

    def draw(self) -> Batch:
        chosen = self._random.choice(len(self._examples), _CROPS, p=self._shares)
        zooms = 2 ** self._random.normal(0, _ZOOM_SPREAD, _CROPS)
        images, geometries = map(torch.stack, zip(*map(self._crop, chosen, zooms), strict=True))
        gains = self._random.normal(0, _GAIN_SPREAD, (_CROPS, 1, 1, 1))
        if not images[:, 0].equal(images[:, 1]):  # grey stays grey
            gains = gains + self._random.normal(0, _COLOUR_SPREAD, (_CROPS, 3, 1, 1))
        images = images * torch.tensor(np.exp(gains), dtype=torch.float32)
        zoom = torch.tensor(zooms, dtype=torch.float32).view(-1, 1, 1, 1)
        return Batch(images, geometries, zoom, *self._clicks(images, geometries))

    def _crop(self, index: int, zoom: float) -> tuple[Tensor, Tensor]:
        """Beyond the window lies background of no weight, as it does when an image is counted."""
        example, interest, random = self._examples[index], self._interests[index], self._random
        shape = example.interest.shape
        focus = np.unravel_index(interest.searchsorted(random.uniform(0, interest[-1])), shape)
        middle = np.array(focus) + random.uniform(-0.3, 0.3, 2) * _SIDE
        margin = np.minimum(0.4 * _SIDE, np.divide(shape, 2))
        middle = middle.clip(margin, shape - margin)
        angle, mirror = random.uniform(0, 2 * np.pi), random.choice((-1, 1))
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        turn = turn * (1, mirror)
        offsets = np.moveaxis(np.indices((_SIDE, _SIDE)), 0, -1) - (_SIDE - 1) / 2
        places = 2 * (offsets @ turn.T / zoom + middle) / shape - 1
        grid = torch.tensor(places[None, ..., ::-1].copy(), dtype=torch.float32)

        def sampled(maps: np.ndarray, mode: str) -> Tensor:
            planes = torch.from_numpy(maps)[None]
            return functional.grid_sample(planes, grid, mode, align_corners=False)[0]

        geometry = sampled(example.geometry, "bilinear")
        geometry[_NEAREST] = sampled(example.geometry, "nearest")[_NEAREST]
        flow = geometry[FLOW_DOWN : FLOW_ACROSS + 1]
        flow[:] = torch.einsum("ij,iyx->jyx", torch.tensor(turn, dtype=torch.float32), flow)
        geometry[SIZE] += float(np.log2(zoom))
        geometry[DISTANCE] *= max(zoom, 1)
        nothing_mirrored = torch.zeros(1, _SIDE, _SIDE)
        return sampled(example.image, "bilinear"), torch.cat([geometry, nothing_mirrored])

    def _clicks(self, images: Tensor, geometry: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """New ones in every batch, so that the tuned network still obeys the user's next click."""

        def coarse(maps: Tensor) -> np.ndarray:
            return functional.avg_pool2d(maps, EMBEDDING_STRIDE).flatten(-2).numpy()

        def shares(weights: np.ndarray) -> np.ndarray:
            return weights / (weights.sum(axis=1, keepdims=True) + 1e-9)

        inside = (geometry[:, IDENTITY] > 0).float()
        known, cover = coarse(geometry[:, KNOWN]), coarse(inside)
        height = coarse(geometry[:, HEIGHT] * inside)
        clear = known * (cover < 0.35)
        oddness = np.square(coarse(images)).mean(axis=1)
        walls = known * (height < 0.35) * (clear.mean() < 0.1 * known.mean())
        object_places, objects = self._drawn(known * height**6 * (cover > 0.3), _OBJECT_CLICKS)
        background_places, background = self._drawn(
            shares(clear) + shares(clear * oddness**2) + shares(walls), _BACKGROUND_CLICKS
        )
        background &= self._random.random() < 0.95
        # Most objects lie far from any click, so a crop seldom knows of its own.
        told = ~np.eye(_SHARING, dtype=bool) | (self._random.random((_EPISODES, _SHARING, 1)) < 0.2)

        def as_told(made: np.ndarray, before: int, after: int) -> Tensor:
            made = np.pad(made, [(0, 0), (before, after)]).reshape(_EPISODES, 1, _SHARING, -1)
            return torch.from_numpy(told[..., None] & made).reshape(_CROPS, -1).float()

        places = np.hstack([object_places, background_places]).reshape(_EPISODES, _SHARING, -1)
        return (
            torch.from_numpy(places),
            as_told(objects, 0, _BACKGROUND_CLICKS),
            as_told(background, _OBJECT_CLICKS, 0),
        )

    def _drawn(self, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each crop, `count` places without replacement, and whether each click is made."""
        keys = weights / self._random.exponential(size=weights.shape)
        places = np.argsort(-keys, axis=1)[:, :count]
        diligent = self._random.random(places.shape) < self._random.uniform(0.4, 1)
        return places, diligent & (np.take_along_axis(keys, places, 1) > 0)
