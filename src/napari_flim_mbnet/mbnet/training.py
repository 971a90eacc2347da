"""Train an MBnet on labelled images, from scratch or from another model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from torch import Tensor

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.progress import Progress, StopTraining, silent
from napari_flim_mbnet.mbnet.architecture import Architecture
from napari_flim_mbnet.mbnet.batches import TARGETS, TrainingSample, crops, whole_images
from napari_flim_mbnet.mbnet.cpu_inference import Program
from napari_flim_mbnet.mbnet.descent import descend
from napari_flim_mbnet.mbnet.examples import Example, typical_diameter
from napari_flim_mbnet.mbnet.model import MbnetModel, nearest_factor
from napari_flim_mbnet.mbnet.network import MbnetNetwork
from napari_flim_mbnet.mbnet.retraining import draw_back, inherited, stress_mistakes
from napari_flim_mbnet.mbnet.samples import learn_normalizer, make_sample
from napari_flim_mbnet.mbnet.thresholds import Thresholds
from napari_flim_mbnet.preprocessing.channels import match_channels
from napari_flim_mbnet.settings.mbnet import MbnetSettings

_THRESHOLD_SAMPLES, _THRESHOLD_SIDE = 16, 640
_GENTLE = 0.2  # of the learning rate, for weights whose batch normalisation is folded away


def train_mbnet(
    examples: Sequence[Example],
    settings: MbnetSettings | None = None,
    start: MbnetModel | None = None,
    progress: Progress = silent,
    on_loss: Callable[[float], None] = lambda loss: None,
) -> MbnetModel:
    """Train a model, from the weights of `start` if there is one.

    `on_loss` gets each step's loss. Either callback cancels the training by raising.
    """
    settings = _fitting_settings(settings, start)
    examples = _usable(examples)
    channels = len(examples[0].planes)
    steps = settings.steps_for(len(examples), start is not None)
    phases = [True, False] if settings.grey_first else [False]
    total = steps * len(phases)

    progress(0, total, "Measuring the objects")
    diameter = typical_diameter(examples)
    working = start.diameter / start.factor if start else settings.working_diameter
    factor = 1 if settings.input_size else nearest_factor(diameter / working)
    normalizer = None if settings.input_size else learn_normalizer(examples, diameter, factor)
    samples = []
    for example in examples:
        progress(0, total, "Preparing the images")
        samples.append(make_sample(example, settings, diameter, factor, normalizer))
    samples = [sample for sample in samples if len(sample.places[0])]
    if not samples:
        raise InputError("Too few pixels are known to learn from. Label whole objects.")

    rng = np.random.default_rng(settings.seed)
    network = MbnetNetwork(settings, channels, batch_norm=settings.batch_norm and start is None)
    architecture, rate = Architecture(settings, channels), settings.learning_rate
    right: list[float] = []
    if start is None:
        network.initialise(rng)
    else:
        old = inherited(start, architecture)
        network.load(old)
        network.freeze(settings.frozen)
        rate *= _GENTLE if start.settings.batch_norm else 1
        if start.cuts is not None:
            forward = Program(architecture, old)
            for index, sample in enumerate(samples):
                progress(0, total, "Finding the corrections")
                samples[index], share = stress_mistakes(sample, forward, start.cuts)
                right.append(share)
    batches = (whole_images if settings.input_size else crops)(samples, settings, rng)
    with suppress(StopTraining):
        for phase, grey in enumerate(phases):
            stream = map(_in_grey, batches) if grey else batches
            for step, loss in enumerate(descend(network, stream, settings, steps, rate), 1):
                on_loss(loss)
                progress(phase * steps + step, total, "Training in grey" if grey else "Training")
    weights = network.cpu().finish()
    if right:
        weights = draw_back(weights, old, settings.caution, right)
    fields = _fields(Program(architecture, weights), samples)
    return MbnetModel(
        settings=settings,
        channels=channels,
        diameter=diameter,
        factor=factor,
        exposure=normalizer,
        cuts=Thresholds.learn(fields, start.cuts if start else None) if settings.separate else None,
        weights=weights,
    )


def _fitting_settings(settings: MbnetSettings | None, start: MbnetModel | None) -> MbnetSettings:
    settings = settings or MbnetSettings()
    if start is None:
        if settings.frozen:
            raise InputError(
                "Frozen layers would keep their random weights. "
                "Give a model to start from, or freeze nothing."
            )
        return settings
    for name in settings.architecture:
        ours, theirs = getattr(settings, name), getattr(start.settings, name)
        if ours != theirs:
            raise InputError(
                f"The setting {name} is {ours!r}, but {theirs!r} in the model to start from. "
                "Use the preset and layers that it was trained with."
            )
    return settings


def _usable(examples: Sequence[Example]) -> list[Example]:
    """The checked examples, with one channel count."""
    if not examples:
        raise InputError("There is no image to learn from. Give at least one, with its mask.")
    channels = max(len(example.planes) for example in examples)
    usable, objects, background = [], False, False
    for example in examples:
        planes = Image(example.planes, "CYX", example.name).planes()
        if len(planes) != channels and (len(planes), channels) != (1, 3):
            raise InputError(
                f"{example.name} has {len(planes)} channel(s), but another image has {channels}. "
                "Choose the same channels for all images."
            )
        example.check()
        known = None if example.known is None else example.known.astype(bool)
        values = example.mask if known is None else example.mask[known]
        objects |= bool(values.any())
        background |= not values.all()
        if values.size:
            usable.append(example._replace(planes=match_channels(planes, channels), known=known))
    if not objects:
        raise InputError("The masks hold no object. Label at least one.")
    if not background:
        raise InputError("The masks hold no background. Leave it 0, and mark some of it as known.")
    if all(example.planes.min() == example.planes.max() for example in usable):
        raise InputError(
            "Each image has one value throughout. Choose images that show the objects."
        )
    return usable


def _in_grey(batch: Tensor) -> Tensor:
    batch[:, :-TARGETS] = batch[:, :-TARGETS].mean(dim=1, keepdim=True)
    return batch


def _fields(
    forward: Program, samples: Sequence[TrainingSample]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, float]]:
    """What `Thresholds.learn` needs, from few enough pixels that it takes seconds."""
    picks = np.linspace(0, len(samples) - 1, min(len(samples), _THRESHOLD_SAMPLES)).astype(int)
    for maps, places, labels, diameter in (samples[pick] for pick in picks):
        pixels = places[1] if len(places[1]) else places[0]
        middle = np.unravel_index(pixels[len(pixels) // 2], labels.shape)
        starts = np.minimum(
            np.subtract(middle, _THRESHOLD_SIDE // 2), np.subtract(labels.shape, _THRESHOLD_SIDE)
        )
        rows, columns = (slice(start, start + _THRESHOLD_SIDE) for start in starts.clip(0))
        maps = maps[:, rows, columns]
        logits = forward(maps[:-TARGETS].numpy())
        yield logits, labels[rows, columns], maps[-1].numpy() > 0, diameter
