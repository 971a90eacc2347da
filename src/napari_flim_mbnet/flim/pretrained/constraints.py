"""Obey the clicks in the images that they were made in, where the network alone does not."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field, NonNegativeInt
from scipy.special import expit

from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.segmentation import object_areas
from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.core.tiling import Tile
from napari_flim_mbnet.flim.network.architecture import FOREGROUND, HEIGHT, THICKNESS
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.flim.pretrained.objects import Click, WorkingObjects, candidates
from napari_flim_mbnet.flim.pretrained.windows import WindowedImage

_VIEW = 5  # samples a side, which span one thickness
_RIM = 0.5  # a background click at a lower height only says that the outline is too wide
_REACH = round(3 * THICKNESS)  # working pixels around a click in which its object is sought
_FAINTER = 1.0  # a missed object holds the pixels whose logit is at most so far below the click's


class ClickConstraint(Stored):
    point: tuple[NonNegativeInt, NonNegativeInt]
    label: NonNegativeInt
    """0 is background, and classes count from 1."""
    view: tuple[float, ...] = Field(min_length=_VIEW**2, max_length=_VIEW**2)
    """The standardised pixels around it, by which the image is known again."""

    @classmethod
    def at(cls, image: WindowedImage, click: Marker, thickness: float) -> "ClickConstraint":
        point = (click.pixels[0] - image.corner).clip(0, np.subtract(image.planes.shape[1:], 1))
        view = _view(image.planes, point, thickness).round(2)
        return cls(point=tuple(point.tolist()), label=click.label, view=tuple(view.tolist()))

    def is_in(self, planes: np.ndarray, tile: Tile | None, thickness: float) -> bool:
        point = np.subtract(self.point, tile.corner if tile else 0)
        if not ((point >= 0) & (point < planes.shape[1:])).all():
            return False
        view = _view(planes, point, thickness)
        return bool(view.any() and np.linalg.norm(view - self.view) < 0.05 * _VIEW)


def _view(planes: Array, point: np.ndarray, thickness: float) -> np.ndarray:
    offsets = (np.arange(_VIEW) - _VIEW // 2) * max(round(thickness / _VIEW), 1)
    last = np.subtract(planes.shape[1:], 1)
    rows, columns = np.minimum(np.maximum(point + offsets[:, None], 0), last).T
    window = planes[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    pixels = window[:, rows[:, None] - rows[0], columns - columns[0]].mean(axis=0, dtype=float)
    pixels = pixels.ravel() - pixels.sum() / pixels.size
    return pixels * _VIEW / (np.linalg.norm(pixels) or 1)


def obey(clicks: Sequence[Click], found: WorkingObjects, maps: np.ndarray) -> WorkingObjects:
    """Each object click lies in an object. No background click lies deep in an unclicked one."""
    if not clicks:
        return found
    refused = np.zeros(len(found.scores) + 1, bool)
    for point, label in sorted(clicks, key=lambda click: click[1]):
        if label or expit(maps[HEIGHT][point]) > _RIM:
            refused[found.labels[point]] = not label
    labels, scores = found.kept(~refused[1:])
    for point, label in clicks:
        if label and not labels[point] and not _touch(labels, point):
            window, mask = object_at(maps, point)
            labels[window][mask & (labels[window] == 0)] = len(scores) + 1
            scores = np.append(scores, 1.0)
    return WorkingObjects(labels, scores)


def _touch(labels: np.ndarray, point: tuple[int, int]) -> bool:
    """Give a click just outside an outline to that object, if there is one."""
    near = labels[_around(point, 2)]
    labels[point] = np.argmax(object_areas(near)) + 1 if near.any() else 0
    return bool(labels[point])


def object_at(maps: np.ndarray, point: tuple[int, int]) -> tuple[tuple[slice, ...], np.ndarray]:
    """A window and the mask in it of the object under a click, however doubtful that object is.

    Where the network sees nothing with an outline, it is a small disk.
    """
    window = _around(point, _REACH)
    local, inner = maps[:, *window], tuple(p - w.start for p, w in zip(point, window, strict=True))
    labels = candidates(local, min(local[FOREGROUND][inner] - _FAINTER, 0))
    mask = labels == labels[inner]
    if labels[inner] and mask.sum() < _REACH**2:
        return window, mask
    rows, columns = np.indices(labels.shape)
    return window, np.hypot(rows - inner[0], columns - inner[1]) <= THICKNESS / 4


def _around(point: tuple[int, int], reach: int) -> tuple[slice, ...]:
    return tuple(slice(max(place - reach, 0), place + reach + 1) for place in point)
