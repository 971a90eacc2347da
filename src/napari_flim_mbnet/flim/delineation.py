"""The paper's way from pixels to its input, and from a saliency map to objects."""

import numpy as np
import skimage  # which imports its slow parts only on first use
from scipy import ndimage

from napari_flim_mbnet.compiled.distance import nearest_labels
from napari_flim_mbnet.core.segmentation import at_frame, keep_objects, object_areas
from napari_flim_mbnet.flim.dynamic_trees import dynamic_trees
from napari_flim_mbnet.settings.flim import FlimSettings

# From linear sRGB, with the white point D65 (ITU-R BT.709).
_XYZ_FROM_RGB = np.array(
    [
        [0.412453, 0.357580, 0.180423],
        [0.212671, 0.715160, 0.072169],
        [0.019334, 0.119193, 0.950227],
    ],
    np.float32,
)
_LAB_LOW = np.array([0, -86.18, -107.87], np.float32)[:, None, None]
_LAB_RANGE = np.array([100, 184.44, 202.35], np.float32)[:, None, None]
_BACKGROUND_DISTANCE = 30  # pixels from an object at which the background's seeds begin
_EIGHT_NEIGHBOURS = np.ones((3, 3))


def to_lab(planes: np.ndarray) -> np.ndarray:
    """Raw (C, H, W) planes as Lab, without the sRGB gamma step, as the FLIM lab has it.

    Images without three channels are scaled to 0..100. White is the top of the smallest usual
    bit depth that holds the image.
    """
    peak = float(planes.max())
    depths = [1, 8, 10, 12, 14, 16] if planes.dtype.kind == "f" else [8, 10, 12, 14, 16]
    white = next((2**bits - 1 for bits in depths if peak < 2**bits), peak)
    scaled = planes.astype(np.float32) / np.float32(white)
    if len(planes) != 3:
        return 100 * scaled
    xyz = np.moveaxis(scaled, 0, -1) @ _XYZ_FROM_RGB.T
    return np.moveaxis(skimage.color.xyz2lab(xyz), -1, 0)


def scale_lab(lab: np.ndarray) -> np.ndarray:
    """The network's input: `to_lab`'s result in about 0..1."""
    return (lab - _LAB_LOW) / _LAB_RANGE if len(lab) == 3 else lab / 100


def delineate(saliency: np.ndarray, lab: np.ndarray, settings: FlimSettings) -> np.ndarray:
    """Label the objects of a saliency map: Otsu, the area filter, and Dynamic Trees."""
    labels, _ = ndimage.label(
        saliency > skimage.filters.threshold_otsu(saliency), _EIGHT_NEIGHBOURS
    )
    labels = _filter_areas(keep_objects(labels, ~at_frame(labels)), settings)
    if not settings.dynamic_trees or not labels.any():
        return labels
    far = nearest_labels(labels, _BACKGROUND_DISTANCE)[0] > _BACKGROUND_DISTANCE
    grown = dynamic_trees(lab, ndimage.binary_erosion(labels) + 2 * far)
    return _filter_areas(ndimage.label(grown == 1, _EIGHT_NEIGHBOURS)[0], settings)


def _filter_areas(labels: np.ndarray, settings: FlimSettings) -> np.ndarray:
    areas = object_areas(labels)
    return keep_objects(labels, (areas >= settings.min_area) & (areas <= settings.max_area))
