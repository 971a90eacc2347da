"""From the network's maps to objects, on the working grid."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from napari_flim_mbnet.core.segmentation import areas_and_means, keep_objects
from napari_flim_mbnet.flim.network.architecture import FLOW_DOWN, FOREGROUND, HEIGHT, THICKNESS
from napari_flim_mbnet.instances.flows import follow_flows

LEAST_AREA = 0.08 * THICKNESS**2
FG = 0.0
SCORE = 0.6

Click = tuple[tuple[int, int], int]
"""A working pixel, and its label: 0 is background, and classes count from 1."""


class WorkingObjects(NamedTuple):
    labels: np.ndarray
    scores: np.ndarray

    def kept(self, keep: np.ndarray) -> "WorkingObjects":
        return WorkingObjects(keep_objects(self.labels, keep), self.scores[keep])


def candidates(maps: np.ndarray, least_logit: float | None = None) -> WorkingObjects:
    """Everything that is more likely an object than not, with its mean probability."""
    labels = follow_flows(
        maps[FOREGROUND] > (FG if least_logit is None else least_logit),
        maps[FLOW_DOWN:],
        expit(maps[HEIGHT]),
    )
    areas, scores = areas_and_means(labels, expit(maps[FOREGROUND]))
    return WorkingObjects(labels, scores).kept(areas >= LEAST_AREA)
