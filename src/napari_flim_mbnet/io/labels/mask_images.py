"""Masks that are pictures: grey or coloured, with any value as their background."""

from pathlib import Path

import numpy as np
from skimage import measure

from napari_flim_mbnet.core.errors import InputError, warn
from napari_flim_mbnet.io.folders.side_files import is_patchy
from napari_flim_mbnet.io.images import read_label_samples, whole_labels

_WHITES = (2**8 - 1, 2**16 - 1)
_FEWEST_HOLES = 3  # that make a sheet look like a background with objects in it


def read_mask_image(path: Path) -> np.ndarray:
    """(T,)(Z,)Y,X whole numbers, with 0 as the background."""
    samples = read_label_samples(path)
    coloured = False
    if samples.shape[-1] in (3, 4) and samples.dtype.kind == "u":
        samples = _without_alpha(samples)
        coloured = bool(np.ptp(samples, axis=-1).any())
    whites: tuple[int, ...] = _WHITES
    if coloured:
        brightest = np.iinfo(samples.dtype).max
        weights = (brightest + 1) ** np.arange(3)
        values, whites = samples @ weights, (brightest * int(weights.sum()),)
    else:
        values = whole_labels(samples, path)
    if is_patchy(values, named=True) is False:
        raise InputError(
            f"{path} looks like a photograph or an overlay, but a mask has one value or colour "
            "for each object. Give the masks, or name them such as image_masks.png."
        )
    background = _background(values, whites, path)
    if not coloured:
        return values if background == 0 else _swapped(values, background)
    _, numbers = np.unique(values, return_inverse=True)
    labels = np.where(values == background, 0, numbers + 1)
    # Programs that run out of colours use each for many objects.
    pieces = measure.label(labels)
    return pieces if pieces.max() > 1.5 * numbers.max() else labels


def _without_alpha(samples: np.ndarray) -> np.ndarray:
    """What is transparent becomes black. Objects that are painted black have only their alpha."""
    colours, alpha = samples[..., :3], samples[..., 3:]
    if not alpha.size or alpha.min() > 0:
        return colours
    painted = colours * (alpha > 0)
    return painted if painted.any() else alpha


def _swapped(values: np.ndarray, background: int) -> np.ndarray:
    return np.where(values == background, 0, np.where(values == 0, background, values))


def _background(values: np.ndarray, whites: tuple[int, ...], path: Path) -> int:
    """It is 0, unless another value covers most of the border and surrounds the objects.

    A warning names the folder, so that it is shown once for all its masks.
    """
    border = np.concatenate([values[..., [0, -1], :].ravel(), values[..., [0, -1]].ravel()])
    levels, counts = np.unique(border, return_counts=True)
    outer = int(levels[counts.argmax()])
    if outer == 0:
        return 0
    around = values == outer
    # Without any 0, even the background of a dense field is larger than a usual object.
    if counts.max() <= len(border) / 2 and (values.min() == 0 or around.mean() < 0.25):
        return 0
    if values.min() == 0:
        covers = around.mean() > 0.5 and measure.label(~around).max() >= _FEWEST_HOLES
        if not covers and around.mean() < 0.9:
            return 0
        if outer not in whites:  # a confluent sheet with gaps looks so; programs invert to white
            warn(
                f"In a mask of {path.parent}, the value {outer} surrounds patches of 0, and is "
                "read as an object. If it is the background, save the masks with 0 there."
            )
            return 0
    warn(
        f"In the masks of {path.parent}, the value or colour that surrounds the objects is not 0, "
        "and is read as the background. If it is an object, save them with 0 as the background "
        "and objects from 1."
    )
    return outer
