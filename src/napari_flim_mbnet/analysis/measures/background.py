"""Each channel's background: its most common value, which needs no outlines."""

from math import prod

import numpy as np

from napari_flim_mbnet.core.image import Image

_SAMPLE = 4096  # pixels, about
_HALVINGS = 3


def background(frame: Image) -> np.ndarray:
    """The (channels,) modes of one time point, from a regular sample of its pixels."""
    looked_at = min(frame.length("Z"), 3) * prod(min(side, 4096) for side in frame.shape)
    step = max(int(np.sqrt(looked_at / _SAMPLE)), 1)
    samples = [window[:, ::step, ::step].reshape(len(window), -1) for window in frame.glances()]
    ranked = np.sort(np.hstack(samples).astype(float))
    return np.array([_half_sample_mode(values) for values in ranked])


def _half_sample_mode(ranked: np.ndarray) -> float:
    """Keep the half of the sorted values that spans the least, again and again."""
    for _ in range(_HALVINGS):
        half = len(ranked) // 2
        first = np.argmin(ranked[half:] - ranked[: len(ranked) - half])
        ranked = ranked[first : first + half + 1]
    return float(ranked[len(ranked) // 2])
