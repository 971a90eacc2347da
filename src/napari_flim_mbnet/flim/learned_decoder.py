"""A decoder that weighs all blocks for the data at hand: a small pointwise network.

It reads each block's activations, and the image at that block's resolution. Its first layer is
linear, so each block is projected at its own resolution and only the projection is enlarged.
"""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from torch.nn import functional

from napari_flim_mbnet.flim.encoder import Block, activations, pool
from napari_flim_mbnet.flim.inputs import compress
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.stored import Array, Stored

_LINEAR_SHARE = 0.5
_HIDDEN = 12
_DECAY = 0.007
_STEPS = 40


def feature_pyramid(
    blocks: Sequence[Block], levelled: np.ndarray, settings: FlimSettings
) -> list[torch.Tensor]:
    """What the decoder reads: per block, (1, K + C, h, w)."""
    image = compress(levelled)
    plain = torch.from_numpy(image)[None].contiguous(memory_format=torch.channels_last)
    pyramid = []
    for index, active in enumerate(activations(blocks, image, settings)):
        pyramid.append(torch.cat([active, plain], dim=1))
        plain = pool(plain, settings, index)
    return pyramid


def sample(
    pyramid: Sequence[torch.Tensor], points: np.ndarray, settings: FlimSettings
) -> np.ndarray:
    """(N, features): the pyramid at (N, 2) working pixels, bilinearly."""
    position = torch.tensor(points[:, ::-1].copy(), dtype=torch.float32) + 0.5
    columns = []
    for index, level in enumerate(pyramid):
        grid = 2 * position / torch.tensor([level.shape[3], level.shape[2]]) - 1
        found = functional.grid_sample(
            level, grid[None, None], padding_mode="border", align_corners=False
        )
        columns.append(found[0, :, 0].T)
        position = position / settings.stride(index)
    return torch.cat(columns, dim=1).numpy()


def plain_columns(pyramid: Sequence[torch.Tensor], channels: int) -> np.ndarray:
    """Which of `sample`'s features are the image's own colours, in the two finest blocks."""
    ends = np.cumsum([level.shape[1] for level in pyramid])
    return np.isin(np.arange(ends[-1]), ends[:2, None] + np.arange(-channels, -1))


class LearnedDecoder(Stored):
    hidden_weights: Array
    hidden_biases: Array
    output_weights: Array
    output_biases: Array

    @classmethod
    def fit(
        cls,
        samples: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        plain: np.ndarray,
        seed: int,
    ) -> "LearnedDecoder":
        """Fit to (N, features) samples, whose labels run from 0 without a gap.

        The result blends a network on all features with a linear model on the `plain` ones, which
        cannot fit the texture of a few images and so steadies it.
        """
        mean, deviation = samples.mean(axis=0), samples.std(axis=0) + np.float32(0.02)
        scaled, weights = (samples - mean) / deviation, weights / weights.sum()
        network = MLPClassifier(
            (_HIDDEN,), solver="lbfgs", alpha=_DECAY, max_iter=_STEPS, random_state=seed
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # it is meant to stop early
            network.fit(scaled, labels, weights)
        linear = LogisticRegression(C=100).fit(scaled * plain, labels, weights)
        # The linear part is hidden units too: each logit is ReLU(x) - ReLU(-x).
        hidden = np.concatenate([network.coefs_[0].T, linear.coef_, -linear.coef_]) / deviation
        offsets = np.concatenate([network.intercepts_[0], linear.intercept_, -linear.intercept_])
        passing = _LINEAR_SHARE * np.eye(len(linear.coef_))
        output = np.hstack([(1 - _LINEAR_SHARE) * network.coefs_[1].T, passing, -passing])
        biases = (1 - _LINEAR_SHARE) * network.intercepts_[1]
        if len(output) == 1:  # two labels share one logit
            output, biases = np.concatenate([0 * output, output]), np.append(0, biases)
        return cls(
            hidden_weights=hidden.astype(np.float32),
            hidden_biases=(offsets - hidden @ mean).astype(np.float32),
            output_weights=output.astype(np.float32),
            output_biases=biases.astype(np.float32),
        )

    def decode(self, pyramid: Sequence[torch.Tensor], settings: FlimSettings) -> np.ndarray:
        """(labels, h, w) logits; the first is the background's."""
        widths = [level.shape[1] for level in pyramid]
        weights = torch.tensor(self.hidden_weights)[:, :, None, None].split(widths, dim=1)
        hidden = functional.conv2d(pyramid[-1], weights[-1], torch.tensor(self.hidden_biases))
        for index in reversed(range(len(pyramid) - 1)):
            coarse = functional.interpolate(
                hidden, scale_factor=settings.stride(index), mode="bilinear"
            )
            hidden = functional.conv2d(pyramid[index], weights[index])
            hidden += coarse[:, :, : hidden.shape[2], : hidden.shape[3]]
        output = torch.tensor(self.output_weights)[:, :, None, None]
        logits = functional.conv2d(hidden.relu_(), output, torch.tensor(self.output_biases))
        return logits[0].contiguous().numpy()
