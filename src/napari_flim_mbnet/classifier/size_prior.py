"""The sizes of each class. A window is scaled to its object, so the network cannot see them."""

from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.classifier.boxes import sizes
from napari_flim_mbnet.classifier.examples import Examples

_LEAST_SPREAD = 0.12  # of log sizes: a few examples understate it
_RUNG = 1.45  # the most by which one size of search box exceeds the last
_SLACK = 1.5


class SizePrior(NamedTuple):
    """(K,) for each class. One whose examples are all gone has the sizes of the others."""

    low: np.ndarray
    usual: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, examples: Examples, classes: int) -> "SizePrior":
        size, labels = sizes(examples.boxes), examples.labels
        groups = [labels == k if k in labels else labels > 0 for k in range(1, classes + 1)]
        return cls(*np.transpose([np.quantile(size[g], [0.05, 0.5, 0.95]) for g in groups]))

    def ladder(self) -> np.ndarray:
        """Sizes to search at, so close that every class is near one."""
        low, high = self.low.min() / 1.1, self.high.max() * 1.1
        return np.geomspace(low, high, 1 + int(np.ceil(np.log(high / low) / np.log(_RUNG))))

    @property
    def largest(self) -> float:
        """Of the boxes that it allows."""
        return float(self.high.max()) * _SLACK

    def allows(self, boxes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        size = sizes(boxes)
        return (size > self.low[classes] / _SLACK) & (size < self.high[classes] * _SLACK)

    def weigh(self, boxes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Share the probability of being an object anew among the classes.

        The tails are heavy, so that at another magnification the size has little say.
        """
        spread = np.hypot(np.log(self.high / self.low).mean() / 3.3, _LEAST_SPREAD)
        off = np.log(sizes(boxes)[:, None] / self.usual) / spread
        shares = probabilities[:, 1:] / (1 + off**2 / 4) ** 2.5 + 1e-30  # Student's t, 4 degrees
        shares *= (1 - probabilities[:, :1]) / shares.sum(axis=1, keepdims=True)
        return np.hstack([probabilities[:, :1], shares])
