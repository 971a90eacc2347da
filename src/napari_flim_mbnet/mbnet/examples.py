"""Labelled images, and the maps that a network learns from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import measure

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.segmentation import object_areas
from napari_flim_mbnet.instances.watershed import fill_holes, split
from napari_flim_mbnet.mbnet.grids import shrink_labels
from napari_flim_mbnet.preprocessing.binning import shrink

_NECK = 0.9  # of the distance transform, below which a binary mask's clump is split
_PLATEAU = 0.7  # the share of an object's depth from which its height is 1
_RIM = 0.25  # of the typical diameter: the background that a painted object vouches for


class Example(NamedTuple):
    """An image to learn from."""

    planes: np.ndarray
    """(C, H, W) raw values."""
    mask: np.ndarray
    """(H, W): 0 is background. Objects have one ID each, as in a teacher's `Segmentation.labels`,
    or all the same value; then touching ones are told apart by their shapes."""
    known: np.ndarray | None = None
    """(H, W): true where the mask can be trusted. None is everywhere."""
    name: str = "An image"
    """For error messages."""

    def check(self) -> None:
        """Refuse a mask that does not fit the image or holds no labels."""
        for array in (self.mask, self.known):
            if array is not None and array.shape != self.planes.shape[1:]:
                raise InputError(
                    f"{self.name} has the shape {self.planes.shape[1:]}, but its mask has "
                    f"{array.shape}. Give each image a mask of its own size."
                )
        kind = self.mask.dtype.kind
        whole = kind in "bui" or (kind == "f" and (self.mask == np.round(self.mask)).all())
        if not whole or self.mask.min() < 0:
            raise InputError(
                f"{self.name} has a mask with fractions or negative values. "
                "Use whole numbers, with 0 for the background."
            )


def instances(mask: np.ndarray, factor: int) -> np.ndarray:
    """One label for each connected object, on the grid of `factor`. Binary clumps are split."""
    small = shrink_labels(mask, factor).astype(np.int64)
    inside = small > 0
    if not inside.any() or inside.all() or np.ptp(small[inside]):
        return measure.label(small, connectivity=1)
    # Gaps drawn between cells must survive the shrinking. Pinholes must not: they would raise a
    # ring of peaks around them.
    solid = fill_holes(coverage(mask, factor) > 0.85, _thickness(inside) ** 2 / 32)
    depth = ndimage.distance_transform_edt(solid)
    return split(inside, ndimage.gaussian_filter(depth, 1), _NECK, least_peak=2)


def coverage(mask: np.ndarray, factor: int) -> np.ndarray:
    """The share of each working pixel that objects cover, which places outlines finely."""
    return shrink((mask > 0).view(np.uint8)[None], factor)[0]


def _thickness(inside: np.ndarray) -> float:
    """Area over outline, scaled to be a disk's diameter. Clumps and specks barely change it."""
    outline = sum(np.count_nonzero(np.diff(inside, axis=axis)) for axis in (0, 1))
    return 16 / np.pi * np.count_nonzero(inside) / max(outline, sum(inside.shape) / 50, 1)


def typical_diameter(examples: Sequence[Example]) -> float:
    """The diameter, in image pixels, of the object that the median object pixel lies in."""
    found = []
    for example in examples:
        step = max(1, int(_thickness(example.mask > 0) / 20))
        found.append(object_areas(instances(example.mask, step)) * step**2)
    areas = np.concatenate(found)
    area = np.quantile(areas, 0.5, weights=areas, method="inverted_cdf")
    return float(2 * np.sqrt(area / np.pi))


def heights(labels: np.ndarray) -> np.ndarray:
    """(h, w) in 0..1: each pixel's depth in its object, relative to that object's deepest."""
    height = np.zeros(labels.shape, np.float32)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        around = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
        inside = labels[around] == label
        depth = ndimage.distance_transform_edt(inside)[inside] - 0.5
        height[around][inside] = np.minimum(depth / (_PLATEAU * depth.max()), 1)
    return height


def contacts(labels: np.ndarray) -> np.ndarray:
    """(h, w) whether two objects lie within two pixels."""
    lowest = ndimage.minimum_filter(np.where(labels > 0, labels, labels.max() + 1), 5)
    return ndimage.maximum_filter(labels, 5) > lowest


def around_objects(inside: np.ndarray, diameter: float) -> np.ndarray:
    """(h, w) what is known when only some objects are painted: they, and a rim of background."""
    if not inside.any():
        return inside
    return ndimage.distance_transform_edt(~inside) <= max(2, _RIM * diameter)
