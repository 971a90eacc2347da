"""How unsure a model is. Results publish this as `doubt`."""

from typing import Any

import numpy as np


def uncertainty(probabilities: np.ndarray) -> np.ndarray:
    """4p(1 - p): the variance of a yes or no, scaled so that it is 1 at a probability of a half."""
    return 4 * probabilities * (1 - probabilities)


def image_uncertainty(probabilities: np.ndarray) -> float:
    """From 0 to 1: the mean `uncertainty` of an image's candidates, kept and dropped ones alike.

    Each is given with the probability that it is an object. A hopeless candidate weighs nothing,
    so that it does not matter how many of those a model proposes. One is added to the weights, so
    that a single candidate does not make an image the least certain of all.
    """
    weights = 1 - (1 - probabilities) ** 4
    return float(uncertainty(probabilities).sum() / (weights.sum() + 1))


def expected_errors(image_uncertainty: Any, count: Any) -> Any:
    """About how many objects an image's count misses or invents. It takes numbers or columns.

    A candidate of probability p is decided wrongly with a chance of about 2p(1 - p), and
    `image_uncertainty` is twice that, for each likely candidate and one more.
    """
    return image_uncertainty * (count + 1) / 2
