"""The paper's mean-based adaptive decoder."""

import numpy as np
import torch
from torch.nn import functional


def decode_mean(features: torch.Tensor, labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A saliency map in 0..1, of the (H, W) of `shape`, from a block's (1, K, h, w) output.

    Each channel is divided by its maximum. Object channels weigh +1 where their mean over a 3x3
    neighbourhood beats that of the background channels, which weigh -1 where it is the other way
    round. ReLU turns the latter to 0, so only the object channels' sum is left.
    """
    scaled = features / features.amax(dim=(2, 3), keepdim=True).clamp_min(1e-12)
    is_object = torch.from_numpy(labels > 0)
    objects, background = (
        scaled[:, side].mean(1, keepdim=True) for side in (is_object, ~is_object)
    )
    saliency = objects * (functional.avg_pool2d(objects - background, 3, 1, 1) > 0)
    saliency = saliency / saliency.max().clamp_min(1e-12)
    return functional.interpolate(saliency, shape, mode="bilinear")[0, 0].numpy()
