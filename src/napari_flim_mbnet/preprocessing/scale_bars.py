"""Find a scale bar that was drawn into the pixels, and its caption.

A bar is a long, level rectangle of one extreme colour, with edges sharper than optics give.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.preprocessing.sampling import quantiles

_STRIDE, _LEAST_STRIDES = 8, 4  # every eighth column is searched, for four in a row
_LEAST_STEP = 0.25  # between a bar and its surroundings, as a share of the image's range
_LEAST_ASPECT = 4
_MOST_TRIED = 12  # edges
_MOST_BARS = 2  # more are objects, or a ruled chamber
_CAPTION = 48  # pixels from a short bar within which its caption lies
_STROKES = 18  # strokes of a large letter that fit into the length of its bar
_STROKE = 7  # pixels that no stroke of a small letter is thick


class _Bar(NamedTuple):
    rows: slice
    columns: slice
    colour: np.ndarray
    step: float


def find_scale_bars(planes: np.ndarray, sample: np.ndarray) -> np.ndarray | None:
    """The (H, W) pixels of bars and captions in (C, H, W) planes, given (C, N) pixels of them."""
    ranges = np.array([quantiles(channel, 0.01, 0.99) for channel in sample])
    least_step = _LEAST_STEP * float(np.ptp(ranges, axis=1).max())
    bars: list[_Bar] = []
    for row, column, step in _lower_edges(planes, ranges, least_step)[:_MOST_TRIED]:
        bar = _bar_at(planes, row, column, step)
        if bar and not any(_overlap(bar, other) for other in bars):
            bars.append(bar)
    if not 0 < len(bars) <= _MOST_BARS:
        return None
    ink = np.zeros(planes.shape[1:], bool)
    for bar in bars:
        _mark_with_caption(planes, bar, ink)
    return ink


def _lower_edges(
    planes: np.ndarray, ranges: np.ndarray, least_step: float
) -> list[tuple[int, int, float]]:
    """The row, column and step of level runs of one colour with a step below, longest first."""
    columns = np.ascontiguousarray(planes[:, :, ::_STRIDE], np.float32)
    steps = np.abs(columns[:, 2:] - columns[:, :-2]).max(axis=0)
    changes = np.abs(columns[:, :-2, 1:] - columns[:, :-2, :-1]).max(axis=0)
    steps = np.minimum(steps[:, 1:], steps[:, :-1])
    goes_on = (steps > least_step) & (changes < steps / 8)
    starts = goes_on
    for _ in range(_LEAST_STRIDES - 2):
        starts = starts[:, 1:] & starts[:, :-1]
    edges = []
    for row in np.flatnonzero(starts.any(axis=1)):
        places = np.flatnonzero(starts[row])
        place = places[len(places) // 2] + 1
        colour, step = columns[:, row, place], float(steps[row, place])
        lowest, highest = ranges.T
        extreme = (colour < lowest + step / 8) | (colour > highest - step / 8)
        if extreme.all():
            edges.append((len(places), int(row), int(place) * _STRIDE, step))
    return [edge[1:] for edge in sorted(edges, reverse=True)]


def _bar_at(planes: np.ndarray, row: int, column: int, step: float) -> _Bar | None:
    colour = planes[:, row, column].astype(np.float32)
    columns = _run_around(_distances(planes[:, row : row + 1], colour)[0] < step / 3, column)
    thickest = (columns.stop - columns.start) // _LEAST_ASPECT
    if columns.start < 2 or columns.stop > planes.shape[2] - 2:
        return None
    top = max(row - thickest - 2, 0)
    window = planes[:, top : row + 4, columns.start - 2 : columns.stop + 2]
    distances = _distances(window, colour)
    inked = distances < step / 3
    coverage = inked[:, 2:-2].mean(axis=1)
    rows = _run_around(coverage > 0.97, row - top)
    if rows.start < 2 or rows.stop > len(coverage) - 2 or rows.stop - rows.start > thickest:
        return None
    # The row beside a bar is free of its ink, or evenly tinted if the picture was resized.
    beside, beyond = [rows.start - 1, rows.stop], [rows.start - 2, rows.stop + 1]
    ruled = (coverage[beside] < 0.15) | (distances[beside, 2:-2].std(axis=1) < step / 12)
    sharp = ruled.all() and coverage[beyond].max() < 0.3
    square_ends = np.median(distances[rows, [0, -1]], axis=0).min() > step / 2
    even = np.median(distances[rows, 2:-2]) < step / 20
    if not (sharp and square_ends and even):
        return None
    bar = _Bar(slice(top + rows.start, top + rows.stop), columns, colour, step)
    # The background between two dark lines is as level as a bar.
    around = _distances(planes[:, *_surroundings(bar)], colour)
    return bar if np.median(around) > step / 3 else None


def _surroundings(bar: _Bar) -> tuple[slice, ...]:
    """The rows and columns in which a bar's caption lies."""
    margin = max(_CAPTION, (bar.columns.stop - bar.columns.start) // 3)
    return tuple(slice(max(part.start - margin, 0), part.stop + margin) for part in bar[:2])


def _distances(planes: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return np.abs(planes - colour[:, None, None]).max(axis=0)


def _run_around(line: np.ndarray, place: int) -> slice:
    """The run of true values that holds a place."""
    ends = np.concatenate([[-1], np.flatnonzero(~line), [len(line)]])
    after = np.searchsorted(ends, place)
    return slice(int(ends[after - 1]) + 1, int(ends[after]))


def _overlap(first: _Bar, second: _Bar) -> bool:
    pairs = (first.rows, second.rows), (first.columns, second.columns)
    return all(a.start < b.stop and b.start < a.stop for a, b in pairs)


def _mark_with_caption(planes: np.ndarray, bar: _Bar, ink: np.ndarray) -> None:
    """Add a bar to the `ink`, with the thin strokes of its colour that lie near it."""
    rows, columns = _surroundings(bar)
    distances = _distances(planes[:, rows, columns], bar.colour)
    inked = distances < bar.step / 2
    stroke = max(_STROKE, (bar.columns.stop - bar.columns.start) // _STROKES)
    thick = ndimage.grey_opening(inked, size=stroke)
    labels, _ = ndimage.label(inked & ~ndimage.maximum_filter(thick, 5), np.ones((3, 3)))
    letters = np.isin(labels, labels[distances < bar.step / 8]) & (labels > 0)
    ink[bar.rows, bar.columns] = True
    # Smoothed letters fade out over a pixel or two.
    ink[rows, columns] = ndimage.maximum_filter(ink[rows, columns] | letters, 5)
