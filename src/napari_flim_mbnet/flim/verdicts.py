"""Obey the markers in the images that they were made for, where the network alone does not."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.flim.patches import patches
from napari_flim_mbnet.objects.contours import rasterise
from napari_flim_mbnet.stored import Array, Stored

_VIEW = 9  # samples a side of the picture by which a marked place is recognised


class Verdict(Stored):
    """A marker that the network disagrees with. Positions are in working pixels."""

    point: tuple[int, int]
    label: int
    """0 removes the object at the point. A class adds an object there, or renames it."""
    polygon: Array
    """The outline of the object to add."""
    spacing: int
    view: Array
    """Levelled pixels around the point, so that the verdict holds for this picture alone."""

    @classmethod
    def of(
        cls, levelled: np.ndarray, point: np.ndarray, label: int, polygon: np.ndarray, radius: float
    ) -> "Verdict":
        spacing = max(round(radius / 3), 1)
        view = patches(levelled, point[None], _VIEW, spacing)
        return cls(point=tuple(point), label=label, polygon=polygon, spacing=spacing, view=view)

    def seen_from(self, corner: np.ndarray) -> "Verdict":
        """The verdict in a tile that starts at `corner`."""
        point = tuple(np.subtract(self.point, corner))
        return self.model_copy(update={"point": point, "polygon": self.polygon - corner})

    def concerns(self, levelled: np.ndarray) -> bool:
        if min(self.point) < 0 or not (np.array(self.point) < levelled.shape[1:]).all():
            return False
        view = patches(levelled, np.array([self.point]), _VIEW, self.spacing)
        return bool(np.std(view - self.view) <= 0.05 * np.std(self.view))


def obey(
    verdicts: Sequence[Verdict], levelled: np.ndarray, labels: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """Apply the verdicts that concern this image to `labels`, in place.

    `classes` holds each object's class, from 1. The result is `classes` with the added objects.
    """
    for verdict in sorted(verdicts, key=lambda verdict: verdict.label):
        if not verdict.concerns(levelled):
            continue
        found = labels[verdict.point]
        if not verdict.label:
            labels[labels == found] = 0
        elif found:
            classes[found - 1] = verdict.label
        else:
            pixels = rasterise(verdict.polygon, *labels.shape)
            owners = np.bincount(labels.ravel()[pixels], minlength=2)[1:]
            if 2 * owners.max() > len(pixels):  # the object is there, but stops short of the click
                found = owners.argmax() + 1
            else:
                classes = np.append(classes, verdict.label)
                found = len(classes)
            labels.ravel()[pixels[labels.ravel()[pixels] == 0]] = labels[verdict.point] = found
    return classes


def well_inside(labels: np.ndarray) -> np.ndarray:
    """`labels` without the objects' rims. A background marker on a rim refuses no object."""
    return labels * ndimage.binary_erosion(labels, border_value=1)
