"""A trained classifier, and its two uses: finding objects, and checking those of other models."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from napari_flim_mbnet.classifier.blanks import without_blanks
from napari_flim_mbnet.classifier.boxes import boxes_of, whole
from napari_flim_mbnet.classifier.ellipses import paint_ellipses
from napari_flim_mbnet.classifier.examples import Examples, patch_side
from napari_flim_mbnet.classifier.framing import SIDES, Framing
from napari_flim_mbnet.classifier.pyramid import Pyramid, factors_for, peak_of
from napari_flim_mbnet.classifier.size_prior import SizePrior
from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.model import MAX_COUNT, Model, ObjectSizes, are_lengths, require
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.segmentation import Segmentation, keep_objects
from napari_flim_mbnet.core.stored import Stored, StoredArray
from napari_flim_mbnet.core.tiling import Halo, Tile
from napari_flim_mbnet.core.uncertainty import image_uncertainty
from napari_flim_mbnet.settings.classifier import ARTIFACT, ClassifierSettings

if TYPE_CHECKING:
    from napari_flim_mbnet.classifier.detection import Detector
    from napari_flim_mbnet.classifier.network import ClassifierNetwork

_TOLERANCE = 0.03  # a smaller fall in accuracy is within the scatter of training
_TILE = (1024, 2560)  # the least and the most pixels a side


class Round(Stored):
    """One round of training, and its check for forgetting. Accuracies are means over classes."""

    name: str
    examples: NonNegativeInt
    """Those that the user gave."""
    accuracy: float
    """On those examples, after the round."""
    foreseen: float | None = None
    """On those examples, before the round. None in the first."""
    before: float | None = None
    """On the earlier rounds' examples, before the round. None in the first."""
    after: float | None = None
    relabelled: NonNegativeInt = 0
    """Earlier examples that this round gave another class."""
    undone: bool = False
    """The guard of the paper's schedule went back to the weights before the round."""

    @property
    def worse(self) -> bool:
        if self.before is None or self.after is None:
            return False
        return self.after < self.before - _TOLERANCE

    def __str__(self) -> str:
        text = f"{self.name}: {self.accuracy:.0%} right on its {self.examples} example(s)"
        if self.before is not None:
            text += f" ({self.foreseen:.0%} before); on earlier ones "
            text += f"{self.after:.0%} ({self.before:.0%} before)"
        if self.relabelled:
            text += f"; {self.relabelled} of those got another class"
        if self.worse:
            text += ". This round made things worse" + self.undone * ", and was undone"
        return f"{text}."


class ClassifierModel(Model):
    kind: Literal["classifier"] = "classifier"
    settings: ClassifierSettings
    class_names: tuple[str, ...] = Field(min_length=1)
    """The kinds of objects. The artifact is not among them."""
    framing: Framing
    weights: dict[str, StoredArray]
    memory: Examples
    rounds: tuple[Round, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        side, labels = patch_side(self.settings), self.memory.labels
        if self.memory.patches.shape[2:] != (side, side):
            raise ValueError("the remembered examples do not fit the network")
        if labels.min() < 0 or not 0 < labels.max() <= len(self.class_names):
            raise ValueError("the remembered examples do not fit the classes")
        expected = self._blank_network().weights()
        if {k: v.shape for k, v in expected.items()} != {
            k: v.shape for k, v in self.weights.items()
        }:
            raise ValueError("the weights do not fit the layers")
        return self

    def check(self) -> None:
        super().check()
        memory, framing = self.memory, self.framing
        require("framing", 1 <= framing.context <= MAX_COUNT)
        require("framing", are_lengths(*(framing.pictures or ())))
        require("examples", memory.labels.ndim == memory.images.ndim == memory.mined.ndim == 1)
        require("examples", memory.labels.dtype.kind == memory.images.dtype.kind == "i")
        require("examples", memory.patches.dtype == memory.mined.dtype == np.uint8)
        require("examples", memory.boxes.shape[1:] == (4,) and memory.ellipses.shape[1:] == (3,))
        boxes = memory.boxes[memory.labels > 0]
        require("sizes", are_lengths(boxes[:, 2:] - boxes[:, :2]))

    def rounds_since(self, start: "ClassifierModel | None") -> tuple[list[Round], list[Round]]:
        """Those that were added to `start`, and of them those that left things worse."""
        added = list(self.rounds[len(start.rounds) if start else 0 :])
        return added, [record for record in added if record.worse and not record.undone]

    @property
    def channels(self) -> int:
        return self.memory.patches.shape[1]

    def _blank_network(self) -> "ClassifierNetwork":
        # Imported here, so that the other kinds of model run without torch.
        from napari_flim_mbnet.classifier.network import ClassifierNetwork

        return ClassifierNetwork(self.settings, self.channels, len(self.class_names))

    @cached_property
    def detector(self) -> "Detector":
        from napari_flim_mbnet.classifier.detection import Detector

        network = self._blank_network()
        network.load(self.weights)
        prior = SizePrior.of(self.memory, len(self.class_names))
        return Detector(network.eval(), self.framing, prior, self.settings)

    def classify(self, planes: Array, boxes: np.ndarray, progress: Progress = silent) -> np.ndarray:
        """(N, 1 + K) probabilities of the artifact and each class, for boxes in raw planes."""
        if not len(boxes):
            return np.empty((0, len(self.verdicts)))
        if self.settings.standardise:  # so the rest of the image has no say, and stays unread
            windows = self.framing.windows(boxes, planes.shape)
            pyramid = Pyramid.around(planes, windows, SIDES[self.settings.network])
        else:
            pyramid = Pyramid(planes[:])
        return self.detector.look(pyramid, boxes, True, progress).probabilities

    @property
    def verdicts(self) -> np.ndarray:
        """The names that `decide` indexes."""
        return np.array([ARTIFACT, *self.class_names])

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """(N,) 0 for an artifact, and the classes from 1."""
        is_object = 1 - probabilities[:, 0] >= self.settings.min_score
        return (1 + probabilities[:, 1:].argmax(axis=1)) * is_object

    def verify(self, planes: np.ndarray, found: Segmentation) -> Segmentation:
        """Drop the artifacts among another model's objects, and give the rest class and score."""
        return self.sort(found, self.classify(planes, boxes_of(found.labels)))

    def sort(self, found: Segmentation, probabilities: np.ndarray) -> Segmentation:
        """The same, by what `classify` said of each object."""
        labels = self.decide(probabilities)
        keep = labels > 0
        return replace(
            found,
            labels=keep_objects(found.labels, keep),
            classes=labels[keep] - 1,
            scores=probabilities[keep, labels[keep]],
            class_names=self.class_names,
        )

    def halo(self, diameter: float | None = None) -> Halo | None:
        """None for the paper's network, whose input is scaled by the whole image's peak."""
        if not self.settings.standardise:
            return None
        prior, pictures = self.detector.prior, self.framing.pictures or (0, 0)
        window = max(prior.largest * self.framing.context, 2 * pictures[1])
        period = int(factors_for(np.array(window), SIDES[self.settings.network]))
        side = int(np.clip(16 * window, *_TILE))
        return Halo(period, int(1.25 * window) + 2 * period, int(0.6 * prior.high.max()), side)

    def statistics(self, planes: Array, diameter: float | None = None) -> float:
        """What each tile of (C, H, W) planes needs to know of the whole."""
        return peak_of(planes)

    def object_sizes(self, diameter: float | None = None) -> ObjectSizes:
        return ObjectSizes(list(self.detector.prior.usual))

    def drop_enlarged_noise(self, found: Segmentation, planes: Array) -> Segmentation:
        return without_blanks(found, planes[:])

    def describe(self, citation: int) -> str:
        rounds = "1 round" if len(self.rounds) == 1 else f"{len(self.rounds)} cumulative rounds"
        return f"a convolutional classifier based on [{citation}], trained in {rounds}"

    def segment(
        self,
        planes: np.ndarray,
        diameter: float | None = None,
        *,
        tile: Tile | None = None,
        progress: Progress = silent,
    ) -> Segmentation:
        """Find the objects in raw (C, H, W) planes, which may be a tile of a larger image.

        Each is the ellipse that fits its box.
        """
        pyramid, shape = Pyramid(planes, tile), planes.shape[1:]
        corner = tile.corner if tile else (0, 0)
        if self.framing.is_picture(pyramid.shape):
            ones = np.ones(shape, np.float32)
            labels = paint_ellipses(whole(shape), np.zeros(1), shape)
            only = Segmentation(labels, np.zeros(1, int), np.ones(1), self.class_names, ones)
            result = self.verify(planes, only)
            return replace(result, coarse_saliency=_saliency(result.labels, result.scores))
        starts = self.detector.starts(pyramid.shape, whole(shape)[0] + np.tile(corner, 2))
        finds = self.detector.search(pyramid, starts, progress)
        doubt = image_uncertainty(finds.scores)
        finds = finds.at(finds.scores >= self.settings.min_score)
        labels = paint_ellipses(finds.boxes, finds.tilts, shape, corner)
        seen = np.bincount(labels.ravel(), minlength=len(finds.scores) + 1)[1:] > 0
        labels, finds = keep_objects(labels, seen), finds.at(seen)
        kinds = finds.probabilities[:, 1:]
        scores = finds.scores * kinds.max(axis=1) / kinds.sum(axis=1)
        saliency = _saliency(labels, scores)
        return Segmentation(labels, finds.classes, scores, self.class_names, saliency, doubt=doubt)


def _saliency(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], scores]).astype(np.float32)[labels]
