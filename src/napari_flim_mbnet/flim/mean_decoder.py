"""The paper's mean-based adaptive decoder."""

import numpy as np
from scipy import ndimage


def decode_mean(features: np.ndarray, labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A saliency map in 0..1, of the (H, W) of `shape`, from a block's (K, h, w) output.

    Each channel is divided by its maximum. Object channels weigh +1 where their mean over a 3x3
    neighbourhood beats that of the background channels, which weigh -1 where it is the other way
    round. ReLU turns the latter to 0, so only the object channels' sum is left.
    """
    scaled = features / features.max(axis=(1, 2), keepdims=True).clip(1e-12)
    objects, background = scaled[labels > 0].mean(axis=0), scaled[labels == 0].mean(axis=0)
    around = ndimage.correlate(objects - background, np.ones((3, 3)), mode="constant")
    saliency = objects * (around > 0)
    saliency /= max(saliency.max(), 1e-12)
    zoom = np.divide(shape, saliency.shape)
    return ndimage.zoom(saliency, zoom, order=1, mode="nearest", grid_mode=True)
