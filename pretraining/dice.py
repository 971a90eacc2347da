"""Random numbers and random textures, on the device that trains.

Images are (episodes, CROPS, channels, side, side). An episode imitates one user's specimen: its
crops share their look, and the clicks in some of them must find the objects in the others.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

CROPS = 3


@dataclass(frozen=True)
class Dice:
    """Each throw gives one number for each episode, or for each crop, and `channels` of them."""

    episodes: int
    side: int
    """Of a crop."""
    device: torch.device
    crops: int = 1

    @property
    def each_crop(self) -> "Dice":
        return replace(self, crops=CROPS)

    def _empty(self, channels: int) -> Tensor:
        return torch.empty(self.episodes, self.crops, channels, 1, 1, device=self.device)

    def uniform(self, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
        return self._empty(channels).uniform_(low, high)

    def log_uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        return self.uniform(math.log(low), math.log(high), channels).exp()

    def normal(self, deviation: float = 1, channels: int = 1) -> Tensor:
        return self._empty(channels).normal_(0, deviation)

    def chance(self, probability: float, channels: int = 1) -> Tensor:
        """1 with this probability, and else 0."""
        return self._empty(channels).bernoulli_(probability)

    def sign(self, positive: float = 0.5, channels: int = 1) -> Tensor:
        return 2 * self.chance(positive, channels) - 1

    def white_noise(self, channels: int = 1) -> Tensor:
        return torch.randn(self.episodes, CROPS, channels, self.side, self.side, device=self.device)

    def noise(self, grain: Tensor, stretch: Tensor | float = 1) -> Tensor:
        """Smooth noise with a deviation near 1, and a channel for each of `grain`."""
        down, across = _gaussian(grain * stretch, self.side), _gaussian(grain, self.side)
        down, across = (m * m.square().sum(-1, keepdim=True).rsqrt() for m in (down, across))
        return down @ self.white_noise(grain.shape[2]) @ across.mT

    def places(self) -> tuple[Tensor, Tensor]:
        """Rows and columns, from the crop's middle."""
        steps = torch.arange(self.side, device=self.device) - (self.side - 1) / 2
        return steps[:, None], steps[None, :]


def _gaussian(sigma: Tensor, side: int) -> Tensor:
    steps = torch.arange(side, device=sigma.device)
    squares = ((steps[:, None] - steps) / sigma.clamp(min=0.05)).square()
    return torch.exp(-0.5 * squares.clamp(max=40))  # a CPU is slow with numbers that are tinier


def blur(images: Tensor, sigma: Tensor) -> Tensor:
    """As two matrix products, which let every episode have its own `sigma`."""
    weights = _gaussian(sigma, images.shape[-1])
    weights = weights / weights.sum(-1, keepdim=True)
    return weights @ images @ weights.mT


def either(switch: Tensor, on: Tensor | float, off: Tensor | float) -> Tensor:
    return torch.where(switch > 0, on, off)
