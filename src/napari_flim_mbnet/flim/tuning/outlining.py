"""The whole object under a click, mended by further clicks inside and outside it."""

import numpy as np
from scipy import ndimage
from scipy.special import expit
from skimage import draw
from skimage.graph import MCP_Geometric

from napari_flim_mbnet.flim.network.architecture import FOREGROUND, HEIGHT, THICKNESS
from napari_flim_mbnet.flim.network.flim_layer import FlimLayer
from napari_flim_mbnet.flim.pretrained.constraints import object_at
from napari_flim_mbnet.flim.pretrained.embedding import Embedded, predict
from napari_flim_mbnet.flim.pretrained.model import PretrainedFlimModel

SIDE = 192
"""Of the window around the first click, in working pixels."""
_BRIDGE = THICKNESS / 6  # the radius of what joins a further click to the object
_STEP_COST = 0.2  # of a step in the middle of an object; one on an outline costs 1 more


def outline_in(
    model: PretrainedFlimModel, window: Embedded, inside: np.ndarray, outside: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The object's mask in a window, and the foreground's logits, for (N, 2) working pixels.

    The mask is one piece that holds every click `inside`, and none of those `outside`.
    """
    # A click outside may lie on a neighbour, so it cannot serve as a background kernel.
    kernels = np.vstack([model.kernels, window.embeddings[:, *window.cells(inside)].T])
    is_object = np.append(model.kernel_labels > 0, np.ones(len(inside), bool))
    layer = FlimLayer(kernels, is_object, model.weights.sharpness)
    maps = predict(model.weights, layer, window).maps
    inside, outside = inside - window.corner, outside - window.corner

    mask = np.zeros(maps.shape[1:], bool)
    for row, column in inside.tolist():
        around, piece = object_at(maps, (row, column))
        mask[around] |= piece
    mask = _cut(mask, expit(maps[HEIGHT]), inside, outside)
    for point in inside[1:]:
        mask = _joined(mask, inside[0], point)
    mask = ndimage.binary_fill_holes(mask)
    mask[*outside.T] = False
    mask[*inside.T] = True
    pieces = ndimage.label(mask)[0]
    return np.isin(pieces, pieces[*inside.T]), maps[FOREGROUND]


def _cut(
    mask: np.ndarray, height: np.ndarray, inside: np.ndarray, outside: np.ndarray
) -> np.ndarray:
    """Without what is nearer to a click outside. The cut prefers to run where the height is low."""
    if not len(outside):
        return mask
    paths = MCP_Geometric(_STEP_COST + 1 - height)
    to_inside, to_outside = (
        paths.find_costs(seeds.tolist())[0].copy() for seeds in (inside, outside)
    )
    return mask & (to_inside < to_outside)


def _joined(mask: np.ndarray, first: np.ndarray, other: np.ndarray) -> np.ndarray:
    """With a bridge between the pieces that hold two points, if they lie apart."""
    pieces = ndimage.label(mask)[0]
    if pieces[*first] == pieces[*other]:
        return mask
    line = np.zeros(mask.shape, bool)
    line[draw.line(*first, *other)] = True
    return mask | (ndimage.distance_transform_edt(~line) <= _BRIDGE)
