"""The part of an image that shows the specimen.

The rest is padding, a scale bar, or what lies beyond an eyepiece's circle or a dish's rim. It is in
no statistic, holds no object, and adds nothing to the area of a density.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.core.lazy import Array, as_slice
from napari_flim_mbnet.preprocessing.padding import (
    LEAST_IMAGED,
    PaddingColour,
    find_padding,
    padding_colours,
)
from napari_flim_mbnet.preprocessing.round_field import find_round_field
from napari_flim_mbnet.preprocessing.sampling import BlockGrid, scattered_pixels
from napari_flim_mbnet.preprocessing.scale_bars import find_scale_bars

_MOST_SEARCHED = 2**25  # pixels of an image that is searched whole; a larger one is a slide
_LEAST_SEARCHED = 32  # pixels a side
_LEAST_COLOURS = 8  # a picture with fewer is a drawing, whose objects are as sharp as padding
_SLIDE_BLOCKS = 24  # along each axis
_OVERVIEW = 96  # pixels along the longer side of a padded slide
_SLIDE_GAP = 9  # pixels a side of the smallest square that counts as a slide's padding
_FOREIGN = 0.01  # of a slide's padding: the most pixels that come near its colour


@dataclass(frozen=True)
class ImagedArea:
    """Small enough to hand to other processes. If all is imaged, it holds no array."""

    box: tuple[range, ...]
    """The rows and columns that are left when a border of padding is cut off."""
    shape: tuple[int, ...]
    bits: np.ndarray | None = None
    """The `overview`, with eight columns in a byte."""
    step: int = 1
    """Image pixels in a pixel of the overview, along each axis. It is 1 but for a slide."""
    padding: PaddingColour | None = None
    """In a slide, every patch of this colour is padding."""

    @property
    def is_whole(self) -> bool:
        return self.bits is None

    @property
    def overview(self) -> np.ndarray:
        """Whether each square of `step` pixels a side is imaged."""
        height, width = (-(-size // self.step) for size in self.shape)
        if self.bits is None:
            return np.broadcast_to(True, (height, width))
        return np.unpackbits(self.bits, axis=1, count=width).view(bool)

    @property
    def share(self) -> float:
        """Of the image's pixels. That of a slide is an estimate."""
        return 1.0 if self.is_whole else float(self.overview.mean())

    def mask(self, planes: Array, rows: range, columns: range) -> np.ndarray:
        """The imaged pixels in a window of the (C, H, W) planes. Only a slide is read for it."""
        if self.bits is None:
            return np.ones((len(rows), len(columns)), bool)
        if self.padding is None:
            lines = np.unpackbits(self.bits[as_slice(rows)], axis=1, count=self.shape[1])
            return lines[:, as_slice(columns)].astype(bool)
        wider, inner = with_margin((rows, columns), _SLIDE_GAP, self.shape)
        has_colour = self.padding.distances(planes[:, *map(as_slice, wider)]) == 0
        return ~ndimage.grey_opening(has_colour, size=_SLIDE_GAP)[inner]


def with_margin(
    window: tuple[range, ...], margin: int, shape: tuple[int, ...]
) -> tuple[tuple[range, ...], tuple[slice, ...]]:
    """A window that is widened as far as the (H, W) image allows, and its own place in that."""
    wider, inner = [], []
    for part, size in zip(window, shape, strict=True):
        start = max(part.start - margin, 0)
        wider.append(range(start, min(part.stop + margin, size)))
        inner.append(slice(part.start - start, part.stop - start, part.step))
    return tuple(wider), tuple(inner)


def find_imaged_area(planes: Array, object_size: float = 0) -> ImagedArea:
    """That of raw (C, H, W) planes. With an `object_size` in pixels, no object is taken for it."""
    return examine(planes, object_size)[0]


def examine(planes: Array, object_size: float) -> tuple[ImagedArea, np.ndarray]:
    """The imaged area, and a (C, N) sample of the pixels in it."""
    if planes.shape[1] * planes.shape[2] > _MOST_SEARCHED:
        return _examine_slide(planes)
    pixels = planes[:]
    sample = scattered_pixels(pixels)
    shape = height, width = pixels.shape[1:]
    box = range(height), range(width)
    if min(shape) < _LEAST_SEARCHED:
        return ImagedArea(box, shape), sample
    imaged = _without_padding(pixels, sample, object_size)
    if imaged is not None:
        box = bounding_box(imaged)
        sample = scattered_pixels(pixels, imaged)
    if (ink := find_scale_bars(pixels, sample)) is not None:
        imaged = _both(imaged, ~ink)
    if circle := find_round_field(pixels, imaged, object_size):
        imaged = _both(imaged, circle.inside(range(height), range(width)))
    if imaged is None:
        return ImagedArea(box, shape), sample
    return ImagedArea(box, shape, np.packbits(imaged, axis=1)), scattered_pixels(pixels, imaged)


def _without_padding(
    pixels: np.ndarray, sample: np.ndarray, object_size: float
) -> np.ndarray | None:
    """The (H, W) pixels that are no padding, or None if that is all of them."""
    imaged = None
    is_drawing = len(np.unique(sample.sum(axis=0))) < _LEAST_COLOURS
    for colour in padding_colours(sample, _corners(pixels)):
        padding = find_padding(pixels, colour, object_size)
        # An empty field that was compressed has few colours too, but it is the larger part.
        if padding is None or (is_drawing and padding.mean() > 0.5):
            continue
        rest = _both(imaged, ~padding)
        if rest.mean() > LEAST_IMAGED:
            imaged = rest
    return imaged


def _both(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    return second if first is None else first & second


def bounding_box(mask: np.ndarray) -> tuple[range, range]:
    """The rows and columns from the first true pixel of an (H, W) mask to the last."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return range(rows[0], rows[-1] + 1), range(columns[0], columns[-1] + 1)


def _corners(pixels: np.ndarray) -> np.ndarray:
    return pixels[:, [0, 0, -1, -1], [0, -1, 0, -1]].astype(np.float32)


def _examine_slide(planes: Array) -> tuple[ImagedArea, np.ndarray]:
    """A sample shows no outlines, so padding must have a colour that the specimen never nears."""
    grid = BlockGrid.over(planes.shape[1:], _SLIDE_GAP, _SLIDE_BLOCKS)
    mosaic = grid.mosaic(planes)
    blocks = grid.split(mosaic)
    sample = mosaic.reshape(len(mosaic), -1).astype(np.float32)
    for padding in padding_colours(sample, _corners(mosaic)):
        distances = padding.distances(blocks.swapaxes(0, 1)).reshape(len(blocks), -1)
        is_padding = (distances == 0).all(axis=1)
        near = (distances > 0) & (distances <= padding.tolerance)
        specimen = blocks[(distances > 0).all(axis=1)]
        has_noise = np.ptp(specimen, axis=(2, 3)).any()
        if is_padding.any() and has_noise and near.mean() < _FOREIGN * is_padding.mean():
            sample = specimen.swapaxes(0, 1).reshape(len(mosaic), -1).astype(np.float32)
            return _padded_slide(planes, padding), sample
    return ImagedArea(tuple(map(range, planes.shape[1:])), planes.shape[1:]), sample


def _padded_slide(planes: Array, padding: PaddingColour) -> ImagedArea:
    """The overview has the middle pixel of each of its squares."""
    shape = planes.shape[1:]
    step = -(-max(shape) // _OVERVIEW)
    tops, lefts = (np.minimum(np.arange(0, size, step) + step // 2, size - 1) for size in shape)
    overview = padding.distances(BlockGrid(tops, lefts, 1, 1).mosaic(planes)) > 0
    return ImagedArea(tuple(map(range, shape)), shape, np.packbits(overview, axis=1), step, padding)
