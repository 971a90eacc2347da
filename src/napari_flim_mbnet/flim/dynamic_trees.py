"""Dynamic Trees (Bragantini et al., 2018): grow seeds into objects along an optimum-path forest."""

import numba
import numpy as np
from scipy import ndimage


def dynamic_trees(features: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Give each pixel of a (C, H, W) image the label of the seed that conquers it.

    In the (H, W) `seeds`, 0 is free and every other pixel roots a tree. The forest grows on
    4-neighbours. An arc weighs the rounded distance from a pixel to the current mean of the
    conquering tree, and a path costs its heaviest arc. A pixel joins the mean when it leaves the
    queue. Ties go to the pixel that entered the queue first.
    """
    pixels = np.moveaxis(features, 0, -1)
    labels = np.array(seeds, np.int32, order="C")
    # Seeds that touch no free pixel conquer nothing, so the cost follows the free area.
    roots = np.flatnonzero((labels > 0) & ndimage.binary_dilation(labels == 0))
    flat = np.ascontiguousarray(pixels, np.float32).reshape(labels.size, -1)
    buckets = int(np.ceil(np.sqrt(flat.shape[1]) * float(np.ptp(flat)))) + 2
    _grow(flat, labels.ravel(), roots, labels.shape[1], buckets)
    return labels


@numba.njit(cache=True, nogil=True)
def _grow(
    pixels: np.ndarray, labels: np.ndarray, roots: np.ndarray, width: int, buckets: int
) -> None:
    """Costs are whole numbers, so the queue is one first-in, first-out list per cost."""
    size, channels = pixels.shape
    cost = np.where(labels > 0, 0, buckets).astype(np.int32)
    tree = np.empty(size, np.int32)
    sums = np.zeros((len(roots), channels))
    members = np.zeros(len(roots))
    # A pixel is queued anew when its cost falls, once per neighbour at most. Old entries lapse.
    entries = np.empty(len(roots) + 4 * np.count_nonzero(cost), np.int64)
    following = np.empty(len(entries), np.int64)
    first, last = np.full(buckets, -1), np.full(buckets, -1)
    used = len(roots)
    for index, root in enumerate(roots):
        tree[root] = index
        entries[index] = root
        following[index] = index + 1 if index + 1 < used else -1
    if used:
        first[0], last[0] = 0, used - 1

    for level in range(buckets):
        entry = first[level]
        while entry >= 0:
            pixel = entries[entry]
            if cost[pixel] == level:
                own = tree[pixel]
                members[own] += 1
                for c in range(channels):
                    sums[own, c] += pixels[pixel, c]
                column = pixel % width
                left = pixel - 1 if column > 0 else -1
                right = pixel + 1 if column < width - 1 else -1
                for other in (pixel - width, left, right, pixel + width):
                    if other < 0 or other >= size or cost[other] <= level:
                        continue
                    squares = 0.0
                    for c in range(channels):
                        squares += (pixels[other, c] - sums[own, c] / members[own]) ** 2
                    offer = max(level, int(np.sqrt(squares) + 0.5))
                    if offer < cost[other]:
                        cost[other], tree[other], labels[other] = offer, own, labels[pixel]
                        entries[used], following[used] = other, -1
                        if last[offer] < 0:
                            first[offer] = used
                        else:
                            following[last[offer]] = used
                        last[offer] = used
                        used += 1
            entry = following[entry]
