"""Split touching objects along the valleys of a height map."""

import numpy as np
from numba.extending import register_jitable

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.compiled.union_find import find_root, unite


def split(mask: np.ndarray, height: np.ndarray, neck: float, least_peak: float = 0) -> np.ndarray:
    """Label a mask of any dimension with one object for each distinct peak of `height`.

    `height` is positive and highest in the objects' middles: a distance transform, or a network's
    estimate of one. Two hills stay one object if their saddle reaches `neck` times the lower peak,
    or if that peak is under `least_peak`. Only face neighbours touch. Ties go to the pixel that
    comes first in raster order, and labels count from 1 in raster order.
    """
    mask = np.asarray(mask, bool)
    return split_pixels(mask, height[mask], neck, least_peak)


def split_pixels(
    mask: np.ndarray, height: np.ndarray, neck: float, least_peak: float
) -> np.ndarray:
    """`split`, given only the heights of the mask's own pixels, in raster order."""
    framed, steps = _framed(mask)
    # The mask's pixels are numbered from 1. Number 0 stands for all others, and is lowest. Numbers
    # are unsigned, which spares each look-up the test for a negative index.
    places = np.concatenate([[0], np.flatnonzero(framed)])
    heights = np.concatenate([[-np.inf], height], dtype=np.float32)
    numbers, steps = np.zeros(framed.size, np.uint32), (*(-step for step in steps), *steps)
    parent, borders = np.zeros(len(places), np.uint32), np.zeros(len(places), bool)
    _climb(heights, places, numbers, steps, parent, borders)
    # Hills can only merge where they meet, so few pixels need sorting.
    saddles = np.flatnonzero(borders)
    saddles = saddles[np.argsort(-heights[saddles], kind="stable")]
    found = np.zeros(len(places), np.int32)
    _flood(heights, places, numbers, steps, parent, saddles, float(neck), float(least_peak), found)
    del numbers  # the labels take its memory, which is quicker than fresh pages
    labels = np.zeros(mask.shape, np.int32)
    labels[mask] = found[1:]
    return labels


def fill_holes(mask: np.ndarray, largest: float) -> np.ndarray:
    """Fill the holes of at most `largest` pixels that do not reach the frame."""
    framed, steps = _framed(mask)
    line = framed.reshape(-1)
    ends = np.concatenate([[0], np.flatnonzero(line[1:] != line[:-1]) + 1, [line.size]])
    starts, stops = ends[::2].copy(), ends[1::2].copy()
    parent, areas = np.arange(len(starts), dtype=np.uint32), np.zeros(len(starts), np.int64)
    _fill(line, starts, stops, np.array(steps[:-1], int), parent, areas, float(largest))
    return framed[(slice(1, -1),) * mask.ndim].copy()


def _framed(mask: np.ndarray) -> tuple[np.ndarray, tuple[int, ...]]:
    """The mask in a frame of background, and the flat step along each of its axes."""
    framed = np.zeros(np.add(mask.shape, 2), bool)
    framed[(slice(1, -1),) * mask.ndim] = mask
    return framed, framed.strides


@register_jitable
def _over(height: float, own: float, step: int) -> bool:
    """Whether falling water bares the neighbour at `step` first."""
    return height >= own if step < 0 else height > own


@jit()
def _climb(
    heights: np.ndarray,
    places: np.ndarray,
    numbers: np.ndarray,
    steps: tuple[int, ...],
    parent: np.ndarray,
    borders: np.ndarray,
) -> None:
    """Give each pixel the peak that the steepest path leads to. Mark those beside another hill."""
    for pixel in range(1, len(places)):
        numbers[np.uintp(places[pixel])] = pixel
    for pixel in range(1, len(places)):
        best, top, towards = np.uint32(0), heights[0], 0
        for step in steps:
            other = numbers[np.uintp(places[pixel] + step)]
            if heights[other] > top:
                best, top, towards = other, heights[other], step
        parent[pixel] = best if best and _over(top, heights[pixel], towards) else pixel
    for pixel in range(1, len(places)):
        parent[pixel] = find_root(parent, parent[pixel])
    for pixel in range(1, len(places)):
        summit, beside = parent[pixel], False
        for step in steps:
            hill = parent[numbers[np.uintp(places[pixel] + step)]]
            beside |= (hill != summit) & (hill != 0)
        borders[pixel] = beside


@jit()
def _flood(
    heights: np.ndarray,
    places: np.ndarray,
    numbers: np.ndarray,
    steps: tuple[int, ...],
    parent: np.ndarray,
    saddles: np.ndarray,
    neck: float,
    least_peak: float,
    labels: np.ndarray,
) -> None:
    """Lower the water level, so that hills merge at their saddles, and number what is left."""
    for pixel in saddles:
        for step in steps:
            other = numbers[places[pixel] + step]
            if other and _over(heights[other], heights[pixel], step):
                high, low = find_root(parent, parent[pixel]), find_root(parent, other)
                if heights[low] > heights[high]:
                    high, low = low, high
                if heights[pixel] >= neck * heights[low] or heights[low] < least_peak:
                    parent[low] = high
    count = 0
    for pixel in range(1, len(places)):
        peak = find_root(parent, parent[pixel])
        if labels[peak] == 0:
            count += 1
            labels[peak] = count
        labels[pixel] = labels[peak]


@jit()
def _fill(
    line: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    steps: np.ndarray,
    parent: np.ndarray,
    areas: np.ndarray,
    largest: float,
) -> None:
    """Join the runs of background that touch, and fill the small groups. Run 0 is the frame's."""
    for step in steps:
        run = other = 0
        while run < len(starts) and other < len(starts):
            if starts[run] + step < stops[other] and starts[other] < stops[run] + step:
                unite(parent, parent[other], parent[run])
            if stops[run] + step < stops[other]:
                run += 1
            else:
                other += 1
    for run in range(len(starts)):
        areas[find_root(parent, parent[run])] += stops[run] - starts[run]
    outside = find_root(parent, parent[0])
    for run in range(len(starts)):
        hole = find_root(parent, parent[run])
        if hole != outside and areas[hole] <= largest:
            for place in range(starts[run], stops[run]):
                line[place] = True
