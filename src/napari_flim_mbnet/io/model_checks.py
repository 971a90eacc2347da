"""What training guarantees of a model, and a file with a valid checksum need not.

Compiled loops trust their arrays' shapes, and sizes decide how much memory a count takes.
"""

import numpy as np

from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.flim.contour.finder import Finder
from napari_flim_mbnet.flim.model import FlimModel
from napari_flim_mbnet.mbnet.model import MbnetModel

_MOST = 1000  # channels, classes, hidden units, or image pixels in a working pixel
_MOST_BLOCKS = 8
_LENGTHS = (0.01, 1e6)  # in pixels


def check_model(model: FlimModel | MbnetModel | ClassifierModel) -> None:
    """Raise a `ValueError` that names the first part that cannot be right."""
    known, names = model.trained_on, model.class_names
    _require("classes", len(set(names)) == len(names) <= _MOST and all(names))
    _require("channels", 1 <= model.channels <= _MOST)
    _require("channels", len(set(known.channels)) == len(known.channels))
    _require("channels", all(index < len(known.channel_labels) for index in known.channels))
    if isinstance(model, FlimModel):
        _check_flim(model)
    elif isinstance(model, MbnetModel):
        _require("sizes", _are_lengths(model.diameter) and model.factor <= _MOST)
    else:
        _check_classifier(model)


def _require(part: str, holds: bool | np.bool_) -> None:
    if not holds:
        raise ValueError(f"its {part} cannot be those of a trained model")


def _are_lengths(*values: float | np.ndarray) -> bool:
    return all(np.all((_LENGTHS[0] <= value) & (value <= _LENGTHS[1])) for value in values)


def _check_flim(model: FlimModel) -> None:
    _require("blocks", len(model.blocks) <= _MOST_BLOCKS)
    _require("settings", (model.finder is None) == (model.settings.decoder == "mean"))
    for block in model.blocks:
        _require("kernels", block.weights.dtype == block.biases.dtype == np.float32)
        _require("kernels", block.labels.shape == block.biases.shape == (block.biases.size,))
        _require("kernels", block.labels.size > 0 and block.labels.min() >= 0)
        # The paper's decoder compares the kernels of objects with those of the background.
        _require("kernels", bool(model.finder) or (block.labels.any() and not block.labels.all()))
    if model.finder:
        features = sum(len(block.biases) + model.channels + 1 for block in model.blocks)
        _check_finder(model.finder, features, model.channels + 1, len(model.class_names))


def _check_finder(finder: Finder, features: int, channels: int, classes: int) -> None:
    decoder = finder.decoder
    units = decoder.hidden_biases.size
    shapes = [(units, features), (units,), (classes + 1, units), (classes + 1,)]
    _require("decoder's weights", 0 < units <= _MOST)
    for (_, array), shape in zip(decoder, shapes, strict=True):
        _require("decoder's weights", array.shape == shape and array.dtype == np.float32)
    labels = sorted(label for prior in finder.priors for label in prior.labels)
    _require("classes", labels == list(range(1, classes + 1)))
    _require("sizes", _are_lengths(*(prior.radius for prior in finder.priors)))
    for verdict in finder.verdicts:
        polygon = verdict.polygon
        _require("verdicts", 0 <= verdict.label <= classes and _are_lengths(verdict.spacing))
        _require("verdicts", verdict.view.shape == (1, channels, 9, 9))
        _require("verdicts", polygon.shape[1:] == (2,) and len(polygon) >= 3 * bool(verdict.label))
        _require("verdicts", np.abs(polygon).max(initial=0) <= _LENGTHS[1])


def _check_classifier(model: ClassifierModel) -> None:
    memory, framing = model.memory, model.framing
    _require("framing", 1 <= framing.context <= _MOST and _are_lengths(*(framing.pictures or ())))
    flat = memory.labels.ndim == memory.images.ndim == memory.mined.ndim == 1
    _require("examples", flat and memory.labels.dtype.kind == memory.images.dtype.kind == "i")
    _require("examples", memory.patches.dtype == memory.mined.dtype == np.uint8)
    _require("examples", (memory.boxes.shape[1:], memory.ellipses.shape[1:]) == ((4,), (3,)))
    boxes = memory.boxes[memory.labels > 0]
    _require("sizes", _are_lengths(boxes[:, 2:] - boxes[:, :2]))
