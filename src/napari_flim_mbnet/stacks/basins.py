"""Divide the sections of a stack among possible objects, by a watershed in three dimensions.

Each section is a hill, as high as it is wide and clear. Stacked up, the hills of one object have
one summit, and a saddle lies between two that touch, in whichever direction.
"""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from napari_flim_mbnet.compiled.distance import depths
from napari_flim_mbnet.instances.watershed import split
from napari_flim_mbnet.stacks.sections import Sections
from napari_flim_mbnet.stacks.shape import StackShape

_HILL_BLUR = 0.13  # of the thickness
_NECK = 0.8  # see `split`
_MOSTLY = 0.75  # a section with this share in one basin lies in it wholly


def find_basins(sections: Sections, shape: StackShape) -> np.ndarray:
    """A label for the space of each possible object, like `sections.labels`."""
    heights = sections.contrasts.astype(np.float32)[sections.labels]
    for plane, labels in zip(heights, sections.labels, strict=True):
        plane *= depths(labels)
    shape.smooth(heights, _HILL_BLUR, shape.stride)
    basins = _join_lobes(split(heights > 0, heights, _NECK), sections)

    # The model draws a finer border between neighbours than a saddle does.
    overlaps = overlap_table(basins, sections)
    mostly_in_one = overlaps.max(axis=0).toarray().ravel() > _MOSTLY * overlaps.sum(axis=0)
    basin_of_section = (overlaps.argmax(axis=0) * mostly_in_one).astype(np.int32)
    owners = basin_of_section[sections.labels]
    np.copyto(basins, owners, where=owners > 0)
    return basins


def overlap_table(basins: np.ndarray, sections: Sections) -> csr_array:
    """The pixels that each basin (a row) shares with each section (a column)."""
    inside = sections.labels > 0
    pairs = basins[inside], sections.labels[inside]
    size = basins.max() + 1, len(sections.scores)
    return coo_array((np.ones(len(pairs[0]), np.int32), pairs), size).tocsr()


def _join_lobes(basins: np.ndarray, sections: Sections) -> np.ndarray:
    """Lobes have summits of their own, but the model sees them as one in most planes.

    So a basin joins another if most of it lies in sections that mainly belong to that other.
    """
    overlaps = overlap_table(basins, sections).tocoo()
    main_basin, count = overlaps.argmax(axis=0), overlaps.shape[0]
    pairs = overlaps.row, main_basin[overlaps.col]
    links = coo_array((overlaps.data, pairs), (count, count))
    links.sum_duplicates()
    links.data *= 2 * links.data > overlaps.sum(axis=1)[links.row]
    links.eliminate_zeros()
    _, joined = connected_components(links, directed=False)
    return joined.astype(np.int32)[basins]
