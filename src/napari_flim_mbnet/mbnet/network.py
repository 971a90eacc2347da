"""The network, built from the layer lists in the settings."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from napari_flim_mbnet.settings.mbnet import MbnetSettings

_MOST_CHANNELS = 3  # a stride layer mixes more down to these, or its kernel would grow with them


def _convolutions(kind: str, inputs: int, outputs: int) -> list[nn.Conv2d]:
    match kind:
        case "conv":
            return [nn.Conv2d(inputs, outputs, 3, padding=1)]
        case "depthwise":
            return [nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs)]
        case "stride" if inputs > _MOST_CHANNELS:
            mix = nn.Conv2d(inputs, _MOST_CHANNELS, 1, bias=False)
            return [mix, *_convolutions(kind, _MOST_CHANNELS, outputs)]
        case "stride":
            return [nn.Conv2d(inputs, outputs, 4, stride=2, padding=1)]
    # The paper's count of 7 for its pointwise layer is that of a separable one of side 1.
    side = 3 if kind == "separable" else 1
    return [
        nn.Conv2d(inputs, inputs, side, padding=side // 2, groups=inputs, bias=False),
        nn.Conv2d(inputs, outputs, 1),
    ]


class _Convolve(nn.Module):
    """One of the paper's layers with its activation."""

    def __init__(
        self, kind: str, inputs: int, outputs: int, settings: MbnetSettings, batch_norm: bool
    ) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(*_convolutions(kind, inputs, outputs))
        self.norm = nn.BatchNorm2d(outputs) if batch_norm else nn.Identity()
        self.activation = (
            nn.Identity() if kind == "pointwise" else nn.LeakyReLU(settings.leak, True)
        )
        self.shortcut = settings.shortcuts and inputs == outputs and kind != "stride"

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
    def __init__(self, inputs: int, outputs: int, shortcut: bool) -> None:
        super().__init__()
        self.projection = nn.Conv2d(inputs, outputs, 1) if shortcut else None

    def forward(self, maps: Tensor, skipped: list[Tensor]) -> Tensor:
        if self.projection is None:
            return functional.interpolate(maps, scale_factor=2)
        return functional.interpolate(self.projection(maps), scale_factor=2) + skipped.pop()


class Network(nn.Module):
    """From (N, C, h, w) working images of any size to (N, 1 or 2, h, w) logits.

    The first output is the foreground. The second is a height that falls to zero between objects.
    """

    def __init__(self, settings: MbnetSettings, channels: int, batch_norm: bool = False) -> None:
        super().__init__()
        self.layers = nn.ModuleDict()
        self.stride = self.period = 1
        skipped: list[int] = []
        for number, (module, kind, width) in enumerate(settings.layers, 1):
            layer: nn.Module
            if kind in ("pool", "nearest"):
                skipped.append(channels)
                layer = _Down(kind)
            elif kind == "up":
                width = skipped.pop() * settings.shortcuts
                layer = _Up(channels, width, settings.shortcuts)
            else:
                layer = _Convolve(kind, channels, width or channels, settings, batch_norm)
            self.layers[f"{number} {module} {kind}"] = layer
            channels = width or channels
            self.stride *= 2 if kind == "stride" else 1
            self.period = max(self.period, self.stride * 2 ** len(skipped))
        # After a stride, each position predicts all the pixels that it covers.
        self.output = nn.Conv2d(channels, (1 + settings.separate) * self.stride**2, 3, padding=1)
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
