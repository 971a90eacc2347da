"""From the network's maps to objects, on the working grid."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from napari_flim_mbnet.core.segmentation import keep_objects, object_areas
from napari_flim_mbnet.flim.network.architecture import FLOW_DOWN, FOREGROUND, HEIGHT, THICKNESS
from napari_flim_mbnet.instances.flows import follow_flows

_LEAST_AREA = 0.08 * THICKNESS**2

Click = tuple[tuple[int, int], int]
"""A working pixel, and its label: 0 is background, and classes count from 1."""


class WorkingObjects(NamedTuple):
    labels: np.ndarray
    scores: np.ndarray

    def kept(self, keep: np.ndarray) -> "WorkingObjects":
        return WorkingObjects(keep_objects(self.labels, keep), self.scores[keep])


def candidates(maps: np.ndarray, least_logit: float = 0) -> np.ndarray:
    """Label what may be objects: by default, the pixels that are more likely in one than not."""
    labels = follow_flows(maps[FOREGROUND] > least_logit, maps[FLOW_DOWN:], expit(maps[HEIGHT]))
    return keep_objects(labels, object_areas(labels) >= _LEAST_AREA)
