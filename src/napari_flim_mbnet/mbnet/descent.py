"""Gradient descent on the focal loss."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.muon import Muon
from napari_flim_mbnet.mbnet.batches import TARGETS
from napari_flim_mbnet.mbnet.network import MbnetNetwork
from napari_flim_mbnet.settings.mbnet import MbnetSettings

_WARM_UP = 0.03  # the share of the steps over which the learning rate rises
_MOMENTUM = 0.9
_MUON_RATE = 2  # times Adam's


def descend(
    network: MbnetNetwork,
    batches: Iterator[Tensor],
    settings: MbnetSettings,
    steps: int,
    rate: float,
) -> Iterator[float]:
    """Take `steps`, on a GPU if there is one, and yield the loss of each."""
    device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    network.to(device)
    muon = Muon(
        layer.weight
        for layer in network.modules()
        if settings.optimiser == "muon"
        and isinstance(layer, nn.Conv2d)
        and layer.groups == 1
        and layer.weight.requires_grad
    )
    others = [w for w in network.parameters() if w.requires_grad and w not in muon.momenta]
    adam = torch.optim.Adam(others, rate, betas=(_MOMENTUM, 0.99), foreach=True)
    for step in range(steps):
        share = min((step + 1) / (_WARM_UP * steps), 2 * (1 - step / steps), 1)
        adam.param_groups[0]["lr"] = now = rate * (share if settings.anneal else 1)
        batch = next(batches).to(device)
        logits = network(batch[:, :-TARGETS])
        loss = focal_loss(logits, batch[:, -TARGETS:], settings.focus, settings.balance)
        if not loss.isfinite():
            raise InputError("The training diverged. Lower the learning rate.")
        network.zero_grad()
        loss.backward()
        adam.step()
        muon.step(_MUON_RATE * now)
        yield loss.item()


def focal_loss(logits: Tensor, targets: Tensor, focus: float, balance: float) -> Tensor:
    """The weighted mean of |target - p| ** focus * cross-entropy, over pixels and outputs.

    Object pixels weigh `balance` times their own weight, and the others 1 - `balance` times.
    """
    truth, weight = targets[:, : logits.shape[1]], targets[:, -1:]
    weight = weight * (1 - balance + (2 * balance - 1) * truth[:, :1])
    logits = logits.contiguous()
    loss = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    if focus:
        loss = loss * (truth - logits.sigmoid()).abs().clamp(min=1e-6) ** focus
    return (loss * weight).sum() / (weight.sum() * logits.shape[1]).clamp(min=1e-6)
