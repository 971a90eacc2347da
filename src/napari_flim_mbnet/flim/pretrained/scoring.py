"""A candidate's score: the probability that a person would outline the same object."""

from typing import Self

import numpy as np
from pydantic import Field
from scipy.special import expit

from napari_flim_mbnet.core.segmentation import object_means
from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.flim.network.architecture import FOREGROUND

THRESHOLD = 0.3
"""It is under a half, since a candidate with a wrong outline mostly stands for an object too."""

_SUREST = 5.0  # a higher logit says no more
_PLAIN = 0.95  # the sureness that reaches the threshold where objects abound
_RARE = 0.6  # and where they are rare, as a share of that of the clicked objects


def sureness_of(labels: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """(N,) each candidate's mean foreground logit."""
    return object_means(labels, maps[FOREGROUND].clip(0, _SUREST))


class Scoring(Stored):
    """The log odds of a right outline rise with the log of a candidate's sureness."""

    needed: float = Field(_PLAIN, gt=0, le=_SUREST)
    """The sureness that scores `THRESHOLD`."""
    slope: float = Field(3.0, gt=0)
    """From a logistic regression on the candidates of 21 kinds of specimen."""

    @classmethod
    def learn(cls, clicked: np.ndarray, neighbours: np.ndarray) -> Self:
        """From the clicked objects' sureness, and the number of other objects around each.

        Where objects stand alone, most candidates are look-alikes, so more is asked of them.
        """
        if not len(clicked):
            return cls()
        rarity = np.exp(-np.square(np.log1p(neighbours.mean())) / 2)
        return cls(needed=_PLAIN + rarity * (_RARE * np.median(clicked) - _PLAIN) + 1e-3)

    def scores(self, sureness: np.ndarray) -> np.ndarray:
        at_threshold = np.log(THRESHOLD / (1 - THRESHOLD))
        return expit(at_threshold + self.slope * np.log((sureness + 0.1) / (self.needed + 0.1)))
