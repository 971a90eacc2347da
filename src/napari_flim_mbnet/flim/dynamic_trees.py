"""Dynamic Trees (Bragantini et al., 2018): grow seeds into objects along an optimum-path forest."""

import numba
import numpy as np


def dynamic_trees(features: np.ndarray, seeds: np.ndarray, scale: float = 1) -> np.ndarray:
    """Give each pixel of a (C, H, W) image the label of the seed that conquers it.

    In the (H, W) `seeds`, 0 is free and every other pixel roots a tree. The forest grows on
    4-neighbours. An arc weighs the distance from a pixel to the current mean of the conquering
    tree, times `scale` and rounded, and a path costs its heaviest arc. A pixel joins the mean when
    it leaves the queue. Ties go to the pixel that entered the queue first.
    """
    labels = np.array(seeds, order="C")
    height, width = labels.shape
    # A frame of pixels that are not free saves every check of a bound.
    free = np.zeros((height + 2, width + 2), bool)
    np.equal(labels, 0, out=free[1:-1, 1:-1])
    # Seeds that touch no free pixel conquer nothing, so the cost follows the free area.
    near = free[1:-1, 1:-1] | free[:-2, 1:-1]
    for shifted in (free[2:, 1:-1], free[1:-1, :-2], free[1:-1, 2:]):
        near |= shifted
    pixels = np.flatnonzero(near)
    if not len(pixels):
        return labels
    values = np.empty((len(pixels), len(features)), np.float32)
    for channel, plane in enumerate(features):
        values[:, channel] = plane.ravel()[pixels] * scale
    buckets = int(np.ceil(np.sqrt(len(features)) * float(np.ptp(values)))) + 2
    places = pixels + 2 * (pixels // width) + width + 3
    roots = np.arange(len(pixels), dtype=np.int32)
    _grow(values, places, free.ravel(), width + 2, buckets, roots)
    labels.ravel()[pixels] = labels.ravel()[pixels[roots]]
    return labels


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _grow(
    values: np.ndarray,
    places: np.ndarray,
    free: np.ndarray,
    width: int,
    buckets: int,
    roots: np.ndarray,
) -> None:
    """Find the root of each node, which has `values` and a place in the flat image.

    Costs are whole numbers, so the queue is one first-in, first-out list per cost.
    """
    count, channels = values.shape
    node_at, cost = np.empty(len(free), np.int32), np.empty(count, np.int32)
    trees = np.empty((count, channels + 1))  # the sums of the members' values, and their number
    # A node is queued anew when its cost falls, once per neighbour at most. Old entries lapse.
    entries = np.empty((4 * count + buckets, 2), np.int32)  # the node, and the next entry
    last, mean = np.empty(buckets, np.int32), np.empty(channels)
    for level in range(buckets):  # each list begins with an entry that holds no node
        last[level], entries[level, 1] = level, -1
    used = buckets
    for node in range(count):
        node_at[places[node]], cost[node] = node, buckets if free[places[node]] else 0
        if not cost[node]:
            for c in range(channels + 1):
                trees[node, c] = 0
            entries[used, 0], entries[used, 1], entries[last[0], 1] = node, -1, used
            last[0], used = used, used + 1

    for level in range(buckets):
        entry = level
        while entries[entry, 1] >= 0:
            entry = entries[entry, 1]
            node = entries[entry, 0]
            if cost[node] != level:
                continue
            root, place = roots[node], places[node]
            free[place] = False
            trees[root, channels] += 1
            for c in range(channels):
                trees[root, c] += values[node, c]
                mean[c] = trees[root, c] / trees[root, channels]
            for step in (-width, -1, 1, width):
                if not free[np.uintp(place + step)]:
                    continue
                other, squares = node_at[np.uintp(place + step)], 0.0
                for c in range(channels):
                    squares += (values[other, c] - mean[c]) * (values[other, c] - mean[c])
                offer = max(level, int(np.sqrt(squares) + 0.5))
                if offer < cost[other]:
                    cost[other], roots[other] = offer, root
                    entries[used, 0], entries[used, 1], entries[last[offer], 1] = other, -1, used
                    last[offer], used = used, used + 1
