"""Objects of any shape, from a flow that points along each towards its centre.

Pixels that flow to the same place form a basin, as in Cellpose (Stringer et al. 2021). A long or
doubtful object has several basins. So neighbouring basins merge, unless the flow parts along their
border or the height falls there.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from napari_flim_mbnet.compiled.jit import jit

_BORDER = 0.22  # the mean evidence along a border that keeps two basins apart
_PARTING = 0.75  # the flow's share in that evidence; the rest is the height's
_ROUNDS = 4


def follow_flows(mask: np.ndarray, flow: np.ndarray, height: np.ndarray) -> np.ndarray:
    """Label an (H, W) mask, given (2, H, W) unit vectors and a height that is 0 on outlines."""
    labels = np.zeros(mask.shape, np.int32)
    count = _basins(mask, flow, labels)
    first, second, evidence = _borders(labels, flow, height)
    lengths, owners = np.ones(len(first)), np.arange(count + 1)
    for _ in range(_ROUNDS):
        first, second, evidence, lengths = _pooled(first, second, evidence, lengths, len(owners))
        merged = _merge_weakest(first, second, evidence / lengths, len(owners))
        first, second, owners = merged[first], merged[second], merged[owners]
    return owners.astype(np.int32)[labels]


def _pooled(
    first: np.ndarray, second: np.ndarray, evidence: np.ndarray, lengths: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One row for each pair of different basins, with the sums over their border."""
    apart = first != second
    keys = np.minimum(first, second).astype(np.int64) * count + np.maximum(first, second)
    keys, pair = np.unique(keys[apart], return_inverse=True)
    sums = (np.bincount(pair, values[apart], len(keys)) for values in (evidence, lengths))
    return keys // count, keys % count, next(sums), next(sums)


def _merge_weakest(
    first: np.ndarray, second: np.ndarray, strengths: np.ndarray, count: int
) -> np.ndarray:
    """Each basin's new number, after it joined the neighbour behind its weakest weak border."""
    weakest = np.full(count, _BORDER)
    np.minimum.at(weakest, first, strengths)
    np.minimum.at(weakest, second, strengths)
    joined = (strengths == weakest[first]) | (strengths == weakest[second])
    links = sparse.coo_array((joined[joined], (first[joined], second[joined])), (count, count))
    return csgraph.connected_components(links, directed=False)[1]


@jit()
def _basins(mask: np.ndarray, flow: np.ndarray, labels: np.ndarray) -> int:
    """Walk from each pixel until the path meets an earlier one, or itself. Returns the count."""
    height, width = mask.shape
    path, count = np.empty((mask.size, 2), np.int32), 0
    for row in range(height):
        for column in range(width):
            if not mask[row, column] or labels[row, column]:
                continue
            y, x, steps = row, column, 0
            while labels[y, x] == 0:
                labels[y, x], path[steps, 0], path[steps, 1] = -1, y, x
                steps += 1
                down, across = flow[0, y, x], flow[1, y, x]
                # The nearest of the eight neighbours: tan(22.5°) is 0.414.
                next_y = y + int(np.sign(down)) * (abs(down) > 0.414 * abs(across))
                next_x = x + int(np.sign(across)) * (abs(across) > 0.414 * abs(down))
                if 0 <= next_y < height and 0 <= next_x < width and mask[next_y, next_x]:
                    y, x = next_y, next_x
            label = labels[y, x]
            if label < 0:
                count += 1
                label = count
            for step in range(steps):
                labels[path[step, 0], path[step, 1]] = label
    return count


@jit()
def _borders(
    labels: np.ndarray, flow: np.ndarray, height: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each two neighbouring pixels of different basins: both basins, and a number that is
    near 1 on a sure outline and near 0 within an object."""
    rows, columns = labels.shape
    first, second = np.empty(2 * labels.size, np.int32), np.empty(2 * labels.size, np.int32)
    evidence, count = np.empty(2 * labels.size, np.float32), 0
    for y in range(rows):
        for x in range(columns):
            if labels[y, x] == 0:
                continue
            for axis in range(2):
                down, across = 1 - axis, axis
                if y + down == rows or x + across == columns:
                    continue
                other = labels[y + down, x + across]
                if other == 0 or other == labels[y, x]:
                    continue
                before = flow[:, max(y - down, 0), max(x - across, 0)]
                after = flow[:, min(y + 2 * down, rows - 1), min(x + 2 * across, columns - 1)]
                parting = np.hypot(after[0] - before[0], after[1] - before[1]) / 2
                parting = parting if after[axis] > before[axis] else 0
                depth = 1 - min(height[y, x], height[y + down, x + across])
                first[count], second[count] = labels[y, x], other
                evidence[count] = _PARTING * parting + (1 - _PARTING) * depth
                count += 1
    return first[:count], second[:count], evidence[:count]
