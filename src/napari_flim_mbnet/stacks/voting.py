"""Classify an object in space by the votes of its sections."""

from collections.abc import Callable

import numpy as np

from napari_flim_mbnet.core.segmentation import Segmentation, keep_objects


def vote(
    found: Segmentation,
    classify: Callable[[int, np.ndarray], np.ndarray],
    class_count: int,
    stride: int,
) -> np.ndarray:
    """The (N, `class_count`) probabilities of N objects in a (Z, H, W) stack.

    `classify(z, labels)` gives those of the sections in one plane. Every `stride`-th section of an
    object votes, by its area. Its small ends look like no object, and abstain.
    """
    areas = np.array(
        [np.bincount(plane.ravel(), minlength=found.count + 1)[1:] for plane in found.labels]
    )
    # The planes are counted from each object's largest section, so that a thin one has a vote.
    from_largest = np.arange(len(areas))[:, None] - areas.argmax(axis=0)
    voting = (from_largest % stride == 0) & (2 * areas > areas.max(axis=0))
    votes = np.zeros((found.count, class_count))
    for z in np.flatnonzero(voting.any(axis=1)).tolist():
        probabilities = classify(z, keep_objects(found.labels[z], voting[z]))
        votes[voting[z]] += probabilities * areas[z, voting[z], None]
    return votes / votes.sum(axis=1, keepdims=True)
