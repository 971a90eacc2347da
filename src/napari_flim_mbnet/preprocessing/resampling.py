"""Show a model an image at the pixel size that it learned from, and carry its objects back.

Positions are worked out in the whole image, so every window gets the same values.
"""

import hashlib

import numpy as np
from scipy import ndimage, sparse

from napari_flim_mbnet.core.lazy import Array, LazyArray

_BITS = np.unpackbits(np.frombuffer(hashlib.shake_128().digest(128**2 // 8), np.uint8))
_SIGNS = 2 * _BITS.reshape(128, 128).astype(np.float32) - 1  # at random, and the same for ever


class Resampled(LazyArray):
    """(C, H, W) planes, `zoom` times as high and as wide: bilinear, and smoothed if they shrink."""

    def __init__(self, planes: Array, zoom: tuple[float, float], keep_noise: bool = True) -> None:
        self._planes, self._zoom, self._keep_noise = planes, zoom, keep_noise
        sizes = np.ceil(np.multiply(planes.shape[1:], zoom) - 1e-6).clip(1)
        self.shape, self.dtype = (len(planes), *map(int, sizes)), np.dtype(np.float32)

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        (down, rows), (across, columns) = map(
            _weights, window[1:], self._zoom, self._planes.shape[1:]
        )
        # The noise needs one more pixel on each side.
        top, left = max(rows.start - 1, 0), max(columns.start - 1, 0)
        planes = self._planes[:, top : rows.stop + 1, left : columns.stop + 1][list(window[0])]
        planes = planes.astype(np.float32)
        inner = planes[
            :, rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
        ]
        out = np.stack([(across @ (down @ plane).T).T for plane in inner])
        if self._keep_noise and np.prod(self._zoom) > 1:
            out += self._noise(planes, window[1:], (top, left))
            if self._planes.dtype.kind == "u":  # the paper's FLIM tells the bit depth by the peak
                np.minimum(out, np.iinfo(self._planes.dtype).max, out=out)
        return out

    def _noise(
        self, planes: np.ndarray, window: tuple[range, ...], corner: tuple[int, int]
    ) -> np.ndarray:
        """Noise as strong as the image's own, in place of that which enlarging smooths away.

        Models tell structure from background by the noise, and would find objects in its blur.
        Second differences along both axes hold noise, six times as strong, and little else.
        """
        for axis, wanted, zoom, start in zip((1, 2), window, self._zoom, corner, strict=True):
            nearest = ((np.array(wanted) + 0.5) / zoom).astype(int) - start
            planes = ndimage.convolve1d(planes, [1, -2, 1], axis).take(nearest, axis, mode="clip")
        signs = _SIGNS[np.ix_(*(np.array(wanted) % len(_SIGNS) for wanted in window))]
        return planes * signs * float(np.sqrt(1 - 1 / np.prod(self._zoom)) / 6)


def _weights(wanted: range, zoom: float, size: int) -> tuple[sparse.csr_array, slice]:
    """The matrix that makes the wanted positions, and the span of the axis that it takes."""
    middles, reach = (np.array(wanted) + 0.5) / zoom - 0.5, max(1 / zoom, 1)
    taps = np.ceil(middles - reach)[:, None] + np.arange(int(2 * reach) + 1)
    weights = (1 - np.abs(taps - middles[:, None]) / reach).clip(0)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    taps = taps.clip(0, size - 1).astype(int)
    starts = np.arange(len(taps) + 1) * taps.shape[1]
    matrix = sparse.csr_array((weights.ravel(), (taps - taps.min()).ravel(), starts))
    return matrix, slice(taps.min(), taps.max() + 1)


def positions(wanted: range, zoom: float, corner: int = 0) -> np.ndarray:
    """Where some pixels lie in a window, from `corner`, of the resampled image."""
    return (np.array(wanted) + 0.5) * zoom - 0.5 - corner
