"""The network in torch, for training. `cpu_inference` and `flim_layer` count with it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_flim_mbnet.flim.network import architecture
from napari_flim_mbnet.flim.network.architecture import (
    CHANNELS,
    EMBEDDING_LENGTH,
    EMBEDDING_STRIDE,
    EMBEDDINGS,
    LAYERS,
    LEAK,
    LEARNED_EMBEDDINGS,
    PRIOR_MARKERS,
    PRIOR_VARIANCE,
    RIDGE,
    Features,
)


class TorchNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleDict()
        for name, layer in LAYERS.items():
            convolution = nn.Conv2d(
                layer.inputs, layer.outputs, layer.side, layer.stride, layer.side // 2
            )
            # Residual branches and outputs start small, so no normalization layer is needed.
            quiet = name.endswith("_second") or name in ("head_maps2", "head_size4")
            gain = 0.2 if quiet else 1.3 if layer.activated else 0.7
            nn.init.orthogonal_(convolution.weight, gain)
            assert convolution.bias is not None
            nn.init.zeros_(convolution.bias)
            self.layers[name] = convolution
        self.log_sharpness = nn.Parameter(torch.full((EMBEDDINGS,), 0.5))

    def convolve(self, name: str, maps: Tensor, plus: Tensor | None = None) -> Tensor:
        maps = self.layers[name](maps)
        if plus is not None:
            maps = maps.add_(plus)
        return functional.leaky_relu(maps, LEAK, inplace=True) if LAYERS[name].activated else maps

    def upsample(self, maps: Tensor, plus: Tensor | None = None) -> Tensor:
        with torch.autocast(maps.device.type, enabled=False):  # which would widen it to float32
            maps = functional.interpolate(maps, scale_factor=2.0)
        return maps if plus is None else maps + plus

    def body(self, images: Tensor) -> tuple[Features[Tensor], Tensor]:
        """The features and the (B, EMBEDDINGS, length, h, w) embeddings of (B, 3, H, W) images."""
        blocks = functional.pixel_unshuffle(images, 2).contiguous(memory_format=torch.channels_last)
        features, learned = architecture.body(self, blocks)
        vectors = torch.cat(learned, 1).float().unflatten(1, (LEARNED_EMBEDDINGS, -1))
        vectors = vectors * (vectors.square().mean(2, keepdim=True) + 1e-6).rsqrt()
        colours = functional.avg_pool2d(images, EMBEDDING_STRIDE)
        colours = functional.pad(colours, (0, 0, 0, 0, 0, EMBEDDING_LENGTH - CHANNELS))
        return features, torch.cat([vectors, colours[:, None]], 1)

    def respond(
        self, embeddings: Tensor, kernels: Tensor, objects: Tensor, background: Tensor
    ) -> Tensor:
        """The FLIM layer, as `flim_layer` explains it.

        `kernels` are (B, EMBEDDINGS, N, length) embeddings of marked places. The (B, N) `objects`
        and `background` are 1 for the kernels of that label, and a kernel with neither is unused.
        """
        objects, background = objects[:, None, :, None], background[:, None, :, None]
        used = objects + background
        count = used.sum(2, keepdim=True)
        mean = (kernels * used).sum(2, keepdim=True) / count.clamp(min=1)
        squares = ((kernels - mean).square() * used).sum(2, keepdim=True)
        variance = (squares + PRIOR_MARKERS * PRIOR_VARIANCE) / (count + PRIOR_MARKERS)
        sharpness = self.log_sharpness.exp()[:, None, None]
        is_colour = torch.arange(EMBEDDINGS, device=kernels.device) == LEARNED_EMBEDDINGS
        lengths = torch.where(is_colour, CHANNELS, EMBEDDING_LENGTH)[:, None, None]
        scale = (sharpness / (lengths * variance)).sqrt()
        kernels = (kernels - mean) * scale
        places = (embeddings.flatten(3) - mean.mT) * scale.mT

        similarity = _similarity(kernels, places)
        among_kernels = _similarity(kernels.double(), kernels.double().mT) * used * used.mT
        identity = torch.eye(kernels.shape[2], device=kernels.device)
        votes = _solve(among_kernels + RIDGE * identity, (objects - background).double()).float()
        shares = objects / objects.sum(2, keepdim=True).clamp(min=1)
        sums = torch.cat([shares.expand_as(votes), votes], 3).mT @ similarity
        nearest = [(similarity * label).max(2, keepdim=True)[0] for label in (objects, background)]
        return torch.cat([*nearest, sums], 2).flatten(1, 2).unflatten(2, embeddings.shape[3:])

    def head(self, features: Features[Tensor], responses: Tensor) -> tuple[Tensor, Tensor]:
        responses = responses.contiguous(memory_format=torch.channels_last)
        blocks, sizes = architecture.head(self, features, responses)
        return functional.pixel_shuffle(blocks, 2).float(), sizes.float()


def _similarity(kernels: Tensor, places: Tensor) -> Tensor:
    """1 / (1 + squared distance) between (..., N, length) kernels and (..., length, P) places."""
    # With two more elements each, one product gives 1 + |k|² - 2 k·p + |p|².
    of_kernels = kernels.square().sum(-1, keepdim=True)
    of_places = places.square().sum(-2, keepdim=True)
    left = torch.cat([-2 * kernels, 1 + of_kernels, torch.ones_like(of_kernels)], -1)
    right = torch.cat([places, torch.ones_like(of_places), of_places], -2)
    return (left @ right).reciprocal()


def _solve(matrix: Tensor, values: Tensor) -> Tensor:
    """`torch.linalg.solve` for positive definite matrices, in steps that a CUDA graph can hold."""
    with torch.no_grad():
        identity = torch.eye(matrix.shape[-1], device=matrix.device)
        inverse = identity / matrix.sum(-1, keepdim=True).amax(-2, keepdim=True)
        for _ in range(12):  # Newton-Schulz
            inverse = 2 * inverse - inverse @ matrix @ inverse
        rough = inverse @ values
    # One step of refinement has the solution's gradient.
    return rough + inverse @ (values - matrix @ rough)
