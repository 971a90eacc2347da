"""What a model sees of a stack: planes averaged with their neighbours."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import LazyArray, as_slice, bands
from napari_flim_mbnet.preprocessing.binning import shrink

_BAND, _MOST_BANDS, _BLOCK = 64, 4, 4  # rows that the thickness is taken from, in pixel blocks
_SAMPLED = 2**25  # values
_HAZE = 9  # blocks; what is wider than this is background
_BLUR = 1 / 12  # of the thickness: the deviation of the average over planes
_LEAST_BLUR = 0.4  # planes


class StructureSize(NamedTuple):
    """The size of a stack's usual structures."""

    thickness: float = 1.0
    """In planes, and at least 1."""
    width: float = 1.0
    """In pixels."""

    def thickness_at(self, width: float) -> float:
        """That of objects of a `width`. Spots in nuclei are thinner than the nuclei."""
        return max(self.thickness * min(width / self.width, 1), 1)


def structure_size(frame: Image) -> StructureSize:
    """Measure how fast the planes of one time point cease to resemble each other.

    The voxel size would not do: it is often unknown, and says nothing of how flat the objects
    are, or how blurred.
    """
    depth = frame.length("Z")
    if depth < 4:
        return StructureSize()
    detail = _sample_detail(frame)
    spectra = fft.rfft(detail.reshape(depth, -1), 2 * depth, axis=0)
    along_z = fft.irfft(np.square(np.abs(spectra)).sum(axis=1))[:depth]  # the autocorrelation
    by_chance = max(0.02, 5 / np.sqrt(detail.size))  # five standard errors of a correlation
    if along_z[1] <= along_z[0] * by_chance:
        return StructureSize()
    # Noise adds to a plane's correlation with itself alone, so neighbouring planes are compared.
    width = detail.shape[2]
    along_x = [
        np.sum(detail[1:, :, shift:] * detail[:-1, :, : width - shift])
        for shift in range(min(width, _HAZE))
    ]
    return StructureSize(_diameter(along_z[1:]), _BLOCK * _diameter(np.array(along_x)))


def _sample_detail(frame: Image) -> np.ndarray:
    """(Z, rows, columns) blocks of some bands of all channels, without their background."""
    depth, (height, width) = frame.length("Z"), frame.shape
    span = max(_SAMPLED // (depth * len(frame.seen) * _BAND * _MOST_BANDS), _BAND)
    columns = slice(max(width - span, 0) // 2, (width + span) // 2)
    samples = []
    for top in bands(height, _BAND, _MOST_BANDS):
        band = frame.window(slice(top, top + _BAND), columns)
        blocks = np.stack([shrink(band.plane(z).planes(), _BLOCK) for z in range(depth)])
        blocks -= blocks.mean(axis=0)  # dust and uneven light are in every plane
        blocks -= ndimage.uniform_filter(blocks, _HAZE, axes=(2, 3))
        samples.append(blocks.reshape(depth, -1, blocks.shape[-1]))
    detail = np.hstack(samples)
    return np.sign(detail) * np.sqrt(np.abs(detail))  # or one glaring object would decide


def _diameter(overlaps: np.ndarray) -> float:
    """Of a ball that overlaps itself so at each shift. At a third of its diameter, half is left."""
    left = np.append(overlaps / overlaps[0], 0)
    lag = int(np.argmax(left < 0.5))
    return max(3 * float(np.interp(0.5, left[[lag, lag - 1]], [lag, lag - 1])), 1)


def slabs(frame: Image, size: StructureSize) -> Image:
    """One time point with each plane averaged with its neighbours, still unread.

    In a finely sampled stack this takes out much noise and little else.
    """
    if _BLUR * size.thickness < _LEAST_BLUR:
        return frame
    return replace(frame, data=_Slabs(frame, _BLUR * size.thickness), axes="ZCYX")


class _Slabs(LazyArray):
    def __init__(self, frame: Image, deviation: float) -> None:
        self._frame, self._deviation, self._radius = frame, deviation, round(2 * deviation)
        self.shape = (frame.length("Z"), frame.channel_count, *frame.shape)
        self.dtype = np.dtype(np.float32)
        self._recent: dict[tuple, np.ndarray] = {}

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        return np.stack([self._slab(z, *window[1:]) for z in window[0]])

    def _slab(self, z: int, channels: range, rows: range, columns: range) -> np.ndarray:
        near = np.arange(max(z - self._radius, 0), min(z + self._radius + 1, len(self)))
        weights = np.exp(-0.5 * ((near - z) / self._deviation) ** 2, dtype=np.float32)
        part = self._frame.window(as_slice(rows), as_slice(columns))
        part = replace(part, chosen=tuple(channels))
        # The next slab is made of nearly the same planes.
        old, keys = self._recent, [(other, channels, rows, columns) for other in near]
        new = {key: old[key] if key in old else part.plane(key[0]).planes() for key in keys}
        self._recent = new
        return np.tensordot(weights / weights.sum(), np.array([*new.values()], np.float32), 1)
