"""Divide objects into their parts, such as nucleus and cytoplasm."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

_LEAST_PART = 0.02  # of an object; a smaller region of another class is noise
_ROUNDS = 6


def divide(
    labels: np.ndarray, parts: Sequence[tuple[int, ...]], logits: np.ndarray, image: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make each part of each object an object. Returns labels, classes and each one's whole.

    `parts` lists the classes that each object can hold. The (classes, H, W) `logits` say which
    are there, and roughly where. Stains differ from cell to cell, so k-means on the object's own
    colours in the (C, H, W) `image` then settles the borders.
    """
    divided = np.zeros_like(labels)
    found: list[tuple[int, int]] = []
    for whole, box in enumerate(ndimage.find_objects(labels)):
        inside = labels[box] == whole + 1
        classes = np.array(parts[whole])
        colours = image[:, *box][:, inside].T
        choice = logits[classes, *box][:, inside].argmax(axis=0)
        for _ in range(_ROUNDS):
            kept = np.flatnonzero(np.bincount(choice) >= _LEAST_PART * len(choice))
            means = [colours[choice == index].mean(axis=0) for index in kept]
            choice = kept[np.square(colours[:, None] - means).sum(axis=2).argmin(axis=1)]
        present, choice = np.unique(choice, return_inverse=True)
        divided[box][inside] = len(found) + 1 + choice
        found += [(part, whole) for part in classes[present]]
    part_classes, wholes = np.array(found, int).reshape(-1, 2).T
    return divided, part_classes, wholes
