"""Bring labelled images onto the working grid, with the maps that a network learns from them."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage

from napari_flim_mbnet.core.segmentation import object_areas
from napari_flim_mbnet.mbnet.batches import TrainingSample
from napari_flim_mbnet.mbnet.examples import (
    Example,
    around_objects,
    contacts,
    coverage,
    heights,
    instances,
)
from napari_flim_mbnet.mbnet.grids import resize_labels, shrink_labels, square_input
from napari_flim_mbnet.preprocessing.binning import Shrunk, shrink
from napari_flim_mbnet.preprocessing.normalization import Normalizer
from napari_flim_mbnet.preprocessing.repair import Repair
from napari_flim_mbnet.settings.mbnet import MbnetSettings

_EMPHASIS = 1.0  # the added weight of the pixels that decide a count: contacts and small objects
_SMALL = 0.2  # of the typical area


def learn_normalizer(examples: Sequence[Example], diameter: float, factor: int) -> Normalizer:
    """Objects are bright if they outshine the rest of their images."""
    images, votes = [], 0.0
    for example in examples:
        masked = Repair.of(example.planes, diameter).masked(example.planes)
        images.append(shrink(masked[:], factor))
        grey = images[-1].mean(axis=0)
        imaged, is_object = ~np.isnan(grey), shrink_labels(example.mask, factor) > 0
        objects, background = grey[imaged & is_object], grey[imaged & ~is_object]
        if objects.size and background.size:
            votes += np.sign(objects.mean() - background.mean())
    return Normalizer.learn(images, 1 if votes >= 0 else -1)


def make_sample(
    example: Example,
    settings: MbnetSettings,
    diameter: float,
    factor: int,
    normalizer: Normalizer | None,
) -> TrainingSample:
    """One example as the network trains on it. `diameter` is in image pixels."""
    known = np.ones(example.mask.shape, bool) if example.known is None else example.known
    if normalizer is None:
        image = square_input(example.planes, settings.input_size)
        mask, known = (resize_labels(array, image.shape[1:]) for array in (example.mask, known))
        imaged = np.ones_like(known)
        diameter *= np.sqrt(mask.size / example.mask.size)
    else:
        repair = Repair.of(example.planes, diameter)
        normalization = normalizer.normalization_of(Shrunk(repair.masked(example.planes), factor))
        image = normalization.apply(shrink(repair.filled(example.planes)[:], factor))
        mask, known = example.mask, shrink_labels(known, factor)
        imaged = shrink_labels(repair.area.mask(example.planes, *map(range, mask.shape)), factor)
        diameter /= factor
    foreground = coverage(mask, factor)
    if settings.partly_labelled and example.known is None:
        known = around_objects(foreground > 0.5, diameter)
    known = known & imaged

    labels = instances(mask, factor)
    height, decisive = np.zeros_like(foreground), np.zeros_like(known)
    if settings.separate:
        height = heights(labels)
        small = np.append(False, object_areas(labels) < _SMALL * np.pi / 4 * diameter**2)
        decisive = contacts(labels) | ndimage.maximum_filter(small[labels], 3)
    weight = known * (1 + _EMPHASIS * decisive)
    maps = np.concatenate([image, [foreground, height, weight]], dtype=np.float32)
    groups = (known, known & (foreground > 0), known & decisive)
    places = [np.flatnonzero(group).astype(np.int32) for group in groups]
    return TrainingSample(torch.from_numpy(maps), places, labels, diameter)
