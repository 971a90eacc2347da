"""What the default network sees of an image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field

from napari_flim_mbnet.exposure import Exposure
from napari_flim_mbnet.flim.growing import Click, polarity
from napari_flim_mbnet.scaling import enlarge, shrink
from napari_flim_mbnet.stored import Stored

_CLEAR = 0.06  # the most that a levelled pixel of clear background strays from 0
_LEAST_CLEAR = 0.15  # the share of clear background that its colour can be measured from
_VIVID = 0.35  # the levelled difference in hue between objects and background


class Levelled(NamedTuple):
    coarse: np.ndarray
    """(C + 1, h, w) on the working grid. The last channel is the detail that shrinking lost."""
    fine: np.ndarray
    """(C, H, W)."""


class Inputs(Stored):
    """How raw (C, H, W) planes become the network's input."""

    factor: int = Field(ge=1, le=1000)
    """Image pixels per working pixel."""
    exposure: Exposure
    white_balance: bool
    """Whether the background's colour is taken out too, which evens out stains and lamps."""

    @classmethod
    def learn(cls, images: Sequence[np.ndarray], clicks: Sequence[Click], factor: int) -> "Inputs":
        """Where debris covers the field, the balance takes out the debris's colour, by another
        amount in each image. That is a poor trade for objects with a vivid colour of their own."""
        small = [shrink(image, factor) for image in images]
        exposure = Exposure.learn(small, polarity(images, clicks))
        levelled = [exposure.level(image) for image in small]
        clear = np.mean([np.mean(np.abs(image).max(axis=0) < _CLEAR) for image in levelled])
        colours = np.array([levelled[c.image][:, *(c.point // factor)] for c in clicks])
        is_object = np.array([click.label > 0 for click in clicks])
        step = np.median(colours[is_object], axis=0) - np.median(colours[~is_object], axis=0)
        vivid = np.linalg.norm(step - step.mean()) > _VIVID
        balance = bool(exposure.polarity > 0 or clear > _LEAST_CLEAR or not vivid)
        return cls(factor=factor, exposure=exposure, white_balance=balance)

    def level(self, planes: np.ndarray) -> Levelled:
        """Level and shrink an image.

        A clear egg differs from its surroundings in little but its thin shell, which averaging
        would erase. So the strength of the lost detail becomes a channel. It is relative to the
        image's median, so that a sharper camera changes little.
        """
        levelling = self.exposure.levelling(shrink(planes, self.factor))
        if not self.white_balance:
            grey = levelling.surface.mean(axis=1, keepdims=True)
            levelling = levelling._replace(surface=grey.repeat(len(planes), axis=1))
        fine = levelling.apply(planes)
        coarse = shrink(fine, self.factor)
        kept = enlarge(coarse.mean(axis=0, keepdims=True), self.factor, fine.shape[1:])
        lost = shrink(np.abs(fine.mean(axis=0) - kept), self.factor)
        detail = 0.3 * np.log1p(lost / (np.median(lost[:, ::4, ::4]) + 0.01))
        return Levelled(np.concatenate([coarse, detail], dtype=np.float32), fine)


def compress(levelled: np.ndarray) -> np.ndarray:
    """The first block's input: bright outliers are damped, and 1 stays 1."""
    return (torch.asinh(2 * torch.from_numpy(levelled)) / float(np.arcsinh(2))).numpy()
