"""What the BoFP and Cluster encoders share: a bank of kernels, and how it is bounded."""

from typing import NamedTuple

import numpy as np

DEVIATION_FLOOR = 0.01  # added to each standard deviation


class Bank(NamedTuple):
    """Kernels with the normalisation folded in."""

    weights: np.ndarray  # (K, C, size, size)
    biases: np.ndarray  # (K,)
    labels: np.ndarray  # (K,) of the markers that they came from
    origins: np.ndarray  # (K, 3) the image, row and column of the patch most like each


def unit_norm(rows: np.ndarray) -> np.ndarray:
    norms = np.sqrt(np.square(rows).sum(axis=tuple(range(1, rows.ndim)), keepdims=True))
    return rows / np.maximum(norms, 1e-6)


def label_quotas(labels: np.ndarray, most: int) -> list[tuple[np.ndarray, int]]:
    """Each label's kernels, and how many of them may stay. Labels share equally."""
    groups = sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len)
    quotas = []
    for index, members in enumerate(groups):
        share = min(len(members), max(most // (len(groups) - index), 1))
        quotas.append((members, share))
        most -= share
    return quotas
