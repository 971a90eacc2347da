"""Gradient descent: a fixed number of steps, or the paper's passes with its stopping rule."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.nn import functional

from napari_flim_mbnet.classifier.examples import Examples
from napari_flim_mbnet.classifier.network import ClassifierNetwork
from napari_flim_mbnet.classifier.training.augmentations import Rng, augment, plain
from napari_flim_mbnet.classifier.training.batches import TrainingBatch, chances, draw
from napari_flim_mbnet.classifier.windows import network_input
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.muon import Muon
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.settings.classifier import ClassifierSettings

ORIGINALS = "originals"
_WARM_UP = 0.05
_DECAY = 0.05
_MUON_RATE = 10  # times AdamW's
_BOX_WEIGHT = 2


def within(progress: Progress, done: int, total: int, prefix: str = "") -> Progress:
    """Report a part of a job as the one step of the whole that it is."""
    return lambda part, parts, message: progress(
        100 * done + 100 * part // max(parts, 1), 100 * total, prefix + message
    )


class Descent:
    """Trains one network, which it leaves in evaluation mode."""

    def __init__(self, network: ClassifierNetwork, settings: ClassifierSettings, rng: Rng) -> None:
        self.network, self.settings, self.rng = network.eval(), settings, rng
        kernels = [w for w in network.parameters() if w.ndim == 4 and settings.optimiser == "muon"]
        self._muon = Muon(kernels)
        weights = [w for w in network.parameters() if w not in self._muon.momenta]
        rate = settings.learning_rate
        self._optimiser = (
            torch.optim.SGD(weights, rate, settings.momentum)
            if settings.optimiser == "sgd"
            else torch.optim.AdamW(weights, rate, (0.9, 0.99), weight_decay=_DECAY, fused=True)
        )

    def step(self, batch: TrainingBatch, share: float = 1) -> float:
        """Learn from a batch at this share of the learning rate, and return its loss."""
        self.network.train()
        reading = self.network(network_input(batch.windows, self.settings))
        known = batch.labels >= 0
        loss = self.network.class_loss(reading.classes[known], batch.labels[known]).nan_to_num()
        if self.network.locates:
            centred = batch.centred
            assert centred is not None and batch.ellipses is not None
            missed = functional.binary_cross_entropy_with_logits(
                reading.centred, centred, (centred >= 0).float()
            )
            off = functional.smooth_l1_loss(
                reading.ellipse, batch.ellipses, reduction="none", beta=0.1
            )
            loss = loss + missed + _BOX_WEIGHT * (off.sum(dim=1) * (centred == 1)).mean()
        if not reading.classes.isfinite().all():
            raise InputError("The training diverged. Lower the learning rate.")
        self.network.zero_grad()
        loss.backward()
        self._optimiser.param_groups[0]["lr"] = rate = share * self.settings.learning_rate
        self._optimiser.step()
        self._muon.step(_MUON_RATE * rate)
        self.network.eval()
        return loss.item()

    def take_steps(
        self,
        examples: Examples,
        steps: int,
        mine: Callable[[Progress], list[Examples]],
        progress: Progress,
    ) -> Examples:
        """Warm the rate up and lower it to zero. Return the examples with those that were mined."""
        pauses = np.linspace(0, 0.8 * steps, self.settings.hard_mining + 1).astype(int)[1:]
        odds = chances(examples)
        for step in range(steps):
            progress(step, steps, "Training")
            if step in pauses:
                mined = mine(within(progress, step, steps))
                examples = Examples.join([examples, *mined])
                odds = chances(examples)
            share = min((step + 1) / (_WARM_UP * steps), 1.5 * (1 - step / steps), 1)
            self.step(draw(examples, odds, self.settings.batch_size, self.rng), share)
        return examples

    def make_passes(self, examples: Examples, sets: Sequence[str], progress: Progress) -> None:
        """Pass over a copy of the examples for each augmentation, until the loss is low enough."""
        size, settings = self.settings.batch_size, self.settings
        chunks = np.array_split(examples.patches, -(-len(examples) // size))
        windows = torch.cat(
            [
                plain(chunk) if name == ORIGINALS else augment(chunk, name, self.rng)
                for name in sets
                for chunk in chunks
            ]
        )
        labels = torch.from_numpy(np.tile(examples.labels, len(sets)))
        for epoch in range(settings.epochs):
            total = 0.0
            for rows in torch.from_numpy(self.rng.permutation(len(labels))).split(size):
                progress(epoch, settings.epochs, f"Training on {', '.join(sets)}")
                total += self.step(TrainingBatch(windows[rows], labels[rows])) * len(rows)
            if total / len(labels) < settings.stop_loss:
                return
