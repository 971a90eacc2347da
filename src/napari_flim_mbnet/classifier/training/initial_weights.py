"""First weights with which the paper's network learns. The paper does not give its own.

A sigmoid passes on at most a quarter of a change, around a mean of one half. With Glorot's weights,
four of them in a row shrink the difference between two pictures, and the gradient, some 250 times.
So each layer is scaled and shifted until its sums vary as they should over some real examples.
This is LSUV (Mishkin and Matas, "All you need is a good init", 2016), with centred biases.

Nine convolutions with random kernels would scramble a picture, and the network would learn its
examples by heart. Each kernel therefore starts as a slight blur, and mixes the channels at random.
"""

import numpy as np
import torch
from scipy.stats import ortho_group
from torch import Tensor, nn

from napari_flim_mbnet.classifier.network import ClassifierNetwork

_BLUR = np.outer([1, 2, 1], [1, 2, 1])


@torch.no_grad()
def fit_initial_weights(
    network: ClassifierNetwork, inputs: Tensor, rng: np.random.Generator
) -> None:
    """Give every unit's sum a mean of 0, and each layer's sums a deviation of 1, over `inputs`."""
    signal = inputs.contiguous(memory_format=torch.channels_last)
    for layer in (*network.body, network.head):
        if isinstance(layer, nn.Conv2d):
            layer.weight.copy_(_mixing_blur(layer.out_channels, layer.in_channels, rng))
        signal = layer(signal)
        if not isinstance(layer, nn.Conv2d | nn.Linear) or layer.bias is None:
            continue
        all_but_units = [0, *range(2, signal.ndim)]
        means = signal.mean(all_but_units, keepdim=True)
        deviation = signal.sub_(means).square().mean().sqrt()
        gain = 1 / deviation if deviation > 1e-6 else 1  # examples that are all alike
        layer.weight.mul_(gain)
        layer.bias.sub_(means.flatten()).mul_(gain)
        signal.mul_(gain)


def _mixing_blur(outputs: int, inputs: int, rng: np.random.Generator) -> Tensor:
    """(outputs, inputs, 3, 3) kernels. An orthogonal mix loses the least of the signal."""
    mix = ortho_group.rvs(max(outputs, inputs), random_state=rng)[:outputs, :inputs]
    return torch.from_numpy(mix[:, :, None, None] * _BLUR / _BLUR.sum())
