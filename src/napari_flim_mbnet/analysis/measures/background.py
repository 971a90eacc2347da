"""Each channel's background: its most common value, which needs no outlines."""

from itertools import product

import numpy as np

from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import as_slice, bands, evenly
from napari_flim_mbnet.preprocessing.imaged_area import ImagedArea

_SAMPLE = 64  # pixels along each axis, about
_BAND, _MOST_BANDS = 512, 8  # of a slide, only so many bands are read along each axis
_HALVINGS = 3


def background(frame: Image, imaged: ImagedArea) -> np.ndarray:
    """The (channels,) modes of one time point, from a regular sample of its imaged pixels."""
    samples, inside, overview = [], [], imaged.overview
    depths = evenly(range(frame.length("Z")), 3)
    for z, rows, columns in product(depths, _sampled(frame.shape[0]), _sampled(frame.shape[1])):
        planes = frame.plane(z).window(as_slice(rows), as_slice(columns)).planes(every=True)
        samples.append(planes.reshape(len(planes), -1))
        squares = np.ix_(np.array(rows) // imaged.step, np.array(columns) // imaged.step)
        inside.append(overview[squares].ravel())
    values, chosen = np.hstack(samples), np.concatenate(inside)
    ranked = np.sort((values[:, chosen] if chosen.any() else values).astype(float))
    return np.array([_half_sample_mode(channel) for channel in ranked])


def _sampled(size: int) -> list[range]:
    step = max(min(size, _BAND * _MOST_BANDS) // _SAMPLE, 1)
    if size <= _BAND * _MOST_BANDS:
        return [range(0, size, step)]
    starts = bands(size, _BAND, _MOST_BANDS).tolist()
    return [range(start, min(start + _BAND, size), step) for start in starts]


def _half_sample_mode(ranked: np.ndarray) -> float:
    """Keep the half of the sorted values that spans the least, again and again."""
    for _ in range(_HALVINGS):
        half = len(ranked) // 2
        first = np.argmin(ranked[half:] - ranked[: len(ranked) - half])
        ranked = ranked[first : first + half + 1]
    return float(ranked[len(ranked) // 2])
