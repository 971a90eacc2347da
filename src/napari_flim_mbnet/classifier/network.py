"""The two networks: the paper's, and a compact one that also says where its object lies."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_flim_mbnet.classifier.framing import SIDES
from napari_flim_mbnet.settings.classifier import ClassifierSettings

_FEATURES = {"compact": 128, "paper": 16}
_PLACE = 6  # outputs before those of the classes: `centred`, and the five of `ellipse`


class Reading(NamedTuple):
    """What a network says of N windows."""

    classes: Tensor
    """(N, 1 + K) logits; the first is the artifact's."""
    centred: Tensor
    """(N,) logits that an object fills the window as it did in training."""
    ellipse: Tensor
    """(N, 5) its centre (y, x), the logs of its half height and half width, and its tilt, where
    the window runs from -1 to 1. The tilt is the correlation of y and x over the ellipse."""


class ClassifierNetwork(nn.Module):
    def __init__(self, settings: ClassifierSettings, channels: int, classes: int) -> None:
        """`classes` counts the kinds of objects; the artifact comes on top."""
        super().__init__()
        self.side = SIDES[settings.network]
        self.locates = settings.network == "compact"
        self.body = _compact(channels) if self.locates else _paper(channels)
        self.head = nn.Linear(_FEATURES[settings.network], _PLACE * self.locates + 1 + classes)

    def forward(self, windows: Tensor) -> Reading:
        out = self.head(self.body(windows.contiguous(memory_format=torch.channels_last)))
        if self.locates:
            return Reading(out[:, _PLACE:], out[:, 0], out[:, 1:_PLACE])
        # To the paper's network, every window is centred and is its object's box.
        return Reading(out, out.new_full((len(out),), torch.inf), out.new_zeros(len(out), 5))

    def probabilities(self, logits: Tensor) -> Tensor:
        if self.locates:
            return logits.softmax(dim=1)
        return functional.logsigmoid(logits).softmax(dim=1)  # each sigmoid's share of their sum

    def class_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        if self.locates:
            return functional.cross_entropy(logits, labels, label_smoothing=0.01)
        truth = functional.one_hot(labels, logits.shape[1]).float()
        return functional.mse_loss(logits.sigmoid(), truth)

    def weights(self) -> dict[str, np.ndarray]:
        return {name: np.array(value.numpy(), ndmin=1) for name, value in self.state_dict().items()}

    def load(self, weights: dict[str, np.ndarray]) -> None:
        """Take over weights. The outputs of classes that they do not know stay as they are."""
        for name, value in self.state_dict().items():
            torch.atleast_1d(value)[: len(weights[name])] = torch.tensor(weights[name])


def _compact(channels: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width, kernel, stride in ((32, 6, 4), (32, 3, 1), (64, 3, 2), (64, 3, 1), (96, 3, 2)):
        convolution = nn.Conv2d(channels, width, kernel, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
        channels = width
    return nn.Sequential(
        *layers, nn.Flatten(), nn.Linear(channels * 4 * 4, _FEATURES["compact"]), nn.ReLU()
    )


def _paper(channels: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (64, 32, 8):
        for _ in range(3):
            layers += [nn.Conv2d(channels, width, 3), nn.ReLU(inplace=True)]
            channels = width
        layers.append(nn.MaxPool2d(2))
    layers.append(nn.Flatten())
    for inputs, outputs in pairwise((channels * 10 * 10, 256, 64, _FEATURES["paper"])):
        layers += [nn.Linear(inputs, outputs), nn.Sigmoid()]
    return nn.Sequential(*layers)
