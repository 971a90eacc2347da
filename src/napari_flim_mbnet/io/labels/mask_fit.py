"""Whether a mask lies on its image, and turning one that was drawn on a turned picture."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy import fft, ndimage
from skimage import measure
from skimage.segmentation import find_boundaries

from napari_flim_mbnet.core.errors import InputError, warn
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.io.labels.orientation import ORIENTATIONS, as_stored, shown_shape

_SIDE = 768  # pixels; a larger picture is judged from every nth
# Of `fit`. True masks have 3 (confluent cells, eggs among debris) to 60, and others about 0.
_CHANCE, _CLEAR = 2.5, 8
_FEWEST_OBJECTS = 3  # one or two can lie on something else by chance


def _reduced(plane: np.ndarray) -> np.ndarray:
    step = -(-max(plane.shape) // _SIDE)
    return plane[::step, ::step]


def edges_of(image: Image) -> np.ndarray:
    """The strength of the edges of a single plane, at a reduced size."""
    planes = (_reduced(plane).astype(np.float32) for plane in image.planes())
    edges = [ndimage.gaussian_gradient_magnitude(plane, 1.5) for plane in planes]
    return np.max([strength / (strength.mean() or 1) for strength in edges], axis=0)


def edges_of_labels(labels: np.ndarray) -> np.ndarray:
    """As `edges_of`, for the objects that were found in an image."""
    return ndimage.gaussian_filter(find_boundaries(_reduced(labels)).astype(np.float32), 1.5)


def fit(mask: np.ndarray, edges: np.ndarray) -> float | None:
    """How much stronger the edges are along the mask's outlines than if it were shifted at random.

    It is in standard deviations of all shifts, and None if there are no outlines or no edges.
    """
    outlines = find_boundaries(_reduced(mask)).astype(np.float32)
    if not outlines.std() or not edges.std():
        return None
    by_shift = fft.irfft2(fft.rfft2(edges) * fft.rfft2(outlines).conj(), edges.shape)
    return float((by_shift[0, 0] - by_shift.mean()) / (by_shift.std() or 1))


def turned_to_fit(
    mask: np.ndarray, shape: tuple[int, int], edges: np.ndarray, orientation: int, path: Path
) -> np.ndarray:
    """The mask in the rows and columns of its image, whose EXIF tag is `orientation`."""
    tagged = orientation != 1
    ways = [
        n
        for n in ((1, orientation) if tagged else ORIENTATIONS)
        if shown_shape(shape, n) == mask.shape
    ]
    if not ways or ways == [1]:
        return mask
    if ways[0] == 1 and not tagged and (fit(mask, edges) or np.inf) > _CHANCE:
        return mask
    if tagged and (len(ways) == 1 or np.array_equal(mask, as_stored(mask, orientation))):
        return as_stored(mask, orientation)
    fits = {way: fit(as_stored(mask, way), edges) or 0 for way in ways}
    best, second, *_ = sorted(fits, key=fits.__getitem__, reverse=True)
    if tagged:
        if fits[best] < 1.5 * max(fits[second], _CHANCE):
            raise InputError(
                f"{path} belongs to a photo with an EXIF orientation tag, and could have been "
                "drawn on it turned or as it is stored. Save the photo as PNG or TIFF, turned as "
                "it was when the mask was drawn."
            )
        return as_stored(mask, best)
    if fits[best] < _CLEAR or measure.label(_reduced(mask)).max() < _FEWEST_OBJECTS:
        return mask
    warn(
        f"{path} fits its image only when it is turned or mirrored, and is read so. Programs that "
        "obey a photo's EXIF orientation save such masks."
    )
    return as_stored(mask, best)


def warn_of_misfits(fits: Mapping[Path, float | None], folder: str | Path) -> None:
    """Of the masks of one set of images."""
    known = {path: fit for path, fit in fits.items() if fit is not None}
    if not known:
        return
    usual = np.median(list(known.values()))
    if usual < _CHANCE:
        warn(
            f"The outlines of the masks in {folder} lie on no edges of their images. Check that "
            "each mask is named after its own image."
        )
    elif usual > _CLEAR:
        for path in (path for path, fit in known.items() if fit < _CHANCE):
            warn(
                f"{path} fits its image much worse than the other masks. Check that it is its own."
            )
