"""What every kind of model returns."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from skimage import measure

from napari_flim_mbnet.compiled.interpolation import enlarge
from napari_flim_mbnet.compiled.jit import flat, jit


class Parts(NamedTuple):
    """How objects divide into parts, such as nucleus and cytoplasm."""

    labels: np.ndarray
    """uint8, like the objects' labels: a part's index into `names` plus 1, or 0 for no part."""
    names: tuple[str, ...]
    """The classes of the model that found the objects."""
    kinds: tuple[tuple[int, ...], ...]
    """For each kind of object that has parts, their indices, the outermost first. The object
    itself has the outermost one's class."""


@dataclass(frozen=True)
class Segmentation:
    """The objects of one image. Object `i` has the label `i + 1`."""

    labels: np.ndarray
    """int32, of the shape of the image's `grid`: 0 is background, and objects count from 1."""
    classes: np.ndarray
    """(N,) each object's index into `class_names`."""
    scores: np.ndarray
    """(N,) each object's score in 0..1; higher is surer."""
    class_names: tuple[str, ...]
    coarse_saliency: np.ndarray
    """The saliency in 0..1 on the working grid."""
    factor: int = 1
    """Image pixels per working pixel, along each axis."""
    doubt: float = 0.0
    """From 0 to 1: how unsure the model is of what it kept and dropped in this image."""
    parts: Parts | None = None
    """If the model knows of any. A cell with parts is still one object."""
    imaged: Any = None
    """The whole image's `ImagedArea`, if a part of it was not imaged."""

    @property
    def saliency(self) -> np.ndarray:
        """Float32 in 0..1, like `labels`. Enlarged on request, since a batch has no use for it."""
        planes = self.coarse_saliency.reshape(-1, *self.coarse_saliency.shape[-2:])
        return enlarge(planes, self.factor, self.labels.shape[-2:]).reshape(self.labels.shape)

    @property
    def count(self) -> int:
        return len(self.scores)

    @property
    def counts(self) -> dict[str, int]:
        """The count of each class. That of a part is the number of objects that have it."""
        holds = np.arange(len(self.class_names))[:, None] == self.classes
        if self.parts:
            inside = self.labels > 0
            holds[self.class_map[inside] - 1, self.labels[inside] - 1] = True
        return dict(zip(self.class_names, holds.sum(axis=1).tolist(), strict=True))

    @property
    def class_map(self) -> np.ndarray:
        """Like `labels`: 0 is background, 1 the first of `class_names`, and so on.

        An object of an outer part's class shows its parts.
        """
        class_map = np.concatenate([[0], self.classes + 1]).astype(np.uint8)[self.labels]
        if self.parts and self.class_names[: len(self.parts.names)] == self.parts.names:
            for outer, *inner in self.parts.kinds:
                shown = (class_map == outer + 1) & np.isin(self.parts.labels, np.add(inner, 1))
                class_map[shown] = self.parts.labels[shown]
        return class_map


def keep_objects(labels: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Drop the objects whose entry in the (N,) `keep` is false, and number the rest from 1."""
    new, out = (
        np.append(0, np.cumsum(keep) * keep).astype(np.int32),
        np.empty(labels.shape, np.int32),
    )
    _look_up(new, flat(labels, np.int32), out.reshape(-1))
    return out


@jit(boundscheck=True)
def _look_up(new: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    for pixel in range(len(labels)):
        out[pixel] = new[np.uintp(labels[pixel])]


def renumbered(found: Segmentation) -> Segmentation:
    """Forget the objects that have no pixel left."""
    there = np.bincount(found.labels.ravel(), minlength=found.count + 1)[1:] > 0
    labels = keep_objects(found.labels, there)
    return replace(found, labels=labels, classes=found.classes[there], scores=found.scores[there])


def object_areas(labels: np.ndarray) -> np.ndarray:
    """(N,) pixels in each object."""
    return np.bincount(labels[labels != 0])[1:]


def object_means(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(N,) means of `values` over each object."""
    return areas_and_means(labels, values)[1]


def areas_and_means(labels: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`object_areas` and `object_means`, in one pass."""
    line = flat(labels, np.int32)
    areas, sums = np.zeros((2, line.max(initial=0)))
    _tally(line, flat(values, np.float32).reshape(line.shape), areas, sums)
    return areas, sums / np.maximum(areas, 1)


@jit()
def _tally(labels: np.ndarray, values: np.ndarray, areas: np.ndarray, sums: np.ndarray) -> None:
    for pixel in range(len(labels)):
        if labels[pixel] > 0:
            areas[labels[pixel] - 1] += 1
            sums[labels[pixel] - 1] += values[pixel]


def at_frame(labels: np.ndarray) -> np.ndarray:
    """(N,) whether each object touches the image's frame."""
    touching = np.zeros(labels.max() + 1, bool)
    for axis in range(labels.ndim):
        touching[labels.take([0, -1], axis)] = True
    return touching[1:]


def as_objects(mask: np.ndarray) -> np.ndarray:
    """One ID per object. In a mask with a single foreground value, each blob is an object."""
    values = mask[mask > 0]
    if values.size and values.min() == values.max():
        return measure.label(mask > 0)
    return mask
