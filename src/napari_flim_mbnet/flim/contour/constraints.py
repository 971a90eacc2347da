"""Obey the markers in the images that they were made for, where the network alone does not."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from napari_flim_mbnet.compiled.rasterization import rasterise
from napari_flim_mbnet.core.stored import Stored, StoredArray
from napari_flim_mbnet.flim.patches import patches
from napari_flim_mbnet.instances.star_convex.detection import Objects
from napari_flim_mbnet.instances.star_convex.shape_prior import ShapePrior

VIEW = 9
"""Samples a side of the picture by which a marked place is recognised."""

_RIM = 0.2  # of an object's width, on either side

Place = tuple[int, int]


class MarkerConstraint(Stored):
    """A click, and the picture around it. Positions are in working pixels."""

    point: Place
    label: int
    """0 removes the object at the point. A class adds an object there, or renames it."""
    polygon: StoredArray
    """The outline of the object to add."""
    spacing: int
    view: StoredArray
    """Levelled pixels around the point, so that the verdict holds for this picture alone."""
    on_rim_too: bool = True
    """Whether it also removes an object that has the point on its rim."""

    @model_validator(mode="after")
    def _has_an_outline(self) -> Self:
        if self.polygon.shape[1:] != (2,) or (self.label and len(self.polygon) < 3):
            raise ValueError("a verdict's outline is no polygon")
        return self

    def is_due(self, found: Objects, point: Place, priors: Sequence[ShapePrior]) -> bool:
        if self.on_rim_too and not self.label:
            return bool(found.labels[point])
        return goes_against(found, point, self.label, priors)

    def concerns(self, levelled: np.ndarray, point: Place) -> bool:
        view = patches(levelled, np.array([point]), VIEW, self.spacing)
        return bool(np.std(view - self.view) <= 0.05 * np.std(self.view))


def well_inside(labels: np.ndarray, point: Place) -> bool:
    """Whether a point is in an object and off its rim, along both its row and its column.

    A click on the background there refuses the object. One on the rim only says it is too wide.
    """
    if not labels[point]:
        return False
    for line, place in ((labels[:, point[1]], point[0]), (labels[point[0]], point[1])):
        # Where the frame cuts the object, it has no rim.
        ends = np.concatenate([[-1], np.flatnonzero(line != line[place]), [len(line)]])
        low, high = ends[np.searchsorted(ends, place) - 1 :][:2]
        gaps = [
            gap for gap, rim in ((place - low, low >= 0), (high - place, high < len(line))) if rim
        ]
        if min(gaps, default=np.inf) <= max(_RIM * (high - low), 1):
            return False
    return True


def goes_against(found: Objects, point: Place, label: int, priors: Sequence[ShapePrior]) -> bool:
    """Whether the objects go against a click."""
    if not label:
        return well_inside(found.labels, point)
    here = found.labels[point]
    return not here or not any({found.classes[here - 1], label} <= {*p.labels} for p in priors)


def obey(
    verdicts: Sequence[MarkerConstraint],
    levelled: np.ndarray,
    corner: np.ndarray,
    found: Objects,
    priors: Sequence[ShapePrior],
) -> Objects:
    """Apply the verdicts that concern this image, or its tile from `corner`, to its objects.

    No click on the background removes an object that has a click of its own.
    """
    (top, left), (height, width) = corner.tolist(), found.labels.shape
    placed = [(v, (v.point[0] - top, v.point[1] - left)) for v in verdicts]
    placed = [(v, (y, x)) for v, (y, x) in placed if 0 <= y < height and 0 <= x < width]
    due = [
        (verdict, point)
        for verdict, point in placed
        if verdict.is_due(found, point, priors) and verdict.concerns(levelled, point)
    ]
    if not due:
        return found
    labels, classes = found.labels.copy(), found.classes.copy()
    for verdict, point in sorted(due, key=lambda pair: pair[0].label):
        here = labels[point]
        if not verdict.label:
            if not any(
                v.label and labels[p] == here and v.concerns(levelled, p) for v, p in placed
            ):
                labels[labels == here] = 0
        elif here:
            classes[here - 1] = verdict.label
        else:
            pixels = rasterise(verdict.polygon - corner, height, width)
            owners = np.bincount(labels.ravel()[pixels], minlength=2)[1:]
            if 2 * owners.max() > len(pixels):  # the object is there, but stops short of the click
                here = owners.argmax() + 1
            else:
                classes = np.append(classes, verdict.label)
                here = len(classes)
            labels.ravel()[pixels[labels.ravel()[pixels] == 0]] = labels[point] = here
    scores = np.pad(found.scores, (0, len(classes) - len(found.scores)), constant_values=1)
    return Objects(labels, classes, scores).in_use()
