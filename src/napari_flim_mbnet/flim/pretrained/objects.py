"""From the network's maps to objects, on the working grid."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from napari_flim_mbnet.core.segmentation import keep_objects, object_areas, object_means
from napari_flim_mbnet.flim.network.architecture import FLOW_DOWN, FOREGROUND, HEIGHT, THICKNESS
from napari_flim_mbnet.instances.flows import follow_flows

_LEAST_AREA = 0.08 * THICKNESS**2
_FAINT_LOGIT = -2.0
_FAINT_SCORE = 1e-3  # times a faint candidate's mean probability, so that it comes after all others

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


def with_faint_ones(found: WorkingObjects, maps: np.ndarray) -> WorkingObjects:
    """With the near misses added: what stands out a little, but holds no candidate."""
    labels = candidates(maps, _FAINT_LOGIT)
    faint = WorkingObjects(labels, _FAINT_SCORE * object_means(labels, expit(maps[FOREGROUND])))
    faint = faint.kept(object_means(labels, found.labels > 0) == 0)
    labels = np.where(faint.labels > 0, faint.labels + len(found.scores), found.labels)
    return WorkingObjects(labels, np.append(found.scores, faint.scores))
