"""Dynamic Trees beside pyift, on real eggs, with the paper's seeds and on ever larger fields."""

import timeit
from collections.abc import Callable

import numpy as np
from datasets import fields
from flim import show
from pyift.shortestpath import dynamic_arc_weight
from scipy import ndimage

from napari_flim_mbnet.flim.delineation import to_lab
from napari_flim_mbnet.flim.dynamic_trees import dynamic_trees

FIELD = 400  # pixels a side


def scene(across: int, marked: int) -> tuple[np.ndarray, np.ndarray]:
    """Lab and seeds of a mosaic of `across` squared fields, of which the first have egg seeds."""
    train = fields("schisto", "train")
    lab = np.empty((3, across * FIELD, across * FIELD), np.float32)
    seeds = np.full(lab.shape[1:], 2, np.int32)
    for index, corner in enumerate(np.ndindex(across, across)):
        field = train[index % len(train)]
        rows, columns = (slice(k * FIELD, (k + 1) * FIELD) for k in corner)
        lab[:, rows, columns] = to_lab(field.image.planes())
        if index < marked:
            far = ndimage.distance_transform_edt(field.mask == 0) > 30
            seeds[rows, columns] = ndimage.binary_erosion(field.mask, iterations=8) + 2 * far
    return lab, seeds


def milliseconds(action: Callable[[], object], repeats: int) -> float:
    return 1000 * min(timeit.repeat(action, number=1, repeat=repeats))


def measure_scene(across: int, marked: int) -> dict:
    lab, seeds = scene(across, marked)
    pixels, free = np.moveaxis(lab, 0, -1).astype(float, order="C"), seeds == 0
    same = dynamic_trees(lab, seeds) == dynamic_arc_weight(seeds, pixels)[3]
    ours = milliseconds(lambda: dynamic_trees(lab, seeds), 7)
    theirs = milliseconds(lambda: dynamic_arc_weight(seeds, pixels), 2)
    return {"side": across * FIELD, "free pixels": int(free.sum()), "ours_ms": ours} | {
        "pyift_ms": theirs,
        "ratio": theirs / ours,
        "same label": same[free].mean(),
    }


if __name__ == "__main__":
    cases = [(1, 1), (2, 1), (4, 1), (4, 4), (4, 16)]
    show([measure_scene(*case) for case in cases], ["side", "free pixels"])
