"""Statistics of each object's raw values, in every channel, from a bounded read."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.rle import LABEL, ROW, START, STOP, T, Z, by_label

_MOST_READ = 2**25  # values at once: an object may span a slide
_LARGEST_PIECE = 2**22  # pixels
_SORTING_COST = 10_000  # a histogram's bins that take as long as one call to NumPy's sort


class Intensities(NamedTuple):
    """Each is (channels, objects), and NaN for an object without pixels. The fields' names are
    those of the table's columns."""

    mean: np.ndarray
    min: np.ndarray
    max: np.ndarray
    median: np.ndarray
    sd: np.ndarray
    sum: np.ndarray


def intensities(runs: np.ndarray, count: int, image: Image) -> Intensities:
    """For runs in raster order, whose labels go up to `count`. `sd` divides by the pixels' number.

    A vast object is taken in pieces, and its median is the mean of theirs. All else is exact.
    """
    found = Intensities(*np.full((6, image.channel_count, count), np.nan))
    if not len(runs):
        return found
    limit = min(_LARGEST_PIECE, _MOST_READ // image.channel_count)
    # Lay all pixels end to end, object after object. `places` says where each run starts there.
    order = by_label(runs, count)
    labels = runs[order, LABEL]
    places = np.append(0, np.cumsum(runs[order, STOP] - runs[order, START]))
    within = places[:-1] - places[np.searchsorted(labels, np.arange(count + 1))][labels]
    piece_runs = _group_limits(labels, within // limit)
    piece_places, run_places = places[piece_runs], np.empty(len(runs), int)
    run_places[order] = places[:-1]

    summaries = []
    for first, last in pairwise(_group_limits(piece_places[:-1] // limit)):
        some, start = slice(piece_runs[first], piece_runs[last]), piece_places[first]
        chosen = np.sort(order[some])  # in raster order again
        values = _read_values(runs.take(chosen, axis=0), run_places[chosen] - start, image)
        summaries.append(_summarise(values, piece_places[first : last + 1] - start))
    sums, lows, highs, medians, squares = np.concatenate(summaries, axis=2)

    owners, piece_sizes = labels[piece_runs[:-1]] - 1, np.diff(piece_places)
    firsts = _group_limits(owners)[:-1]
    there, sizes = owners[firsts], np.add.reduceat(piece_sizes, firsts)
    found.sum[:, there] = np.add.reduceat(sums, firsts, axis=1)
    found.mean[:, there] = found.sum[:, there] / sizes
    found.min[:, there] = np.minimum.reduceat(lows, firsts, axis=1)
    found.max[:, there] = np.maximum.reduceat(highs, firsts, axis=1)
    found.median[:, there] = np.add.reduceat(medians * piece_sizes, firsts, axis=1) / sizes
    squares += piece_sizes * (sums / piece_sizes - found.mean[:, owners]) ** 2
    found.sd[:, there] = np.sqrt(np.add.reduceat(squares, firsts, axis=1) / sizes)
    return found


def _group_limits(*keys: np.ndarray) -> np.ndarray:
    """Where each stretch of equal keys starts, and where the last one ends."""
    changes = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return np.concatenate([[0], np.flatnonzero(changes) + 1, [len(keys[0])]])


def _read_values(runs: np.ndarray, places: np.ndarray, image: Image) -> np.ndarray:
    """The (channels, pixels) values under runs in raster order, each run's from its place on."""
    values, pixels = None, int((runs[:, STOP] - runs[:, START]).sum())
    width = int(runs[:, STOP].max() - runs[:, START].min())
    band_height = max(_MOST_READ // (image.channel_count * width), 1)
    bands = (runs[:, ROW] - runs[:, ROW].min()) // band_height
    for first, last in pairwise(_group_limits(runs[:, T], runs[:, Z], bands)):
        band = runs[first:last]
        rows = slice(band[0, ROW], band[-1, ROW] + 1)
        columns = slice(band[:, START].min(), band[:, STOP].max())
        plane = image.frame(band[0, T]).plane(band[0, Z])
        planes = plane.window(rows, columns).planes(every=True)
        if values is None:
            values = np.empty((len(planes), pixels), planes.dtype)
        _copy_values(band, places[first:last], planes, rows.start, columns.start, values)
    assert values is not None
    return values


@jit()
def _copy_values(
    runs: np.ndarray, places: np.ndarray, planes: np.ndarray, top: int, left: int, out: np.ndarray
) -> None:
    for index, run in enumerate(runs):
        # Unsigned indices spare the test for negative ones.
        row, start = np.uintp(run[ROW] - top), np.uintp(run[START] - left)
        place, length = np.uintp(places[index]), np.uintp(run[STOP] - run[START])
        for channel in range(len(planes)):
            for x in range(length):
                out[channel, place + x] = planes[channel, row, start + x]


def _summarise(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The (5, channels, pieces) sum, minimum, maximum, median and sum of squared deviations."""
    out, left = np.empty((5, len(values), len(limits) - 1)), np.ones(len(limits) - 1, bool)
    if values.dtype in (np.uint8, np.uint16):
        _summarise_by_histogram(values, limits, out, left)
    for piece in np.flatnonzero(left):
        ranked = values[:, limits[piece] : limits[piece + 1]].astype(float)
        ranked.sort()
        size, sums = ranked.shape[1], ranked.sum(axis=1)
        medians = (ranked[:, (size - 1) // 2] + ranked[:, size // 2]) / 2
        squares = np.square(ranked - sums[:, None] / size).sum(axis=1)
        out[:, :, piece] = sums, ranked[:, 0], ranked[:, -1], medians, squares
    return out


@jit()
def _summarise_by_histogram(
    values: np.ndarray, limits: np.ndarray, out: np.ndarray, left: np.ndarray
) -> None:
    """Several times as fast as sorting, unless a few values span a wide range: those are `left`."""
    histogram = np.zeros(2 ** (8 * values.itemsize), np.int32)
    for piece in range(len(limits) - 1):
        size = limits[piece + 1] - limits[piece]
        for channel in range(len(values)):
            raw = values[channel, limits[piece] : limits[piece + 1]]
            low = high = raw[0]
            for i in range(size):
                low, high = min(low, raw[i]), max(high, raw[i])
            if high - low > 4 * size + _SORTING_COST:
                break
            for i in range(size):
                histogram[raw[i]] += 1
            seen = total = squares = lower_middle = upper_middle = 0
            for step in range(int(high - low) + 1):
                count, histogram[low + step] = histogram[low + step], 0
                seen += count
                total += count * step
                squares += count * step * step
                lower_middle += seen <= (size - 1) // 2
                upper_middle += seen <= size // 2
            out[0, channel, piece] = total + size * float(low)
            out[1, channel, piece], out[2, channel, piece] = low, high
            out[3, channel, piece] = low + (lower_middle + upper_middle) / 2
            out[4, channel, piece] = max(squares - total / size * total, 0)
        else:
            left[piece] = False
