"""The optimizer's steps, from the pretrained weights to the tuned ones."""

from collections.abc import Sequence

import torch

from napari_flim_mbnet.core.muon import Muon
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.flim.network.loss import Batch, losses, predict
from napari_flim_mbnet.flim.network.torch_network import TorchNetwork
from napari_flim_mbnet.flim.network.weights import NetworkWeights
from napari_flim_mbnet.flim.tuning.batches import Batches
from napari_flim_mbnet.flim.tuning.examples import TuningExample

_RATE = 0.004
_ADAM_TO_MUON = 0.25  # the ratio of their learning rates
_WARM_UP = 5  # steps
# The coarsest layers hold half of the weights, and a few crops have little to teach them.
_FROZEN = ("down16", "encode16_first", "encode16_second")


def descend(
    start: NetworkWeights,
    examples: Sequence[TuningExample],
    steps: int,
    share: float,
    seed: int,
    progress: Progress,
) -> NetworkWeights | None:
    """On a CUDA GPU if there is one. It gives None if the training diverged.

    The result lies a `share` of the way from the start to the trained weights. That does better
    on new images than the trained ones, which know a few outlines by heart.
    """
    device = "cuda" if torch.cuda.is_available() else "cpu"  # Apple's have no double precision
    with torch.device("meta"):  # which skips the random start
        network = TorchNetwork()
    state = {name: torch.tensor(array, dtype=torch.float32) for name, array in start.arrays.items()}
    network.load_state_dict(state, assign=True)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for name in _FROZEN:
        network.layers[name].requires_grad_(False)
    trained = [weight for weight in network.parameters() if weight.requires_grad]
    muon = Muon(weight for weight in trained if weight.ndim == 4 and len(weight) > 2)
    others = [weight for weight in trained if weight not in muon.momenta]
    adam = torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)

    batches = Batches(examples, seed)
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        for step in range(steps):
            progress(step, steps, "Tuning the network")
            batch = Batch(*(tensor.to(device) for tensor in batches.draw()))
            loss = losses(*predict(network, batch), batch).sum()
            network.zero_grad()
            loss.backward()
            rate = _RATE * min((step + 1) / _WARM_UP, 1, (1 - step / steps) / 0.7)
            muon.step(rate)
            adam.param_groups[0]["lr"] = _ADAM_TO_MUON * rate
            adam.step()

    tuned = {
        name: torch.from_numpy(start.arrays[name].astype("f4")).lerp(array.cpu(), share).half()
        for name, array in network.state_dict().items()
    }
    if not all(array.isfinite().all() for array in tuned.values()):
        return None
    arrays = {name: tuned[name].contiguous().numpy() for name in start.arrays}
    return NetworkWeights(arrays=arrays, tuned=True)
