"""Dynamic Trees (Bragantini et al., 2018): grow seeds into objects along an optimum-path forest."""

import numpy as np

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.compiled.union_find import unite

# A node's record, which lies in one piece since the queue jumps all over the image.
_NEIGHBOURS, _COST, _ROOT, _VALUES = 0, 4, 5, 6
_GROUP = 8192  # nodes that stay in the cache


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
    nodes = np.empty((len(pixels), _VALUES + len(features)), np.int32)
    values = np.array([plane.ravel()[pixels] for plane in features], np.float32) * np.float32(scale)
    nodes.view(np.float32)[:, _VALUES:] = values.T
    buckets = int(np.ceil(np.sqrt(len(features)) * float(np.ptp(values)))) + 2
    places = pixels + 2 * (pixels // width) + width + 3
    groups = np.empty(len(pixels), np.uint16)
    _link(nodes, places, free.ravel(), width + 2, buckets, groups)
    # Parts of the free area that share no seed know nothing of each other.
    members = np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum()[:-1])
    each(lambda group: _grow(nodes, nodes.view(np.float32), group, buckets), members)
    labels.ravel()[pixels] = labels.ravel()[pixels[nodes[:, _ROOT]]]
    return labels


@jit()
def _link(
    nodes: np.ndarray,
    places: np.ndarray,
    free: np.ndarray,
    width: int,
    buckets: int,
    groups: np.ndarray,
) -> None:
    """Link the nodes, which have places in the flat image, and group whole connected parts."""
    count, at = len(nodes), np.uintp
    node_at, parent = np.empty(len(free), np.int32), np.empty(count, np.int32)
    sizes = np.empty(count, np.int32)
    for node in range(count):
        node_at[at(places[node])], parent[node], sizes[node] = node, node, 0
    for node in range(count):
        place = places[node]
        nodes[node, _COST] = buckets * free[at(place)]
        for k, step in enumerate((-width, -1, 1, width)):  # itself stands for one that is not free
            nodes[node, _NEIGHBOURS + k] = node_at[at(place + step * free[at(place + step)])]
        for k in range(4):
            other = nodes[node, _NEIGHBOURS + k]
            # Two free pixels are joined from the later one.
            if other != node and (k < 2 or not free[at(place)]):
                unite(parent, node, other)
    for node in range(count):
        parent[node] = parent[at(parent[node])]
        sizes[at(parent[node])] += 1
    group = filled = 0
    for node in range(count):
        if parent[node] == node:
            if filled >= _GROUP:
                group, filled = group + 1, 0
            groups[node], filled = group, filled + sizes[node]
        groups[node] = groups[at(parent[node])]


@jit(error_model="numpy")
def _grow(nodes: np.ndarray, floats: np.ndarray, members: np.ndarray, buckets: int) -> None:
    """Find the roots of some of the nodes. `floats` is `nodes` too.

    Costs are whole numbers, so the queue is one first-in, first-out list per cost.
    """
    count, channels, at = len(members), nodes.shape[1] - _VALUES, np.uintp
    trees = np.empty((count, channels + 1))  # the sums of the members' values, and their number
    # A node is queued anew when its cost falls, once per neighbour at most. Old entries lapse.
    entries = np.empty((4 * count + buckets, 2), np.int32)  # the node, and the next entry
    last, mean = np.empty(buckets, np.int32), np.empty(channels)
    for level in range(buckets):  # each list begins with an entry that holds no node
        last[level], entries[level, 1] = level, -1
    used = buckets
    for index in range(count):
        nodes[members[index], _ROOT] = index
        if not nodes[members[index], _COST]:
            for c in range(channels + 1):
                trees[index, c] = 0
            entries[used, 0], entries[used, 1], entries[last[0], 1] = members[index], -1, used
            last[0], used = used, used + 1

    for level in range(buckets):
        entry = at(level)
        while entries[entry, 1] >= 0:
            entry = at(entries[entry, 1])
            settled = at(entries[entry, 0])
            if nodes[settled, _COST] != level:
                continue
            root = at(nodes[settled, _ROOT])
            trees[root, channels] += 1
            for c in range(channels):
                trees[root, c] += floats[settled, _VALUES + c]
                mean[c] = trees[root, c] / trees[root, channels]
            for k in range(4):
                other, squares = at(nodes[settled, _NEIGHBOURS + k]), 0.0
                if nodes[other, _COST] <= level:
                    continue
                for c in range(channels):
                    gap = floats[other, _VALUES + c] - mean[c]
                    squares += gap * gap
                offer = max(level, int(np.sqrt(squares) + 0.5))
                if offer < nodes[other, _COST]:
                    nodes[other, _COST], nodes[other, _ROOT] = offer, root
                    entries[used, 0], entries[used, 1] = other, -1
                    entries[at(last[offer]), 1] = used
                    last[offer], used = used, used + 1
    for node in members:
        nodes[node, _ROOT] = members[nodes[node, _ROOT]]
