"""Tell when an image is unlike those that a model learned from."""

from collections.abc import Sequence

import numpy as np

from napari_flim_mbnet.lazy import Array


def look(planes: Array) -> tuple[float, ...]:
    """A few numbers that describe (C, H, W) raw planes, read from a bounded sample of them."""
    middle = tuple(slice(max(size // 2 - 256, 0), size // 2 + 256) for size in planes.shape[1:])
    low, ground, high = np.quantile(planes[:, *middle][:, ::4, ::4], [0.01, 0.5, 0.99])
    return (float((ground - low) / (high - low or 1)),)


def difference(looks: Sequence[Sequence[float]], other: Sequence[float]) -> str:
    """In a few words, how an image differs from all the training images, or an empty string."""
    gaps = [np.abs(np.subtract(own, other)).max() for own in looks]
    return "contrast" if gaps and min(gaps) > 0.4 else ""
