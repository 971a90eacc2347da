"""What the default network sees of an image."""

from itertools import product
from typing import NamedTuple

import numpy as np
from pydantic import Field

from napari_flim_mbnet.compiled.interpolation import enlarge
from napari_flim_mbnet.core.lazy import Array, bands
from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.core.tiling import Tile
from napari_flim_mbnet.preprocessing.binning import Shrunk, shrink
from napari_flim_mbnet.preprocessing.normalization import (
    ImageStatistics,
    Normalization,
    Normalizer,
    measure,
)

_BAND, _MOST_BANDS = 32, 48  # working rows that the usual detail is taken from
_SPAN, _MOST_SPANS = 256, 8  # and columns
_SURVEYED = 2**21  # pixels that a survey reads at once


class ContourStatistics(NamedTuple):
    levelling: Normalization
    detail: float


class NormalizedImage(NamedTuple):
    coarse: np.ndarray
    """(C + 1, h, w) on the working grid. The last channel is the detail that shrinking lost."""
    fine: np.ndarray
    """(C, H, W)."""


class Inputs(Stored):
    """How raw (C, H, W) planes become the network's input."""

    factor: int = Field(ge=1, le=1000)
    """Image pixels per working pixel."""
    exposure: Normalizer
    white_balance: bool
    """Whether the background's colour is taken out too, which evens out stains and lamps."""

    def statistics(self, planes: Array, found: ImageStatistics | None = None) -> ContourStatistics:
        """Take the statistics of a whole image, a few windows at a time. Some may be `found`."""
        factor, polarity = self.factor, self.exposure.polarity
        levelling = self._levelling(found or measure(Shrunk(planes, factor), polarity))
        if factor == 1:
            return ContourStatistics(levelling, 0)
        height, width = Shrunk(planes, factor).shape[1:]
        span = min(max(_SURVEYED // (_BAND * factor**2) // 4, 1) * 4, _SPAN)
        samples = []
        for top, first, step in product(
            bands(height, _BAND, _MOST_BANDS),
            bands(width, _SPAN, _MOST_SPANS),
            range(0, _SPAN, span),
        ):
            left, length = first + step, min(span, _SPAN - step)
            if left >= width:
                continue
            # A working pixel's detail depends on its neighbours.
            y, x = max(top - 1, 0), max(left - 1, 0)
            ends = (top + _BAND + 1) * factor, (left + length + 1) * factor
            window = planes[:, y * factor : ends[0], x * factor : ends[1]]
            fine = levelling.apply(window, (y * factor, x * factor), planes.shape[1:])
            lost = self._shrink(fine)[1][0, top - y :, left - x :]
            samples.append(lost[:_BAND:4, :length:4].ravel())
        return ContourStatistics(levelling, np.nanmedian(np.concatenate(samples)))

    def _levelling(self, found: ImageStatistics) -> Normalization:
        levelling = self.exposure.levelling_for(found)
        if self.white_balance:
            return levelling
        grey = levelling.surface.mean(axis=1, keepdims=True)
        return levelling._replace(surface=grey.repeat(found.surface.shape[1], axis=1))

    def _shrink(self, fine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (C, h, w) working image, and the (1, h, w) strength of the detail that it lacks."""
        coarse = shrink(fine, self.factor)
        kept = enlarge(coarse.mean(axis=0, keepdims=True), self.factor, fine.shape[1:])
        return coarse, shrink(np.abs(fine.mean(axis=0) - kept), self.factor)

    def level(self, planes: np.ndarray, tile: Tile | None = None) -> NormalizedImage:
        """Level and shrink an image, or a tile of one.

        A clear egg differs from its surroundings in little but its thin shell, which averaging
        would erase. So the strength of the lost detail becomes a channel. It is relative to the
        image's median, so that a sharper camera changes little.
        """
        if tile:
            fine = tile.statistics.levelling.apply(planes, tile.corner, tile.whole)
        else:
            found = measure(shrink(planes, self.factor), self.exposure.polarity)
            fine = self._levelling(found).apply(planes)
        if self.factor == 1:
            return NormalizedImage(np.concatenate([fine, np.zeros_like(fine[:1])]), fine)
        coarse, lost = self._shrink(fine)
        if tile:
            usual = tile.statistics.detail
        else:
            rows = _sampled(lost.shape[1], _BAND, _MOST_BANDS)
            usual = np.median(lost[0, rows[:, None], _sampled(lost.shape[2], _SPAN, _MOST_SPANS)])
        detail = 0.3 * np.log1p(lost / np.float32(usual + 0.01))
        return NormalizedImage(np.concatenate([coarse, detail], dtype=np.float32), fine)

    def window(
        self, planes: Array, survey: ContourStatistics, rows: range, columns: range
    ) -> np.ndarray:
        """Some working pixels of a large image's `level(...).coarse`, read a band at a time."""
        factor, left, parts = self.factor, max(columns.start - 1, 0), []
        step = max(_SURVEYED // (len(columns) * factor**2), 4)
        for band in (rows[k : k + step] for k in range(0, len(rows), step)):
            top = max(band.start - 1, 0)
            ends = (band.stop + 1) * factor, (columns.stop + 1) * factor
            pixels = planes[:, top * factor : ends[0], left * factor : ends[1]]
            tile = Tile((top * factor, left * factor), planes.shape[1:], survey)
            coarse = self.level(pixels, tile).coarse[:, band.start - top :, columns.start - left :]
            parts.append(coarse[:, : len(band), : len(columns)])
        return np.hstack(parts)


def _sampled(size: int, side: int, most: int) -> np.ndarray:
    """The places on an axis that `Inputs.statistics` takes the detail from."""
    places = (bands(size, side, most)[:, None] + np.arange(0, side, 4)).ravel()
    return places[places < size]


def compress(levelled: np.ndarray) -> np.ndarray:
    """The first block's input: bright outliers are damped, and 1 stays 1."""
    out = 2 * levelled
    np.arcsinh(out, out)
    out *= np.float32(1 / np.arcsinh(2))
    return out
