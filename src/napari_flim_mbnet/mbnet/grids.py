"""From an image's raw planes to the channels and the grid that a network works on."""

import numpy as np
import torch
from torch.nn import functional

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.scaling import shrink


def match_channels(planes: np.ndarray, channels: int) -> np.ndarray:
    """Check (C, H, W) planes, and turn grey to colour or colour to grey if `channels` asks so."""
    if planes.ndim != 3 or not planes.size or planes.dtype.kind not in "buif":
        raise InputError(
            f"The image is {planes.dtype} of the shape {planes.shape}, but real numbers of the "
            "shape (channels, rows, columns) are expected."
        )
    if planes.dtype.kind == "f" and not np.isfinite(planes).all():
        raise InputError(
            "The image has NaN or infinite pixels. Replace them with the background value."
        )
    if planes.dtype in (np.bool_, np.float16) or not planes.dtype.isnative:
        planes = planes.astype(np.float32)
    if len(planes) == channels:
        return planes
    if len(planes) == 1:
        return planes.repeat(channels, axis=0)
    if (len(planes), channels) == (3, 1):
        return planes.mean(axis=0, keepdims=True, dtype=np.float32)
    raise InputError(
        f"The image has {len(planes)} channels, but the model takes {channels}. "
        "Choose the same channels for all images."
    )


def resize(planes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample (C, H, W) planes bilinearly to `shape`, as float32."""
    tensor = torch.tensor(shrink(planes, 1))[None]
    return functional.interpolate(tensor, shape, mode="bilinear", antialias=True)[0].numpy()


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
