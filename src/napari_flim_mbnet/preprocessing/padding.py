"""Find padding: the one colour that a program puts where the camera recorded nothing.

It makes borders, the corners of a rotated image and the gaps of a mosaic. A background that was cut
off at black or white has one colour too, but its edge is ragged and the specimen fades into it.
Padding ends in a step, along lines that are straighter than the outline of any object.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.preprocessing.noise import grey_value
from napari_flim_mbnet.preprocessing.sampling import quantiles

LEAST_IMAGED = 0.1
"""Of the frame. Less is an object on a plain background."""

_LEAST_LINE = 32  # pixels
_LEAST_GAP = 64  # pixels a side of padding that does not reach the frame
_WOBBLE = 1.5  # pixels by which a line may stray
_STRAIGHT = 0.8  # the share of the padding's edge that lies on lines
_MOST_EDGE = 12  # times the frame's height and width together; more is a ragged background
_LEAST_SAMPLED = 8  # pixels of a colour, among those of the sample
_SMALL_COPY, _MOST_STRIDE = 256, 4  # its least side, and the most pixels that one stands for
_BLEND = 2  # pixels beside a slanted edge that interpolation has mixed with the padding


class PaddingColour(NamedTuple):
    colour: np.ndarray
    """(C,)."""
    tolerance: float
    """A quarter of the way to the other pixels. JPEG's ripples stay within it."""

    def distances(self, planes: np.ndarray) -> np.ndarray:
        """How far each pixel of (C, ...) planes is from the colour, in its furthest channel."""
        return _distances(planes, self.colour)


def _distances(planes: np.ndarray, colour: np.ndarray) -> np.ndarray:
    distances = np.zeros(planes.shape[1:], np.float32)
    for plane, value in zip(planes, colour.astype(np.float32), strict=True):
        np.maximum(distances, np.abs(plane - value), out=distances)
    return distances


def padding_colours(sample: np.ndarray, corners: np.ndarray) -> Iterator[PaddingColour]:
    """The colours that may be padding, from (C, N) pixels and the (C, 4) of the corners.

    Such a colour is several grey values from most others, and more frequent than all the colours
    near it together.
    """
    grey = sample.sum(axis=0)
    extremes = sample[:, [grey.argmin(), grey.argmax()]]
    for colour in dict.fromkeys(map(tuple, np.hstack([extremes, corners]).T.tolist())):
        distances = _distances(sample, np.array(colour))
        others = distances[distances > 0]
        exact = distances.size - others.size
        if exact < _LEAST_SAMPLED or not others.size:
            continue
        # JPEG's ripples are among the others, so their upper part stands for the picture.
        tolerance = float(quantiles(others, 0.6)[0]) / 4
        if tolerance > grey_value(sample) and exact > np.count_nonzero(others <= tolerance / 4):
            yield PaddingColour(np.array(colour, np.float32), tolerance)


def find_padding(
    planes: np.ndarray, padding: PaddingColour, object_size: float
) -> np.ndarray | None:
    """The (H, W) pixels of (C, H, W) planes that are padding of this colour, if any are."""
    if not _reaches_frame_or_fills_square(planes, padding):
        return None
    least_line = min(max(_LEAST_LINE, object_size), min(planes.shape[1:]) / 2)
    # A small copy rules most colours out, unless it misses a thin seam altogether.
    stride = min(min(planes.shape[1:]) // _SMALL_COPY, _MOST_STRIDE)
    if stride > 1:
        small = padding.distances(planes[:, ::stride, ::stride])
        shows_colour = np.count_nonzero(small == 0) >= _LEAST_SAMPLED
        if shows_colour and _straight_region(small, padding, least_line / stride) is None:
            return None
    region = _straight_region(padding.distances(planes), padding, least_line)
    return None if region is None else _with_blended_edge(region)


def _straight_region(
    distances: np.ndarray, padding: PaddingColour, least_line: float
) -> np.ndarray | None:
    """The pixels of just that colour, or else those near it, if they have padding's shape."""
    near = distances <= padding.tolerance
    for candidates in (distances == 0, near):
        if _edge_length(candidates) > _MOST_EDGE * sum(near.shape):
            continue
        region = _large_or_at_frame(candidates, least_line * _LEAST_GAP / _LEAST_LINE)
        if not region.any() or region.mean() > 1 - LEAST_IMAGED:
            continue
        if _ends_in_a_step(region, near) and _is_straight(region, least_line):
            return region
    return None


def _reaches_frame_or_fills_square(planes: np.ndarray, padding: PaddingColour) -> bool:
    """A glance, which spares most images with saturated spots the search."""
    frame = np.hstack([planes[:, 0], planes[:, -1], planes[:, :, 0], planes[:, :, -1]])
    if np.count_nonzero(padding.distances(frame) == 0) >= _LEAST_SAMPLED:
        return True
    stride = _LEAST_GAP // 4
    has_colour = padding.distances(planes[:, ::stride, ::stride]) == 0
    return bool(ndimage.minimum_filter(has_colour, 4).any())


def _edge_length(mask: np.ndarray) -> int:
    level = np.count_nonzero(mask[1:] != mask[:-1])
    upright = np.count_nonzero(mask[:, 1:] != mask[:, :-1])
    return int(level + upright)


def _large_or_at_frame(candidates: np.ndarray, least_gap: float) -> np.ndarray:
    """The components that reach the frame, and the rectangles that could be a mosaic's tiles."""
    labels, count = ndimage.label(candidates)
    keep = np.zeros(count + 1, bool)
    keep[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = True
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        component = labels[box]
        if min(component.shape) >= least_gap and not keep[label]:
            keep[label] = _has_upright_sides(component == label)
    keep[0] = False
    return keep[labels]


def _has_upright_sides(component: np.ndarray) -> bool:
    """Whether nearly every row is like the next, which no round or slanted outline allows."""
    return bool((component[1:] != component[:-1]).any(axis=1).mean() < 0.1)


def _ends_in_a_step(region: np.ndarray, near: np.ndarray) -> bool:
    rim = _dilate(region, _BLEND) & ~_dilate(region, _BLEND - 1)
    return bool(rim.any() and near[rim].mean() < 1 - _STRAIGHT)


def _is_straight(region: np.ndarray, least_line: float) -> bool:
    """Whether most of the edge lies on long lines, after Douglas and Peucker's simplification."""
    import shapely
    from skimage.measure import find_contours

    lengths = []
    for contour in find_contours(region, 0.5):
        corners = shapely.get_coordinates(shapely.LineString(contour).simplify(_WOBBLE))
        lengths += np.linalg.norm(np.diff(corners, axis=0), axis=1).tolist()
    on_lines = sum(length for length in lengths if length >= least_line)
    return on_lines > _STRAIGHT * sum(lengths)


def _with_blended_edge(region: np.ndarray) -> np.ndarray:
    """Widen padding where its edge is slanted. An upright edge was cut between whole pixels."""
    steps_down = region[1:] != region[:-1]
    steps_across = region[:, 1:] != region[:, :-1]
    bends = np.count_nonzero(steps_down[:, 1:] != steps_down[:, :-1])
    upright = bends * _LEAST_LINE < np.count_nonzero(steps_down) + np.count_nonzero(steps_across)
    return region if upright else _dilate(region, _BLEND)


def _dilate(mask: np.ndarray, radius: int) -> np.ndarray:
    return ndimage.maximum_filter(mask, 2 * radius + 1)
