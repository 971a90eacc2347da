"""The optimizer's steps."""

from collections.abc import Callable
from pathlib import Path
from time import monotonic

import torch

from napari_flim_mbnet.core.muon import Muon
from napari_flim_mbnet.flim.network.loss import losses, predict
from napari_flim_mbnet.flim.network.torch_network import TorchNetwork
from pretraining.crops import Crops
from pretraining.dice import Dice
from pretraining.episodes import batch

_ADAM_TO_MUON = 0.25  # the ratio of their learning rates
_WARM_UP = 200  # steps
_REPORT = 250  # steps between two lines of the log


class Training:
    def __init__(
        self, network: TorchNetwork, crops: Crops, dice: Dice, real_share: float = 0.4
    ) -> None:
        self._real_share = real_share
        self.network, self._crops, self._dice = network, crops, dice
        self._device = dice.device
        self._rate = torch.zeros((), device=self._device)
        self._losses = torch.zeros(4, device=self._device)
        kernels = [p for p in network.parameters() if p.ndim == 4 and len(p) > 2]
        others = [p for p in network.parameters() if not (p.ndim == 4 and len(p) > 2)]
        self._muon = Muon(kernels)
        self._adam = torch.optim.Adam(
            others, self._rate.clone(), (0.9, 0.99), capturable=self._rate.is_cuda, fused=True
        )
        self.step = 0

    def _take_step(self) -> None:
        with torch.no_grad():
            examples = batch(self._crops, self._dice, self._real_share)
        terms = losses(*predict(self.network, examples), examples)
        self.network.zero_grad()
        terms.sum().backward()
        for parameter in self.network.parameters():
            parameter.grad.nan_to_num_(0, 0, 0)
        self._muon.step(self._rate)
        self._adam.param_groups[0]["lr"].copy_(_ADAM_TO_MUON * self._rate)
        self._adam.step()
        self._losses += terms.detach()

    def _recorded_step(self) -> Callable[[], None]:
        """A GPU replays a step's many small kernels faster than Python can call them."""
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self._take_step()
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self._take_step()
        return graph.replay

    def run(self, steps: int, rate: float, seed: int, checkpoint: Path, deadline: float) -> None:
        """Until `steps` are done, or until `monotonic` passes the deadline."""
        take_step = self._recorded_step() if self._rate.is_cuda else self._take_step
        started = saved = monotonic()
        while self.step < steps and monotonic() < deadline:
            torch.manual_seed(seed * 2**32 + self.step)
            remaining = 1 - self.step / steps
            self._rate.fill_(rate * min((self.step + 1) / _WARM_UP, 1, remaining / 0.7))
            take_step()
            self.step += 1
            if self.step % _REPORT == 0:
                means = " ".join(f"{loss / _REPORT:.4f}" for loss in self._losses.tolist())
                print(f"step {self.step}, {monotonic() - started:.0f} s: {means}", flush=True)
                self._losses.zero_()
            if monotonic() > saved + 60:
                self.save(checkpoint)
                saved = monotonic()
        self.save(checkpoint)

    def save(self, checkpoint: Path) -> None:
        state = {
            "step": self.step,
            "network": self.network.state_dict(),
            "muon": list(self._muon.momenta.values()),
            "adam": self._adam.state_dict()["state"],
        }
        torch.save(state, checkpoint.with_suffix(".partial"))
        checkpoint.with_suffix(".partial").replace(checkpoint)

    def resume(self, checkpoint: Path) -> None:
        state = torch.load(checkpoint, self._device, weights_only=True)
        self.step = state["step"]
        self.network.load_state_dict(state["network"])
        for momentum, saved in zip(self._muon.momenta.values(), state["muon"], strict=True):
            momentum.copy_(saved)
        self._adam.load_state_dict({**self._adam.state_dict(), "state": state["adam"]})
