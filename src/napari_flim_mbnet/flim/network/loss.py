"""The loss of a batch with simulated clicks, for pretraining and for tuning."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from napari_flim_mbnet.flim.network import architecture
from napari_flim_mbnet.flim.network.geometry import (
    DISTANCE,
    FLOW_ACROSS,
    FLOW_DOWN,
    HEIGHT,
    IDENTITY,
    KNOWN,
    OUTSIDE,
    SIZE,
)
from napari_flim_mbnet.flim.network.torch_network import TorchNetwork


class Batch(NamedTuple):
    """Episodes and crops share the first axis, except in `clicks`."""

    images: Tensor
    geometry: Tensor
    zoom: Tensor
    clicks: Tensor
    """(episodes, crops, clicks) flat places on the embeddings' grid."""
    objects: Tensor
    """For each crop, 1 for the clicks of its episode that it is told are on objects."""
    background: Tensor


def predict(network: TorchNetwork, examples: Batch) -> tuple[Tensor, Tensor]:
    device, crops = examples.images.device.type, examples.clicks.shape[1]
    narrow = torch.autocast(device, torch.bfloat16, enabled=device == "cuda", cache_enabled=False)
    with narrow:
        features, embeddings = network.body(examples.images)
    places = examples.clicks.flatten(0, 1)[:, None, None].expand(-1, *embeddings.shape[1:3], -1)
    kernels = embeddings.flatten(3).gather(3, places).unflatten(0, (-1, crops))
    kernels = kernels.permute(0, 2, 1, 4, 3).flatten(2, 3)
    kernels = kernels[:, None].expand(-1, crops, -1, -1, -1).flatten(0, 1)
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
