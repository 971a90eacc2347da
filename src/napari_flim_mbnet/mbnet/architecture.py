"""What the layer lists in the settings mean. Both the torch network and the kernels follow this."""

from collections.abc import Iterator
from typing import NamedTuple

from napari_flim_mbnet.settings.mbnet import MbnetSettings

_MOST_CHANNELS = 3  # a stride layer mixes more down to these, or its kernel would grow with them


class ConvolutionSpec(NamedTuple):
    """Its input is padded with zeros."""

    name: str
    """Its weights are stored as `name.weight` and `name.bias`."""
    inputs: int
    outputs: int
    side: int
    groups: int = 1
    stride: int = 1
    bias: bool = True

    @property
    def padding(self) -> int:
        return (self.side - self.stride) // 2


class LayerSpec(NamedTuple):
    name: str
    kind: str
    convolutions: list[ConvolutionSpec]
    leak: float = 1
    """The slope below zero of the activation after them."""
    shortcut: bool = False
    """Whether its input is added to its output. An `up` adds the input of its pool instead."""


class Architecture:
    """The layers of a network that takes images of `channels`."""

    def __init__(self, settings: MbnetSettings, channels: int) -> None:
        self.channels = channels
        self.layers: list[LayerSpec] = []
        self.stride = 1
        """The output layer predicts this many pixels a side at each of its positions."""
        self.period = 1
        """Pixels a side of a position in the coarsest maps."""
        skipped: list[int] = []
        for number, (module, kind, width) in enumerate(settings.layers, 1):
            name = f"{number} {module} {kind}"
            if kind in ("pool", "nearest"):
                skipped.append(channels)
                layer = LayerSpec(name, kind, [])
            elif kind == "up":
                projection = ConvolutionSpec(
                    f"layers.{name}.projection", channels, skipped.pop(), 1
                )
                layer = LayerSpec(
                    name, kind, [projection] * settings.shortcuts, 1, settings.shortcuts
                )
            else:
                parts = [
                    part._replace(name=f"layers.{name}.convolutions.{index}")
                    for index, part in enumerate(_convolutions(kind, channels, width or channels))
                ]
                shortcut = settings.shortcuts and width in (0, channels) and kind != "stride"
                leak = 1 if kind == "pointwise" else settings.leak
                layer = LayerSpec(name, kind, parts, leak, shortcut)
            self.layers.append(layer)
            channels = layer.convolutions[-1].outputs if layer.convolutions else channels
            self.stride *= 2 if kind == "stride" else 1
            self.period = max(self.period, self.stride * 2 ** len(skipped))
        self.output = ConvolutionSpec(
            "output", channels, (1 + settings.separate) * self.stride**2, 3
        )

    @property
    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {}
        parts = [part for layer in self.layers for part in layer.convolutions]
        for name, inputs, outputs, side, groups, _, bias in (*parts, self.output):
            shapes[f"{name}.weight"] = (outputs, inputs // groups, side, side)
            if bias:
                shapes[f"{name}.bias"] = (outputs,)
        return shapes


def _convolutions(kind: str, inputs: int, outputs: int) -> Iterator[ConvolutionSpec]:
    if kind == "conv":
        yield ConvolutionSpec("", inputs, outputs, 3)
    elif kind == "depthwise":
        yield ConvolutionSpec("", inputs, inputs, 3, groups=inputs)
    elif kind == "stride":
        if inputs > _MOST_CHANNELS:
            yield ConvolutionSpec("", inputs, _MOST_CHANNELS, 1, bias=False)
        yield ConvolutionSpec("", min(inputs, _MOST_CHANNELS), outputs, 4, stride=2)
    else:
        # The paper's count of 7 for its pointwise layer is that of a separable one of side 1.
        side = 3 if kind == "separable" else 1
        yield ConvolutionSpec("", inputs, inputs, side, groups=inputs, bias=False)
        yield ConvolutionSpec("", inputs, outputs, 1)
