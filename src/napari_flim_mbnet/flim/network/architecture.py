"""The pretrained network's layers and how they connect, for torch and for the compiled kernels.

    image -> body -> features ------------------------> head -> maps
                        `-> embeddings -> FLIM layer ----^

The body is a U-Net that knows nothing of the clicks. The FLIM layer compares every place with the
marked places. The head, a smaller U-Net, turns that comparison and the features into objects.
A number in a layer's name is its stride: the working pixels from one of its values to the next.
"""

from typing import Generic, NamedTuple, Protocol, TypeVar

THICKNESS = 20.0
"""Images are resized until a typical object is this many working pixels thick."""
CHANNELS = 3
PERIOD = 16
"""The largest stride. The sides of an input are multiples of it."""
HALO = 176
"""Working pixels. No output depends on an input that is further away."""
LEAK = 0.1
"""The slope of the activation below 0."""

EMBEDDING_STRIDE = 4
EMBEDDING_LENGTH = 16
LEARNED_EMBEDDINGS = 5
EMBEDDINGS = LEARNED_EMBEDDINGS + 1
"""The last one is the image's own colours."""
RESPONSES = 4
"""For each embedding: the nearest object marker, the nearest background marker, the mean of the
object markers, and the vote of all markers."""
PRIOR_VARIANCE, PRIOR_MARKERS = 0.1, 4
"""An embedding's variance over the markers is taken as if so many more had this variance."""
RIDGE = 0.1
"""Keeps the vote smooth where two markers disagree."""

FOREGROUND, HEIGHT, FLOW_DOWN, FLOW_ACROSS = range(4)
"""The head's maps. The first two are logits. `instances.targets` defines the last three."""
OUTPUTS = 4


class Layer(NamedTuple):
    inputs: int
    outputs: int
    side: int = 3
    stride: int = 1
    activated: bool = True


def _projection(inputs: int, outputs: int) -> Layer:
    return Layer(inputs, outputs, side=1, activated=False)


def _residual_block(name: str, width: int) -> dict[str, Layer]:
    return {f"{name}_first": Layer(width, width), f"{name}_second": Layer(width, width)}


LAYERS = {
    "stem2": Layer(4 * CHANNELS, 32),
    "encode2": Layer(32, 32),
    "down4": Layer(32, 48, stride=2),
    **_residual_block("encode4", 48),
    "down8": Layer(48, 96, stride=2),
    **_residual_block("encode8", 96),
    "down16": Layer(96, 192, stride=2),
    **_residual_block("encode16", 192),
    "up16": _projection(192, 96),
    **_residual_block("decode8", 96),
    "up8": _projection(96, 48),
    "decode4": Layer(48, 48),
    "embed_texture4": _projection(48, 2 * EMBEDDING_LENGTH),
    "embed_part4": _projection(48, 2 * EMBEDDING_LENGTH),
    "embed_object8": _projection(96, EMBEDDING_LENGTH),
    "context8": _projection(96, 64),
    "head_responses4": Layer(EMBEDDINGS * RESPONSES, 48, side=1),
    "head_encode4": Layer(48, 48),
    "head_down8": Layer(48, 64, stride=2),
    **_residual_block("head_encode8", 64),
    **_residual_block("head_decode8", 64),
    "head_up8": _projection(64, 48),
    "head_decode4": Layer(48, 48),
    "head_size4": _projection(48, 2),
    "head_up4": _projection(48, 32),
    "head_decode2": Layer(32, 32),
    "head_maps2": Layer(32, 4 * OUTPUTS, activated=False),
}

Maps = TypeVar("Maps")


class Layers(Protocol[Maps]):
    """What carries the layers out."""

    def convolve(self, name: str, maps: Maps, plus: Maps | None = None) -> Maps:
        """A layer's convolution, with `plus` added before its activation."""

    def upsample(self, maps: Maps, plus: Maps | None = None) -> Maps:
        """Each value repeated over 2x2 places, with `plus` added."""


class Features(NamedTuple, Generic[Maps]):
    """What the body hands to the head, at strides 2, 4 and 8."""

    fine: Maps
    middle: Maps
    coarse: Maps


def body(layers: Layers[Maps], blocks: Maps) -> tuple[Features[Maps], list[Maps]]:
    """The features and the learned embeddings of an image whose 2x2 blocks lie along the maps."""
    fine = layers.convolve("encode2", layers.convolve("stem2", blocks))
    encoded4 = _residual(layers, "encode4", layers.convolve("down4", fine))
    encoded8 = _residual(layers, "encode8", layers.convolve("down8", encoded4))
    encoded16 = _residual(layers, "encode16", layers.convolve("down16", encoded8))
    merged8 = layers.upsample(layers.convolve("up16", encoded16), plus=encoded8)
    decoded8 = _residual(layers, "decode8", merged8)
    merged4 = layers.upsample(layers.convolve("up8", decoded8), plus=encoded4)
    decoded4 = layers.convolve("decode4", merged4)
    embeddings = [
        layers.convolve("embed_texture4", encoded4),
        layers.convolve("embed_part4", decoded4),
        layers.upsample(layers.convolve("embed_object8", decoded8)),
    ]
    return Features(fine, decoded4, layers.convolve("context8", decoded8)), embeddings


def head(layers: Layers[Maps], features: Features[Maps], responses: Maps) -> tuple[Maps, Maps]:
    """The maps, as 2x2 blocks, and the sizes, at stride 4.

    The sizes are the log2 of the object's thickness over `THICKNESS`, and the log of the error
    that the network expects in that.
    """
    joined = layers.convolve("head_responses4", responses, plus=features.middle)
    encoded4 = layers.convolve("head_encode4", joined)
    joined8 = layers.convolve("head_down8", encoded4, plus=features.coarse)
    decoded8 = _residual(layers, "head_decode8", _residual(layers, "head_encode8", joined8))
    merged4 = layers.upsample(layers.convolve("head_up8", decoded8), plus=encoded4)
    decoded4 = layers.convolve("head_decode4", merged4)
    merged2 = layers.upsample(layers.convolve("head_up4", decoded4), plus=features.fine)
    decoded2 = layers.convolve("head_decode2", merged2)
    return layers.convolve("head_maps2", decoded2), layers.convolve("head_size4", decoded4)


def _residual(layers: Layers[Maps], name: str, maps: Maps) -> Maps:
    inner = layers.convolve(f"{name}_first", maps)
    return layers.convolve(f"{name}_second", inner, plus=maps)
