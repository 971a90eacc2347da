"""Divide objects into their parts, such as nucleus and cytoplasm."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.core.segmentation import Parts, Segmentation

_LEAST_PART = 0.02  # of an object; a smaller region of another class is noise
_ROUNDS = 6


def divide(
    found: Segmentation, kinds: Sequence[Sequence[int]], logits: np.ndarray, image: np.ndarray
) -> Segmentation:
    """Give the objects their `parts`. Each stays one object, of its outermost part's class.

    Each of `kinds` lists the classes, from 0, of one kind of object, the outermost first. The
    (classes, H, W) `logits` say which parts are there, and roughly where. Stains differ from cell
    to cell, so k-means on the object's own colours in the (C, H, W) `image` settles the borders.
    """
    with_parts = tuple(tuple(kind) for kind in kinds if len(kind) > 1)
    kind_of = {part: kind for kind in with_parts for part in kind}
    part_labels, classes = np.zeros(found.labels.shape, np.uint8), found.classes.copy()
    for index, box in enumerate(ndimage.find_objects(found.labels)):
        if classes[index] not in kind_of:
            continue
        parts = np.array(kind_of[classes[index]])
        inside = found.labels[box] == index + 1
        colours = image[:, *box][:, inside].T
        choice = logits[parts, *box][:, inside].argmax(axis=0)
        for _ in range(_ROUNDS):
            kept = np.flatnonzero(np.bincount(choice) >= _LEAST_PART * len(choice))
            means = [colours[choice == part].mean(axis=0) for part in kept]
            choice = kept[np.square(colours[:, None] - means).sum(axis=2).argmin(axis=1)]
        part_labels[box][inside] = parts[choice] + 1
        classes[index] = parts[0]
    return replace(found, classes=classes, parts=Parts(part_labels, found.class_names, with_parts))
