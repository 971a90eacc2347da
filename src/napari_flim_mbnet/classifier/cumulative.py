"""Cumulative rounds: each starts from the last one's weights, and is checked for forgetting."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch

from napari_flim_mbnet.classifier.boxes import SAME_OBJECT, iou
from napari_flim_mbnet.classifier.detection import Detector
from napari_flim_mbnet.classifier.examples import Examples, Labelled
from napari_flim_mbnet.classifier.model import ClassifierModel, Round
from napari_flim_mbnet.classifier.network import ClassifierNetwork
from napari_flim_mbnet.classifier.size_prior import SizePrior
from napari_flim_mbnet.classifier.training.augmentations import PAPER_FILTERS, Rng, plain
from napari_flim_mbnet.classifier.training.descent import ORIGINALS, Descent, within
from napari_flim_mbnet.classifier.training.initial_weights import fit_initial_weights
from napari_flim_mbnet.classifier.training.mining import mine
from napari_flim_mbnet.classifier.training.round_data import prepare
from napari_flim_mbnet.classifier.windows import network_input
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress, StopTraining, silent
from napari_flim_mbnet.settings.classifier import ClassifierSettings

_INITIAL_EXAMPLES = 32  # that the paper's network fits its first weights to


def train_rounds(
    labelled: Sequence[Labelled],
    settings: ClassifierSettings,
    start: ClassifierModel | None = None,
    progress: Progress = silent,
) -> Iterator[ClassifierModel]:
    """Train a new classifier, or go on from `start`, and yield the model after each round.

    That is one round, but six in the paper's cumulative schedule.
    """
    if start:
        _check_architecture(start.settings, settings)
    rng = np.random.default_rng(settings.seed)
    names, framing, new, grounds = prepare(labelled, settings, start, progress)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        network = ClassifierNetwork(settings, new.patches.shape[1], len(names))
    kept, relabelled = new[np.arange(0)], 0
    if start:
        network.load(start.weights)
        kept, relabelled = _not_replaced(start.memory, new)
    if not (new.labels.any() or kept.labels.any()):
        raise InputError("Every example is now an artifact. Give at least one of an object.")
    prior = SizePrior.of(Examples.join([new, kept]), len(names))
    detector = Detector(network, framing, prior, settings)
    descent = Descent(network, settings, rng)

    mined = mine(grounds, detector, rng, progress)
    if mined and settings.schedule != "steps":  # the paper's classes are of equal size
        mined = [_some(Examples.join(mined), len(new), rng)]
    examples = Examples.join([new, *mined, *[kept] * settings.rehearse])
    if settings.network == "paper" and not start:
        first = _some(examples, _INITIAL_EXAMPLES, rng)
        fit_initial_weights(network, network_input(plain(first.patches), settings), rng)
    sets = [ORIGINALS, *PAPER_FILTERS]
    stages = [[name] for name in sets] if settings.schedule == "cumulative" else [sets]
    model = start
    foreseen = _accuracy(start.detector, new) if start else None
    for index, stage in enumerate(stages):
        try:
            if settings.schedule == "steps":
                steps = -(-settings.steps // (2 if start else 1))
                mine_hard = partial(mine, grounds, detector, rng, hard=True)
                examples = descent.take_steps(examples, steps, mine_hard, progress)
            else:
                descent.make_passes(examples, stage, within(progress, index, len(stages)))
            is_stopped = False
        except StopTraining:
            is_stopped = True
        rounds = model.rounds if model else ()
        record = Round(
            name=f"Round {len(rounds) + 1}" + (f" ({stage[0]})" if len(stages) > 1 else ""),
            examples=len(new),
            accuracy=_accuracy(detector, new),
            foreseen=foreseen,
            before=_accuracy(model.detector, model.memory) if model else None,
            after=_accuracy(detector, model.memory) if model else None,
            relabelled=0 if index else relabelled,
        )
        if model and index and record.worse:  # an augmented copy brings nothing worth that
            network.load(model.weights)
            record = record.model_copy(update={"undone": True})
        else:
            foreseen = record.accuracy
        seen = examples if settings.rehearse else Examples.join([examples, kept])
        model = ClassifierModel(
            settings=settings,
            class_names=names,
            framing=framing,
            weights=network.weights(),
            memory=_remember(seen, settings.memory, rng),
            rounds=(*rounds, record),
        )
        yield model
        if is_stopped:
            return


def _check_architecture(earlier: ClassifierSettings, settings: ClassifierSettings) -> None:
    for name in settings.architecture:
        if getattr(settings, name) != getattr(earlier, name):
            raise InputError(
                f"The model was trained with {name} {getattr(earlier, name)}, which a later round "
                "cannot change. Use its preset and settings, or train a new model."
            )


def _not_replaced(memory: Examples, new: Examples) -> tuple[Examples, int]:
    """The remembered examples that have no newer verdict, and how many have a different one."""
    keep, relabelled = np.ones(len(memory), bool), 0
    for image in np.intersect1d(memory.images, new.images):
        old, now = np.flatnonzero(memory.images == image), new.images == image
        same = iou(memory.boxes[old], new.boxes[now]) > SAME_OBJECT
        keep[old] = ~same.any(axis=1)
        agreed = (same & (memory.labels[old, None] == new.labels[now])).any(axis=1)
        relabelled += int(np.sum(~keep[old] & ~agreed & (memory.mined[old] == 0)))
    return memory[keep], relabelled


def _accuracy(detector: Detector, examples: Examples) -> float:
    """The mean over the classes, so that forgetting a rare one shows."""
    chunks = np.array_split(examples.patches, -(-len(examples) // 32))
    said = np.concatenate([detector.judge(plain(chunk))[:, 6:].argmax(axis=1) for chunk in chunks])
    labels = examples.labels
    return float(np.mean([np.mean(said[labels == k] == k) for k in np.unique(labels)]))


def _some(examples: Examples, most: int, rng: Rng) -> Examples:
    return examples[rng.permutation(len(examples))[:most]]


def _remember(examples: Examples, most: int, rng: Rng) -> Examples:
    """Some of each class, and of each kind of artifact."""
    kinds = 3 * examples.labels + examples.mined
    return Examples.join([_some(examples[kinds == k], most, rng) for k in np.unique(kinds)])
