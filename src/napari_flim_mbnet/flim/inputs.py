"""What the default network sees of an image."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field

from napari_flim_mbnet.exposure import Exposure, Levelling
from napari_flim_mbnet.flim.growing import Click, polarity
from napari_flim_mbnet.lazy import Array, bands
from napari_flim_mbnet.scaling import Shrunk, enlarge, shrink
from napari_flim_mbnet.stored import Stored
from napari_flim_mbnet.tiling import Tile

_CLEAR = 0.06  # the most that a levelled pixel of clear background strays from 0
_LEAST_CLEAR = 0.15  # the share of clear background that its colour can be measured from
_VIVID = 0.35  # the levelled difference in hue between objects and background
_BAND, _MOST_BANDS = 32, 48  # working rows that the usual detail is taken from
_SURVEYED = 2**21  # pixels that a survey reads at once


class Survey(NamedTuple):
    levelling: Levelling
    detail: float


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

    def survey(self, planes: Array) -> Survey:
        """Take the statistics of a whole image, a few windows at a time."""
        levelling, factor = self._levelling(planes), self.factor
        height, width = Shrunk(planes, factor).shape[1:]
        span = max(_SURVEYED // (_BAND * factor**2) // 4, 1) * 4
        samples = []
        for top, left in product(bands(height, _BAND, _MOST_BANDS), range(0, width, span)):
            # A working pixel's detail depends on its neighbours.
            y, x = max(top - 1, 0), max(left - 1, 0)
            ends = (top + _BAND + 1) * factor, (left + span + 1) * factor
            window = planes[:, y * factor : ends[0], x * factor : ends[1]]
            fine = levelling.apply(window, (y * factor, x * factor), planes.shape[1:])
            lost = self._shrink(fine)[1][0, top - y :, left - x :]
            samples.append(lost[:_BAND:4, :span:4].ravel())
        return Survey(levelling, np.median(np.concatenate(samples)))

    def _levelling(self, planes: Array) -> Levelling:
        levelling = self.exposure.levelling(Shrunk(planes, self.factor))
        if self.white_balance:
            return levelling
        grey = levelling.surface.mean(axis=1, keepdims=True)
        return levelling._replace(surface=grey.repeat(len(planes), axis=1))

    def _shrink(self, fine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (C, h, w) working image, and the (1, h, w) strength of the detail that it lacks."""
        coarse = shrink(fine, self.factor)
        kept = enlarge(coarse.mean(axis=0, keepdims=True), self.factor, fine.shape[1:])
        return coarse, shrink(np.abs(fine.mean(axis=0) - kept), self.factor)

    def level(self, planes: np.ndarray, tile: Tile | None = None) -> Levelled:
        """Level and shrink an image, or a tile of one.

        A clear egg differs from its surroundings in little but its thin shell, which averaging
        would erase. So the strength of the lost detail becomes a channel. It is relative to the
        image's median, so that a sharper camera changes little.
        """
        if tile:
            fine = tile.survey.levelling.apply(planes, tile.corner, tile.whole)
        else:
            fine = self._levelling(planes).apply(planes)
        coarse, lost = self._shrink(fine)
        rows = (bands(lost.shape[1], _BAND, _MOST_BANDS)[:, None] + np.arange(0, _BAND, 4)).ravel()
        usual = tile.survey.detail if tile else np.median(lost[:, rows[rows < lost.shape[1]], ::4])
        detail = 0.3 * np.log1p(lost / (usual + 0.01))
        return Levelled(np.concatenate([coarse, detail], dtype=np.float32), fine)


def compress(levelled: np.ndarray) -> np.ndarray:
    """The first block's input: bright outliers are damped, and 1 stays 1."""
    return (torch.asinh(2 * torch.from_numpy(levelled)) / float(np.arcsinh(2))).numpy()
