"""Teach a tiny MBnet to count as a larger model does, and see how well the two agree."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet import metrics
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.mbnet.model import MbnetModel
from napari_flim_mbnet.metrics import Tally
from napari_flim_mbnet.settings.mbnet import MbnetSettings
from napari_flim_mbnet.workflows.segment import segment
from napari_flim_mbnet.workflows.train_mbnet import train_mbnet

_HELD_OUT = slice(2, None, 5)  # of the images


class Distillation(NamedTuple):
    model: MbnetModel
    tallies: list[Tally]
    """For each compared image, the MBnet's objects against the teacher's."""
    held_out: bool
    """Whether the MBnet did not train on those images. That takes at least three."""

    def __str__(self) -> str:
        pooled, count = Tally.pooled(self.tallies), len(self.tallies)
        where = "that it did not train on" if self.held_out else "that it trained on"
        text = (
            f"On {count} image(s) {where}, the MBnet counts {pooled.found:,} and its teacher "
            f"{pooled.true:,}. Their objects agree by {pooled.f1:.0%} (object F1), and their "
            f"counts differ by {metrics.count_error(self.tallies):.0%}."
        )
        return text if self.held_out else f"{text} New images may agree less."


def distil(
    labelled: Sequence[tuple[Image, np.ndarray]],
    settings: MbnetSettings | None = None,
    start: Model | None = None,
    progress: Progress = silent,
    on_loss: Callable[[float], None] = lambda loss: None,
) -> Distillation:
    """As `train_mbnet`, on the pairs that `label_with` gives. Every fifth is kept for comparing."""
    training = list(labelled)
    held_out = training[_HELD_OUT]
    del training[_HELD_OUT]
    model = train_mbnet(training, settings, start, progress, on_loss)
    tallies = [
        metrics.tally_objects(segment(model, image).labels, labels)
        for image, labels in held_out or training
    ]
    return Distillation(model, tallies, bool(held_out))
