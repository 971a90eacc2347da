"""Synthetic bright fields with eggs (rings), spores (discs) and debris (crosses)."""

import numpy as np
from scipy import ndimage
from skimage import draw

from napari_flim_mbnet import label_boxes
from napari_flim_mbnet.classifier.boxes import boxes_of

KINDS = ("egg", "spore", "debris")
_PITCH = 60


def field(seed, kinds=KINDS * 2):
    """8-bit pixels, the labels of all that is drawn, and the kind of each."""
    rng = np.random.default_rng(seed)
    labels = np.zeros((3 * _PITCH, 3 * _PITCH + 10), np.int32)
    absorbed = np.zeros(labels.shape)
    for label, (kind, place) in enumerate(zip(kinds, rng.permutation(9), strict=False), 1):
        y, x = (np.array(divmod(place, 3)) + 0.5) * _PITCH + rng.uniform(-6, 6, 2)
        turn = rng.uniform(0, np.pi)
        parts = {
            "egg": [(18, 11, turn, 0.5), (14, 7, turn, 0.1)],
            "spore": [(13, 13, 0, 0.4)],
            "debris": [(16, 3, turn, 0.5), (16, 3, turn + 1.4, 0.5)],
        }
        for long, short, angle, dark in parts[kind]:
            pixels = draw.ellipse(y, x, long, short, labels.shape, angle)
            labels[pixels], absorbed[pixels] = label, dark
    light = 200 * (1 - ndimage.gaussian_filter(absorbed, 1)) + rng.normal(0, 2, labels.shape)
    return light.astype(np.uint8), labels, np.array(kinds)


def boxed(seed, kinds=KINDS * 2, **renamed):
    """A field in which everything but the debris has a box."""
    pixels, labels, kinds = field(seed, kinds)
    real = kinds != "debris"
    return label_boxes(pixels, [renamed.get(k, k) for k in kinds[real]], boxes_of(labels)[real])
