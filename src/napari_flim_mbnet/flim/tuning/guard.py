"""Tune the network on four folds of the evidence, and let the fifth decide whether it is better."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.core.markers import OBJECT
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.core.segmentation import Segmentation
from napari_flim_mbnet.core.tiling import Tile
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.network.architecture import THICKNESS
from napari_flim_mbnet.flim.network.weights import NetworkWeights, pretrained_weights
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.flim.pretrained.learning import learn_pretrained_model
from napari_flim_mbnet.flim.pretrained.model import PretrainedFlimModel
from napari_flim_mbnet.flim.tuning.examples import example_of
from napari_flim_mbnet.flim.tuning.quality import Quality, quality_in
from napari_flim_mbnet.flim.tuning.windows import FOLDS, EvidenceWindow, TrainingPlane, Windows
from napari_flim_mbnet.settings.flim import FlimSettings

FEWEST_OUTLINES = 6
"""With fewer, the held-out fold could not tell a better network from a worse one."""

_HELD_OUT = 0
_OUTLINES = (12, 100)  # a few, and plenty. The next two go from the one to the other with them
_STEPS = (64, 240)
_SHARES = (0.5, 0.75)
_NO_DIFFERENCE = 0.5  # errors; between equally good networks, the one that saw more evidence wins


class Choice(NamedTuple):
    weights: NetworkWeights
    quality: Quality
    outcome: str
    """A sentence on why these weights were chosen."""


class Tuner:
    def __init__(
        self,
        planes: Sequence[TrainingPlane],
        markers: Sequence[Marker],
        thickness: float,
        settings: FlimSettings,
        memory: Memory,
        progress: Progress,
    ) -> None:
        # Tuning is about where the objects are. Their classes stay with the FLIM layer.
        markers = [marker._replace(label=min(marker.label, 1)) for marker in markers]
        self._planes, self._memory, self._progress = planes, memory, progress
        self._settings = settings.model_copy(update={"object_diameter": thickness})
        self._windows = Windows(planes, markers, thickness, memory, progress)

    def choose(self, rival: NetworkWeights | None = None) -> Choice:
        """The best of the pretrained weights, newly tuned ones, and those of an earlier tuning."""
        pretrained = pretrained_weights()
        outlines = sum(len(window.owned) for window in self._windows.all)
        untuned, tuned = self._model(pretrained, _HELD_OUT), None
        if outlines >= FEWEST_OUTLINES and untuned:
            tuned = self._tuned(untuned, outlines)
        if tuned:
            reason = "tuning did not make it better"
        else:
            reason = f"tuning needs {FEWEST_OUTLINES} outlines that lie well apart"
        entrants = [
            (tuned, "The network was tuned on your outlines."),
            (rival, f"The network stays as it was, since {reason}."),
            (pretrained, f"The network stays untuned, since {reason}."),
        ]
        choices = [
            Choice(weights, self._quality(weights, _HELD_OUT), outcome)
            for weights, outcome in entrants
            if weights
        ]

        def rank(choice: Choice) -> tuple[int, float]:
            quality = choice.quality
            return quality.mistakes, quality.errors - _NO_DIFFERENCE * (choice.weights is tuned)

        best = min(choices, key=rank)
        if best.weights is pretrained:
            return best._replace(quality=self._cross_validated(pretrained))
        return best

    def _tuned(self, untuned: PretrainedFlimModel, outlines: int) -> NetworkWeights | None:
        from napari_flim_mbnet.flim.tuning.descent import descend  # only this needs torch

        examples = [
            example_of(window, self._found(untuned, window), untuned.inputs, _HELD_OUT)
            for window in self._windows.all
        ]
        if not any(example.interest.any() for example in examples):
            return None
        steps, share = (np.interp(outlines, _OUTLINES, ends) for ends in (_STEPS, _SHARES))
        seed = self._settings.seed
        return descend(untuned.weights, examples, round(steps), float(share), seed, self._progress)

    def _cross_validated(self, weights: NetworkWeights) -> Quality:
        """Untuned weights have seen no fold, so each can be held out from the kernels in turn."""
        return Quality.pooled(self._quality(weights, fold) for fold in range(FOLDS))

    def _quality(self, weights: NetworkWeights, fold: int) -> Quality:
        if (model := self._model(weights, fold)) is None:
            return Quality()
        return Quality.pooled(
            quality_in(window, self._found(model, window).labels, fold)
            for window in self._windows.all
            if (window.folds[window.core] == fold).any()
        )

    def _model(self, weights: NetworkWeights, fold: int) -> PretrainedFlimModel | None:
        """With no kernel from this fold, or None if that leaves no object marker."""
        markers = self._windows.markers_without(fold)
        if not any(marker.label for marker in markers):
            return None
        marked = [(plane.planes, plane.name) for plane in self._planes]
        model = learn_pretrained_model(
            marked, markers, (OBJECT,), self._settings, self._memory, self._pulse, weights
        )
        return model.model_copy(update={"constraints": ()})

    def _found(self, model: PretrainedFlimModel, window: EvidenceWindow) -> Segmentation:
        self._pulse()
        tile = Tile((0, 0), window.core.shape, window.brightness)
        with self._memory.in_use():
            return model.segment(window.pixels, THICKNESS, tile=tile)

    def _pulse(self, *_: object) -> None:
        self._progress(0, 0, "Checking the model")
