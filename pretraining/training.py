"""The loss, and the optimizer's steps."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from napari_flim_mbnet.core.muon import Muon
from napari_flim_mbnet.flim.network import architecture
from napari_flim_mbnet.flim.network.torch_network import TorchNetwork
from pretraining.crops import OUTSIDE, Crops
from pretraining.dice import CROPS, Dice
from pretraining.episodes import Batch, batch
from pretraining.specimens import DISTANCE, FLOW_ACROSS, FLOW_DOWN, HEIGHT, IDENTITY, KNOWN, SIZE

_ADAM_TO_MUON = 0.25  # the ratio of their learning rates
_WARM_UP = 200  # steps
_REPORT = 250  # steps between two lines of the log


def predict(network: TorchNetwork, examples: Batch) -> tuple[Tensor, Tensor]:
    device = examples.images.device.type
    narrow = torch.autocast(device, torch.bfloat16, enabled=device == "cuda", cache_enabled=False)
    with narrow:
        features, embeddings = network.body(examples.images)
    places = examples.clicks.flatten(0, 1)[:, None, None].expand(-1, *embeddings.shape[1:3], -1)
    kernels = embeddings.flatten(3).gather(3, places).unflatten(0, (-1, CROPS))
    kernels = kernels.permute(0, 2, 1, 4, 3).flatten(2, 3)
    kernels = kernels[:, None].expand(-1, CROPS, -1, -1, -1).flatten(0, 1)
    responses = network.respond(embeddings, kernels, examples.objects, examples.background)
    with narrow:
        return network.head(features, responses)


def losses(maps: Tensor, sizes: Tensor, examples: Batch) -> Tensor:
    """Of the foreground, the height, the flow and the size."""
    geometry, octaves = examples.geometry, examples.zoom.log2()[:, 0]
    distance, size = geometry[:, DISTANCE], geometry[:, SIZE]
    cover, inside = (distance + 0.5).clamp(0, 1), geometry[:, IDENTITY] > 0
    # Far from the right scale, only the size matters. A small object counts as a large one does.
    weights = geometry[:, KNOWN] * (2.2 - octaves.abs()).clamp(0.1, 1)
    weights = weights * torch.where(inside, (2 ** (octaves - size)).clamp(0.6, 2), 1)
    # Height and flow are learned only at objects. So they stay sharp where an object is doubtful.
    near = weights * (distance > -2)
    flowing = weights * inside * (1 - geometry[:, OUTSIDE])

    entropy = functional.binary_cross_entropy_with_logits
    foreground = entropy(maps[:, architecture.FOREGROUND], cover, weights)
    height = entropy(maps[:, architecture.HEIGHT], geometry[:, HEIGHT] * cover, near)
    flow_errors = maps[:, architecture.FLOW_DOWN :] - geometry[:, FLOW_DOWN : FLOW_ACROSS + 1]
    flow = (flow_errors.square().sum(1) * flowing).mean()

    stride = architecture.EMBEDDING_STRIDE
    middle = slice(stride // 2, None, stride)
    deep = (geometry[:, HEIGHT] * inside)[:, middle, middle]
    deep = deep / (deep.mean((1, 2), True) + 0.02)
    log_error = sizes[:, 1].clamp(-2.5, 2)
    laplace = (sizes[:, 0] - size[:, middle, middle]).abs() / log_error.exp() + log_error
    return torch.stack([foreground, 1.5 * height, 0.8 * flow, 0.025 * (laplace * deep).mean()])


class Training:
    def __init__(self, network: TorchNetwork, crops: Crops, dice: Dice) -> None:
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
            examples = batch(self._crops, self._dice)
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
        """Until `steps` are done, or until `time.monotonic` passes the deadline."""
        take_step = self._recorded_step() if self._rate.is_cuda else self._take_step
        started = saved = time.monotonic()
        while self.step < steps and time.monotonic() < deadline:
            torch.manual_seed(seed * 2**32 + self.step)
            remaining = 1 - self.step / steps
            self._rate.fill_(rate * min((self.step + 1) / _WARM_UP, 1, remaining / 0.7))
            take_step()
            self.step += 1
            if self.step % _REPORT == 0:
                means = " ".join(f"{loss / _REPORT:.4f}" for loss in self._losses.tolist())
                print(f"step {self.step}, {time.monotonic() - started:.0f} s: {means}", flush=True)
                self._losses.zero_()
            if time.monotonic() > saved + 60:
                self.save(checkpoint)
                saved = time.monotonic()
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
