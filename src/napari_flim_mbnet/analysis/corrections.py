"""What the user said of single objects. It holds over any model's result, in tiles too."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import model_validator

from napari_flim_mbnet.core.rle import (
    LABEL,
    NO_RUNS,
    ROW,
    START,
    STOP,
    T,
    Z,
    four_axes,
    paint,
    relabel,
    to_runs,
)
from napari_flim_mbnet.core.segmentation import Segmentation, keep_objects, renumbered
from napari_flim_mbnet.core.stored import Stored, StoredArray
from napari_flim_mbnet.settings.classifier import ARTIFACT

ERASED = ""
"""The class of pixels that were rubbed out of an object."""
_ORIGIN = (0, 0, 0, 0)  # corners are (t, z, y, x)
_LEAST_LEFT = 0.4  # of a model's object beside the user's; less is the same object's rim


class Corrections(Stored):
    """Patch `i + 1` of the runs is an object of `classes[i]`, an artifact, or `ERASED`."""

    runs: StoredArray = NO_RUNS
    classes: tuple[str, ...] = ()
    complete: bool = False
    """Whether the user has checked the whole image, so that it holds no objects but these."""

    @model_validator(mode="after")
    def _check_runs(self) -> Self:
        if self.runs.dtype != np.int32 or self.runs.shape[1:] != (6,) or (self.runs < 0).any():
            raise ValueError("the corrections are no runs of pixels")
        if not np.array_equal(np.unique(self.runs[:, LABEL]), np.arange(len(self.classes)) + 1):
            raise ValueError("the corrections do not fit their classes")
        return self

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.classes) - {ARTIFACT, ERASED}))

    @property
    def empty(self) -> bool:
        return not (self.classes or self.complete)

    def under(
        self,
        patches: np.ndarray,
        classes: Sequence[str],
        axes: str,
        corner: Sequence[int] = _ORIGIN,
    ) -> "Corrections":
        """These corrections with newer ones on top, in which patch `i + 1` gets `classes[i]`."""
        new = to_runs(patches, axes, tuple(corner))
        if not len(new):
            return self
        low, high = new[:, :STOP].min(axis=0), new[:, [T, Z, ROW, STOP]].max(axis=0) + 1
        old = self.runs
        near = ((old[:, :STOP] < high) & (old[:, [T, Z, ROW, STOP]] >= low)).all(axis=1)
        new[:, LABEL] += len(self.classes)
        both = np.concatenate([old[near], new])
        low[-1], high[-1] = both[:, START].min(), both[:, STOP].max()
        merged = to_runs(paint(both, tuple(map(range, low, high))), "TZYX", tuple(low))
        return self._of(np.concatenate([old[~near], merged]), (*self.classes, *classes))

    def patch_on(self, mask: np.ndarray, axes: str, corner: Sequence[int] = _ORIGIN) -> int:
        """The patch that holds most of a mask, or 0."""
        return int(np.bincount(self._painted(mask, axes, corner)[mask]).argmax())

    def without(self, patch: int) -> "Corrections":
        return self._of(self.runs[self.runs[:, LABEL] != patch], self.classes)

    def completed(self, found: Segmentation, axes: str) -> "Corrections":
        """With all objects of the whole, corrected image as the user's own."""
        classes = [found.class_names[index] for index in found.classes]
        return self.under(found.labels, classes, axes).model_copy(update={"complete": True})

    def _of(self, runs: np.ndarray, classes: Sequence[str]) -> "Corrections":
        present = np.isin(np.arange(len(classes)) + 1, runs[:, LABEL])
        names = tuple(name for name, there in zip(classes, present, strict=True) if there)
        runs = relabel(runs, np.cumsum(present))
        return Corrections(runs=runs, classes=names, complete=self.complete)

    def _painted(self, like: np.ndarray, axes: str, corner: Sequence[int] = _ORIGIN) -> np.ndarray:
        sizes = zip(corner, four_axes(like, axes).shape, strict=True)
        return paint(self.runs, tuple(range(a, a + size) for a, size in sizes)).reshape(like.shape)

    def apply(
        self, found: Segmentation, axes: str, corner: Sequence[int] = _ORIGIN
    ) -> Segmentation:
        """Correct objects whose first pixel lies at the (t, z, y, x) `corner` of the image.

        The user's objects come after the model's, with a score of 1. An object that is mostly an
        artifact, or holds most of one, is dropped. Others lose the pixels that the user drew.
        """
        if self.complete:
            nothing = np.zeros_like(found.labels)
            found = renumbered(replace(found, labels=nothing, doubt=0.0))
        if not self.classes:
            return found
        names = tuple(dict.fromkeys((*found.class_names, *self.class_names)))
        patches, classes = self._painted(found.labels, axes, corner), np.array(self.classes)
        marked = patches > 0
        pairs, shared = np.unique(
            [found.labels[marked], patches[marked]], axis=1, return_counts=True
        )
        areas = np.bincount(found.labels.ravel(), minlength=found.count + 1)
        patch_areas = np.bincount(patches[marked], minlength=len(classes) + 1)
        refusal = np.append(False, classes == ARTIFACT)
        refused = refusal[pairs[1]]
        same = 2 * shared > np.minimum(areas[pairs[0]], patch_areas[pairs[1]])
        lost = np.bincount(pairs[0][~refused], shared[~refused], len(areas))
        keep = areas - lost > _LEAST_LEFT * areas
        keep[pairs[0][refused & same]] = False
        keep = keep[1:]

        labels = keep_objects(found.labels, keep)
        is_object = (patch_areas[1:] > 0) & ~np.isin(classes, [ARTIFACT, ERASED])
        drawn = marked & ~refusal[patches]
        labels[drawn] = np.append(0, is_object * (keep.sum() + np.cumsum(is_object)))[
            patches[drawn]
        ]
        return replace(
            found,
            labels=labels,
            classes=np.array([*found.classes[keep], *map(names.index, classes[is_object])], int),
            scores=np.append(found.scores[keep], np.ones(is_object.sum())),
            class_names=names,
        )
