"""Hand a model pixels without the faults of the camera and of the programs that came after it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.core.lazy import Array, ArrayWindow, LazyArray, as_slice
from napari_flim_mbnet.core.segmentation import Segmentation, object_areas, renumbered
from napari_flim_mbnet.preprocessing.hot_pixels import least_excess, remove_hot_pixels
from napari_flim_mbnet.preprocessing.imaged_area import (
    ImagedArea,
    bounding_box,
    examine,
    with_margin,
)
from napari_flim_mbnet.preprocessing.sampling import quantiles

_MIRRORED = 16  # pixels beyond the imaged area that repeat its edge
_LEAST_IMAGED = 0.25  # of an object. One that the edge cuts has about half, with its mirror image


@dataclass(frozen=True)
class Repair:
    """What the repair of any window needs to know of the whole image."""

    area: ImagedArea
    hot_excess: np.ndarray
    """(C,) see `least_excess`."""
    median: np.ndarray
    """(C,) of the imaged pixels."""

    @classmethod
    def of(cls, planes: Array, object_size: float = 0) -> "Repair":
        """For raw (C, H, W) planes, whose objects are about `object_size` pixels across."""
        area, sample = examine(planes, object_size)
        median = np.concatenate([quantiles(channel, 0.5) for channel in sample])
        return cls(area, least_excess(sample), median)

    def filled(self, planes: Array) -> Array:
        """The planes to predict on, still unread: the specimen seems to go on past its edge."""
        return _Repaired(planes, self, fill=True)

    def masked(self, planes: Array) -> Array:
        """The planes to take statistics from, still unread: what was not imaged is NaN."""
        return _Repaired(planes, self, fill=False)

    def in_box(self, planes: Array) -> Array:
        """Still unread, and without a border of padding."""
        return ArrayWindow(planes, (slice(None), *map(as_slice, self.area.box)))


class _Repaired(LazyArray):
    def __init__(self, planes: Array, repair: Repair, fill: bool) -> None:
        self._planes, self._repair, self._fill = planes, repair, fill
        self.shape = planes.shape
        self.dtype = planes.dtype if fill or repair.area.is_whole else np.dtype(np.float32)

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        area = self._repair.area
        margin = 1 + (2 * _MIRRORED if self._fill and not area.is_whole else 0)
        (rows, columns), inner = with_margin(window[1:], margin, self.shape[1:])
        pixels = self._planes[:, as_slice(rows), as_slice(columns)]
        pixels = remove_hot_pixels(pixels, self._repair.hot_excess)
        if not area.is_whole:
            imaged = area.mask(self._planes, rows, columns)
            if self._fill:
                pixels = _fill(pixels, imaged, self._repair.median)
            else:
                pixels = np.where(imaged, pixels.astype(np.float32), np.float32(np.nan))
        return pixels[as_slice(window[0]), *inner]


def _fill(pixels: np.ndarray, imaged: np.ndarray, median: np.ndarray) -> np.ndarray:
    """Mirror the imaged pixels in their edge, and give the median to those further out."""
    if imaged.all():
        return pixels
    filled = pixels.copy(order="K")
    gaps = bounding_box(~imaged)
    rows, columns = map(as_slice, with_margin(gaps, _MIRRORED, imaged.shape)[0])
    np.copyto(filled, median.astype(pixels.dtype)[:, None, None], where=~imaged)
    _mirror(filled[:, rows, columns], imaged[rows, columns])
    return filled


def _mirror(pixels: np.ndarray, imaged: np.ndarray) -> None:
    """In place. A pixel takes the value that lies as far behind its nearest imaged pixel."""
    if not imaged.any():
        return
    nearest = ndimage.distance_transform_edt(~imaged, return_distances=False, return_indices=True)
    places = np.array(np.nonzero(~imaged))
    edge = nearest[:, *places]
    close = np.square(edge - places).sum(axis=0) <= _MIRRORED**2
    places, edge = places[:, close], edge[:, close]
    mirrored = 2 * edge - places
    in_window = ((mirrored >= 0) & (imaged.shape > mirrored.T).T).all(axis=0)
    mirrored = np.where(in_window, mirrored, edge)
    sources = np.where(imaged[*mirrored], mirrored, edge)
    pixels[:, *places] = pixels[:, *sources]


def within(found: Segmentation, imaged: np.ndarray, corner: tuple[int, ...]) -> Segmentation:
    """Lay objects into a window at a `corner`, and cut them to its (h, w) `imaged` pixels.

    Those that lie mostly on pixels that were not imaged are dropped.
    """

    def laid(plane: np.ndarray) -> np.ndarray:
        rows, columns = (
            np.clip(np.arange(size) - start, 0, known - 1)
            for size, start, known in zip(imaged.shape, corner, plane.shape, strict=True)
        )
        return plane.take(rows, axis=0).take(columns, axis=1) * imaged

    labels = laid(found.labels)
    inside = np.bincount(labels.ravel(), minlength=found.count + 1)[1:]
    keep = np.append(False, inside >= _LEAST_IMAGED * object_areas(found.labels))
    parts = found.parts and found.parts._replace(labels=laid(found.parts.labels))
    found = replace(
        found,
        labels=labels * keep[labels],
        coarse_saliency=laid(found.saliency),
        factor=1,
        parts=parts,
    )
    return renumbered(found)
