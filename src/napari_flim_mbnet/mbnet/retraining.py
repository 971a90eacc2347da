"""Go on from another model: learn what it gets wrong, and keep what it gets right."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.mbnet.architecture import Architecture
from napari_flim_mbnet.mbnet.batches import TARGETS, TrainingSample
from napari_flim_mbnet.mbnet.cpu_inference import Program
from napari_flim_mbnet.mbnet.model import MbnetModel
from napari_flim_mbnet.mbnet.thresholds import Thresholds
from napari_flim_mbnet.metrics import matched_objects

Weights = dict[str, np.ndarray]
_EMPHASIS = 2.0  # the added weight of a corrected object's pixels
_FEW = 3  # images; more of them say enough about what else there is


def inherited(start: MbnetModel, architecture: Architecture) -> Weights:
    """The weights of `start`. Those of a grey model are spread so that it sees the mean colour."""
    channels = architecture.channels
    if start.channels == channels:
        return start.weights
    if (start.channels, channels) != (1, 3):
        raise InputError(
            f"The images have {channels} channels, but the model to start from takes "
            f"{start.channels}. Choose the same channels, or train without it."
        )
    weights = {}
    for name, wanted in architecture.weight_shapes.items():
        weight = start.weights[name]
        share = weight.shape[1] / wanted[1] if weight.ndim > 1 else 1
        weights[name] = np.broadcast_to(weight, wanted) * share
    return weights


def stress_mistakes(
    sample: TrainingSample, forward: Program, thresholds: Thresholds
) -> tuple[TrainingSample, float]:
    """The sample with what a model gets wrong as a group of its own, and the share it gets right.

    Where the mask is that model's result, these are the objects that a user corrected.
    """
    found = thresholds.objects(forward(sample.maps[:-TARGETS].numpy()), sample.diameter).labels
    known = sample.maps[-1].numpy() > 0
    both = found * known, sample.labels * known
    wrong = np.zeros_like(known)
    for ours, theirs in (both, both[::-1]):
        wrong |= (ours > 0) & ~np.isin(ours, matched_objects(ours, theirs))
    maps = sample.maps.clone()
    maps[-1] *= torch.from_numpy(1 + _EMPHASIS * ndimage.maximum_filter(wrong, 3))
    places = [*sample.places, np.flatnonzero(wrong).astype(np.int32)]
    right = 1 - int(wrong.sum()) / max(int(np.logical_or(*both).sum()), 1)
    return sample._replace(maps=maps, places=places), right


def draw_back(new: Weights, old: Weights, caution: float, right: Sequence[float]) -> Weights:
    """Move weights part of the way back, as far as the old ones were `right` on each image.

    A few images narrow a network to their own appearance. The last part of the way costs other
    images the most, and adds little on these.
    """
    back = caution * float(np.mean(right)) * min(_FEW / len(right), 1)
    return {name: weight + back * (old[name] - weight) for name, weight in new.items()}
