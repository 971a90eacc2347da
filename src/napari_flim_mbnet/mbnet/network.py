"""The network in torch: for training, export, activation maps and GPUs."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from napari_flim_mbnet.mbnet.architecture import Architecture, ConvolutionSpec, LayerSpec
from napari_flim_mbnet.settings.mbnet import MbnetSettings


def _module(part: ConvolutionSpec) -> nn.Conv2d:
    _, inputs, outputs, side, groups, stride, bias = part
    return nn.Conv2d(inputs, outputs, side, stride, part.padding, groups=groups, bias=bias)


class _Convolve(nn.Module):
    """One of the paper's layers with its activation."""

    def __init__(self, layer: LayerSpec, batch_norm: bool) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(*map(_module, layer.convolutions))
        self.norm = nn.BatchNorm2d(layer.convolutions[-1].outputs) if batch_norm else nn.Identity()
        self.activation = nn.Identity() if layer.leak == 1 else nn.LeakyReLU(layer.leak, True)
        self.shortcut = layer.shortcut

    def forward(self, maps: Tensor, skipped: list[Tensor]) -> Tensor:
        result = self.activation(self.norm(self.convolutions(maps)))
        return result + maps if self.shortcut else result


class _Down(nn.Module):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self.window = 2 if kind == "pool" else 1

    def forward(self, maps: Tensor, skipped: list[Tensor]) -> Tensor:
        skipped.append(maps)
        return functional.max_pool2d(maps, self.window, stride=2)


class _Up(nn.Module):
    def __init__(self, layer: LayerSpec) -> None:
        super().__init__()
        self.projection = _module(*layer.convolutions) if layer.shortcut else None

    def forward(self, maps: Tensor, skipped: list[Tensor]) -> Tensor:
        if self.projection is None:
            return functional.interpolate(maps, scale_factor=2)
        return functional.interpolate(self.projection(maps), scale_factor=2) + skipped.pop()


class MbnetNetwork(nn.Module):
    """From (N, C, h, w) working images of any size to (N, 1 or 2, h, w) logits.

    The first output is the foreground. The second is a height that falls to zero between objects.
    """

    def __init__(self, settings: MbnetSettings, channels: int, batch_norm: bool = False) -> None:
        super().__init__()
        architecture = Architecture(settings, channels)
        self.stride, self.period = architecture.stride, architecture.period
        self.layers = nn.ModuleDict()
        for layer in architecture.layers:
            if layer.kind in ("pool", "nearest"):
                self.layers[layer.name] = _Down(layer.kind)
            elif layer.kind == "up":
                self.layers[layer.name] = _Up(layer)
            else:
                self.layers[layer.name] = _Convolve(layer, batch_norm)
        self.output = _module(architecture.output)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def activations(self, images: Tensor) -> Iterator[tuple[str, Tensor]]:
        """Each layer's name and maps. The images are padded at their far ends to whole periods."""
        height, width = images.shape[2:]
        period = self.period
        rows, columns = ((size + period - 1) // period * period - size for size in (height, width))
        maps = functional.pad(images, (0, columns, 0, rows), "replicate")
        maps = maps.contiguous(memory_format=torch.channels_last)
        skipped: list[Tensor] = []
        for name, layer in self.layers.items():
            maps = layer(maps, skipped)
            yield name, maps
        yield "output", functional.pixel_shuffle(self.output(maps), self.stride)

    def forward(self, images: Tensor) -> Tensor:
        for _, maps in self.activations(images):  # noqa: B007 (a list would keep every map alive)
            pass
        return maps[:, :, : images.shape[2], : images.shape[3]]

    def logits(self, image: np.ndarray) -> np.ndarray:
        """The output for one (C, h, w) image, from whichever device the network is on."""
        batch = torch.from_numpy(image)[None].to(self.output.weight.device)
        return self(batch)[0].detach().contiguous().cpu().numpy()

    def maps(self, image: np.ndarray) -> dict[str, np.ndarray]:
        """The `activations` of one (C, h, w) image, without the padding."""
        found = {}
        for name, maps in self.activations(torch.from_numpy(image)[None]):
            step = -(-image.shape[1] // self.period) * self.period // maps.shape[2]
            rows, columns = (-(-size // step) for size in image.shape[1:])
            found[name] = maps[0, :, :rows, :columns].contiguous().numpy()
        return found

    def initialise(self, rng: np.random.Generator) -> None:
        """Draw weights that keep the maps' variance, from `rng` alone."""
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                weight = module.weight.detach()
                drawn = rng.normal(0, weight[0].numel() ** -0.5, weight.shape)
                weight.copy_(torch.from_numpy(drawn * (0.1 if module is self.output else 1)))
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def freeze(self, share: float) -> None:
        """Fix the first `share` of the layers that have weights. The output layer always learns."""
        weighted = [layer for layer in self.layers.values() if list(layer.parameters())]
        for layer in weighted[: round(share * (len(weighted) + 1))]:
            layer.requires_grad_(False)

    def finish(self) -> dict[str, np.ndarray]:
        """End training: fold batch normalisation into the weights, and return them."""
        self.eval()
        for layer in self.layers.values():
            if isinstance(layer, _Convolve) and isinstance(layer.norm, nn.BatchNorm2d):
                last = layer.convolutions.pop(-1)
                assert isinstance(last, nn.Conv2d)
                layer.convolutions.append(fuse_conv_bn_eval(last, layer.norm))
                layer.norm = nn.Identity()
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def load(self, weights: dict[str, np.ndarray]) -> None:
        """Take the weights that `finish` gave."""
        self.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
