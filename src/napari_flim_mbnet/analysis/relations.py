"""Which object holds which: the foci of a nucleus, the parasites of a cell."""

import numpy as np

from napari_flim_mbnet.analysis.measurements import Columns
from napari_flim_mbnet.analysis.measures.moments import moments
from napari_flim_mbnet.analysis.object_runs import ObjectRuns
from napari_flim_mbnet.core.rle import LABEL, T, bounds, intersect


def parents_of(children: ObjectRuns, parent_runs: np.ndarray) -> np.ndarray:
    """For each child, the label of the object that holds the pixel at its centroid, or 0."""
    count = len(children.scores)
    low, _ = bounds(children.runs, count)
    z, y, x = np.floor(moments(children.runs, low)[1] + 0.5).T
    centres = np.column_stack([low[:, T], z, y, x, x + 1, np.arange(count) + 1]).astype(np.int32)
    held, holders = intersect(centres, parent_runs)
    parents = np.zeros(count, int)
    parents[held[:, LABEL] - 1] = holders
    return parents


def child_counts(children: Columns, class_names: tuple[str, ...], parent_count: int) -> Columns:
    """The parents' columns: how many children each holds, in all and of each class."""
    parents = children["parent"] - 1
    table = {"children": np.bincount(parents, minlength=parent_count)}
    for name in class_names if len(class_names) > 1 else ():
        of_class = parents[children["class"] == name]
        table[f"children_{name}"] = np.bincount(of_class, minlength=parent_count)
    return table
