"""From an image's raw planes to the grid that a network works on."""

import numpy as np
from PIL import Image

from napari_flim_mbnet.preprocessing.binning import shrink


def resize(planes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample (C, H, W) planes bilinearly to `shape`, as float32."""
    size, method = (shape[1], shape[0]), Image.Resampling.BILINEAR
    return np.array([Image.fromarray(plane).resize(size, method) for plane in shrink(planes, 1)])


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample (H, W) labels to `shape`, by the nearest pixel."""
    picks = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for old, new in zip(labels.shape, shape, strict=True)
    )
    return labels[np.ix_(*picks)]


def shrink_labels(labels: np.ndarray, factor: int) -> np.ndarray:
    """The label at the middle of each block that `shrink` averages."""
    picks = (np.minimum(np.arange(0, n, factor) + factor // 2, n - 1) for n in labels.shape)
    return labels[np.ix_(*picks)]


def square_input(planes: np.ndarray, side: int) -> np.ndarray:
    """The paper's input: (C, side, side), with a mean of 0 and a deviation of 1."""
    image = resize(planes, (side, side))
    return (image - image.mean()) / (image.std() or np.float32(1))
