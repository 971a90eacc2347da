"""Which pixels and points a polygon holds. Its corners are (row, column)."""

import numpy as np

from napari_flim_mbnet.compiled.jit import jit


def rasterise(polygon: np.ndarray, height: int, width: int) -> np.ndarray:
    """The flat indices of the pixels whose centres a polygon holds."""
    polygon = np.array(polygon, np.float64, order="C")
    crossings, spans = make_room(int(min(np.ptp(polygon[:, 0]) + 2, height)), len(polygon))
    starts, stops = spans[: find_spans(polygon, height, width, crossings, spans)].T.astype(int)
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)


def make_room(rows: int, corners: int) -> tuple[np.ndarray, np.ndarray]:
    """What `find_spans` writes to, for polygons of at most this height."""
    return np.empty((rows, corners + 1), np.int64), np.empty((rows * corners // 2, 2), np.uint64)


@jit(error_model="numpy")
def find_spans(
    polygon: np.ndarray, height: int, width: int, crossings: np.ndarray, spans: np.ndarray
) -> int:
    """Write the flat start and stop of each run of pixels in a polygon, and return their number."""
    low = high = polygon[0, 0]
    for index in range(len(polygon)):
        low, high = min(low, polygon[index, 0]), max(high, polygon[index, 0])
    top, bottom = max(int(np.ceil(low)), 0), min(int(np.ceil(high)), height)
    for row in range(bottom - top):
        crossings[row, 0] = 0  # how many there are; the columns follow in rising order
    for index in range(len(polygon)):
        y0, x0 = polygon[index - 1, 0], polygon[index - 1, 1]
        y1, x1 = polygon[index, 0], polygon[index, 1]
        slope = (x1 - x0) / (y1 - y0)
        first, last = int(np.ceil(min(y0, y1))), int(np.ceil(max(y0, y1)))
        for y in range(max(first, top), min(last, bottom)):
            column, row = min(max(int(np.ceil(x0 + (y - y0) * slope)), 0), width), y - top
            place = crossings[row, 0] = crossings[row, 0] + 1
            while place > 1 and crossings[row, place - 1] > column:
                crossings[row, place] = crossings[row, place - 1]
                place -= 1
            crossings[row, place] = column
    count = 0
    for row in range(bottom - top):
        for place in range(1, crossings[row, 0], 2):
            spans[count, 0] = (top + row) * width + crossings[row, place]
            spans[count, 1] = (top + row) * width + crossings[row, place + 1]
            count += 1
    return count


def hold_pairs(polygons: np.ndarray, points: np.ndarray, scale: float = 1) -> np.ndarray:
    """(N, M): whether N polygons, each scaled about its middle, hold each of (M, 2) points."""
    held = np.zeros((len(polygons), len(points)), bool)
    if held.size:
        middles = np.einsum("nkd->nd", polygons) / polygons.shape[1]
        offsets = (points - middles[:, None]) / scale
        reach = np.abs(polygons - middles[:, None]).max(axis=(1, 2))
        which, near = np.nonzero(np.maximum(*np.abs(offsets).transpose(2, 0, 1)) <= reach[:, None])
        held[which, near] = hold(polygons[which], middles[which] + offsets[which, near])
    return held


def hold(polygons: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether (..., corners, 2) polygons hold (..., 2) points. The leading axes broadcast."""
    y, x = (polygons[..., axis] - points[..., axis, None] for axis in (0, 1))
    next_y, next_x = np.roll(y, 1, -1), np.roll(x, 1, -1)
    crossed = ((y > 0) != (next_y > 0)) & ((x * next_y > next_x * y) == (next_y > y))
    return np.logical_xor.reduce(crossed, axis=-1)


def overlaps(polygons: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(3, N): the label under each polygon's middle, the polygon's area, and the area of both."""
    middles = np.rint(polygons.mean(axis=1)).astype(int).clip(0, np.subtract(labels.shape, 1))
    found = np.zeros((3, len(polygons)), np.int64)
    found[0] = labels[*middles.T]
    _overlap(polygons, labels, *make_room(len(labels), polygons.shape[1]), found)
    return found


@jit()
def _overlap(
    polygons: np.ndarray,
    labels: np.ndarray,
    crossings: np.ndarray,
    spans: np.ndarray,
    out: np.ndarray,
) -> None:
    (height, width), flat = labels.shape, labels.reshape(-1)
    for index in range(len(polygons)):
        for span in range(find_spans(polygons[index], height, width, crossings, spans)):
            area = shared = 0
            for pixel in range(spans[span, 0], spans[span, 1]):
                area, shared = area + 1, shared + (flat[pixel] == out[0, index])
            out[1, index] += area
            out[2, index] += shared
