"""The network's weights. Every model holds its own, so a later release gives the same objects."""

import hashlib
import threading
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
from cachetools import LRUCache, cached
from pydantic import model_validator

from napari_flim_mbnet.core.stored import Stored, StoredArray
from napari_flim_mbnet.flim.network.architecture import EMBEDDINGS, LAYERS
from napari_flim_mbnet.flim.network.cpu_inference import CpuNetwork

PRETRAINED = Path(__file__).with_name("cells.safetensors")
CARD = PRETRAINED.with_suffix(".md")


class NetworkWeights(Stored):
    arrays: dict[str, StoredArray]
    """By their names in `TorchNetwork`."""
    tuned: bool = False
    """Whether they were fine-tuned on a user's outlines."""

    @model_validator(mode="after")
    def _fit_the_layers(self) -> Self:
        """The compiled kernels check no bounds."""
        shapes: dict[str, tuple[int, ...]] = {"log_sharpness": (EMBEDDINGS,)}
        for name, layer in LAYERS.items():
            shapes[f"layers.{name}.weight"] = layer.outputs, layer.inputs, layer.side, layer.side
            shapes[f"layers.{name}.bias"] = (layer.outputs,)
        if {name: array.shape for name, array in self.arrays.items()} != shapes:
            raise ValueError("they do not fit the network's layers")
        return self

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for name in sorted(self.arrays):
            digest.update(self.arrays[name].tobytes())
        return digest.hexdigest()

    @property
    def sharpness(self) -> np.ndarray:
        """Of each embedding's kernels."""
        return np.exp(self.arrays["log_sharpness"].astype(float))

    @property
    @cached(LRUCache(3), key=lambda weights: weights.digest, lock=threading.Lock())
    def network(self) -> CpuNetwork:
        return CpuNetwork(self.arrays)


@cache
def pretrained_weights() -> NetworkWeights:
    """Those that ship in the package."""
    return NetworkWeights(arrays=dict(sorted(safetensors.numpy.load_file(PRETRAINED).items())))
