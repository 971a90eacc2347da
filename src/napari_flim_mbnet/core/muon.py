"""Muon for convolution kernels, in single precision.

torch's own takes only matrices, and works in bfloat16, which most processors emulate slowly.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_DECAY = 0.03


class Muon:
    """Steps along the momentum with its singular values evened out, so weak directions learn."""

    def __init__(self, kernels: Iterable[Tensor]) -> None:
        self.momenta = {kernel: torch.zeros_like(kernel).flatten(1) for kernel in kernels}

    @torch.no_grad()
    def step(self, rate: float | Tensor) -> None:
        for kernel, momentum in self.momenta.items():
            assert kernel.grad is not None
            gradient = kernel.grad.flatten(1)
            direction = gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
            direction /= direction.norm() + 1e-12
            for _ in range(5):  # Newton-Schulz, with the quintic's usual coefficients
                gram = direction @ direction.T
                gram = gram.addmm(gram, gram, beta=-4.775, alpha=2.0315)
                direction = direction.addmm(gram, direction, beta=3.4445)
            kernel.mul_(1 - rate * _DECAY).sub_(rate * direction.view(kernel.shape))
