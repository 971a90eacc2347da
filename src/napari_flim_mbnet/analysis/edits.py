"""Edit labels by hand, and turn any edit into corrections.

Labels are (Z, H, W). A path is (N, 2) rows and columns, drawn in the plane `z`.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from scipy import ndimage
from skimage import draw, measure

from napari_flim_mbnet.analysis.corrections import ERASED
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.settings.classifier import ARTIFACT

_LEAST_PIECE = 0.1  # of an object that was cut; a smaller piece is a crumb


def line(path: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns that a path crosses in an image."""
    corners = np.rint(np.concatenate([path[:1], path])).astype(int)
    pixels = np.concatenate([draw.line(*a, *b) for a, b in pairwise(corners)], axis=1).T
    rows, columns = pixels[((pixels >= 0) & (pixels < shape[-2:])).all(axis=1)].T
    return rows, columns


def _crossed(labels: np.ndarray, z: int, path: np.ndarray) -> np.ndarray:
    return np.setdiff1d(labels[z][line(path, labels.shape)], 0)


def delete(labels: np.ndarray, z: int, path: np.ndarray) -> np.ndarray:
    """Without the objects that the path touches."""
    if not len(crossed := _crossed(labels, z, path)):
        raise InputError("There is no object there. Click inside the one to delete.")
    return labels * ~np.isin(labels, crossed)


def merge(labels: np.ndarray, z: int, path: np.ndarray) -> np.ndarray:
    """With the objects that the path touches as one."""
    if len(crossed := _crossed(labels, z, path)) < 2:
        raise InputError("To merge objects, drag from inside one into the other.")
    return np.where(np.isin(labels, crossed), crossed[0], labels)


def add(labels: np.ndarray, z: int, path: np.ndarray) -> np.ndarray:
    """With an object inside the path. A click gives a disk as large as the other objects."""
    plane = labels[z]
    if np.ptp(path, axis=0).min() >= 2:
        pixels = draw.polygon(path[:, 0], path[:, 1], plane.shape)
    elif plane.any():
        area = np.median(np.unique(plane[plane > 0], return_counts=True)[1])
        pixels = draw.disk(tuple(path.mean(axis=0)), np.sqrt(area / np.pi), shape=plane.shape)
    else:
        raise InputError("Drag around the new object, to draw its outline.")
    free = plane[pixels] == 0
    if 2 * free.sum() <= len(free):
        raise InputError("Another object is there. Split it or delete it first.")
    drawn = np.zeros(plane.shape, bool)
    drawn[pixels] = free
    pieces, edited = measure.label(drawn), labels.copy()  # a neighbour may cut off a sliver
    edited[z, pieces == np.bincount(pieces[drawn]).argmax()] = labels.max() + 1
    return edited


def redraw(
    labels: np.ndarray, z: int, label: int, pixels: np.ndarray, inside: np.ndarray
) -> np.ndarray:
    """With an object on those of the (N, 2) `pixels` that are free and hang on a point `inside`."""
    edited = labels.copy()
    plane = edited[z]
    plane[plane == label] = 0
    pixels, inside = (p[((p >= 0) & (p < plane.shape)).all(axis=1)] for p in (pixels, inside))
    drawn = np.zeros(plane.shape, bool)
    drawn[*pixels.T] = True
    pieces = measure.label(drawn & (plane == 0))
    plane[np.isin(pieces, pieces[*inside.T]) & (pieces > 0)] = label
    return edited


def split(labels: np.ndarray, z: int, path: np.ndarray) -> np.ndarray:
    """With the objects cut, through all planes, that the path runs right across."""
    knife = np.zeros(labels.shape[1:], bool)
    knife[line(path, labels.shape)] = True
    edited, boxes = labels.copy(), ndimage.find_objects(labels)
    for label in _crossed(labels, z, path):
        box = boxes[label - 1]
        inside = labels[box] == label
        pieces = _pieces(inside & ~knife[box[1:]], inside)
        for piece in range(2, pieces.max() + 1):
            edited[box][pieces == piece] = edited.max() + 1
    if edited.max() == labels.max():
        raise InputError("To split an object, drag right across it, from outside to outside.")
    return edited


def _pieces(remains: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Share out `whole` among the sizeable pieces of `remains`, numbered from 1."""
    pieces = measure.label(remains, connectivity=1)
    sizeable = np.bincount(pieces.ravel()) >= _LEAST_PIECE * remains.sum()
    sizeable[0] = False
    if sizeable.sum() < 2 or not remains.any():
        return whole.astype(int)
    pieces = (np.cumsum(sizeable) * sizeable)[pieces]
    nearest = ndimage.distance_transform_edt(pieces == 0, None, False, True)
    return pieces[*nearest] * whole


def _dabs(inside: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Number an object 1, and what was painted with its label elsewhere from 2."""
    pieces = measure.label(inside)
    fresh = np.bincount(pieces.ravel(), known.ravel())[1:] == 0
    numbers = np.where(fresh, np.cumsum(fresh) + (not fresh.all()), 1)
    return np.append(0, numbers)[pieces]


def as_patches(
    before: np.ndarray, after: np.ndarray, classes: Mapping[int, str], usual: str
) -> tuple[np.ndarray, list[str]]:
    """An edit as patches and their classes, for `Corrections.under`.

    Each object that changed becomes the user's, with its class or else the `usual` one. One that
    was rubbed out whole is an artifact, one that was rubbed through is two, and a separate dab of
    paint is an object of its own.
    """
    changed = before != after
    rubbed = changed & (after == 0)
    patches, names = rubbed.astype(np.int32), [ERASED]
    old, new = ndimage.find_objects(before), ndimage.find_objects(after)
    for label in np.setdiff1d([before[changed], after[changed]], 0).tolist():
        if label <= len(new) and (box := new[label - 1]):
            inside = after[box] == label
            was_cut = (before[rubbed] == label).any()
            pieces = _pieces(inside, inside) if was_cut else _dabs(inside, before[box] > 0)
            patches[box][inside] = pieces[inside] + len(names)
            origin = int(np.bincount(before[box][inside]).argmax())  # a split keeps the class
            names += [classes.get(label) or classes.get(origin) or usual] * pieces.max()
        else:
            box = old[label - 1]
            inside = before[box] == label
            if rubbed[box][inside].all():
                names.append(ARTIFACT)
                patches[box][inside] = len(names)
    return patches, names
