"""What the network is taught in a window: the user's evidence, and around it its own objects."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.segmentation import expand_labels, relabel_sequential

from napari_flim_mbnet.core.segmentation import Segmentation, object_means
from napari_flim_mbnet.flim.network.architecture import THICKNESS
from napari_flim_mbnet.flim.network.geometry import geometry_of
from napari_flim_mbnet.flim.pretrained.inputs import NetworkInput
from napari_flim_mbnet.flim.tuning.windows import RIM, EvidenceWindow

_OWN_WEIGHT = 0.1  # of what the network is sure of, beside 1 for what the user said
_SURE = 0.8  # the mean saliency of a sure object, and one minus that of sure background
_CLICK_SIDE = 5  # working pixels that a click speaks for
_OBJECT_SIDE = round(1.25 * THICKNESS)
_CONTRADICTED = 0.3  # of an own object that the user's evidence covers


class TuningExample(NamedTuple):
    image: np.ndarray
    """(3, h, w), as the body sees it."""
    geometry: np.ndarray
    interest: np.ndarray
    """(h, w) how often a crop should lie at each place."""


def example_of(
    window: EvidenceWindow, own: Segmentation, inputs: NetworkInput, held_out_fold: int
) -> TuningExample:
    """`own` is what the untuned network finds there. The held-out fold has no weight."""
    usable = window.folds != held_out_fold
    if window.complete:
        labels, weights, said = window.outlines, np.ones(usable.shape), usable
    else:
        labels, weights, said = _filled_in(window, own, usable)
    is_wrong = (own.labels > 0) != (labels > 0)
    interest = (0.1 + (labels > 0) + 2 * is_wrong) * said * usable * window.core
    image = inputs.for_body(inputs.normalize(window.pixels, window.brightness))
    geometry = geometry_of(relabel_sequential(labels)[0], weights * usable)
    return TuningExample(image, geometry, interest)


def _filled_in(
    window: EvidenceWindow, own: Segmentation, usable: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels and weights of a partly labelled window, and where the user said something."""
    clicked = np.zeros((2, *usable.shape), bool)
    rows, columns, is_object = window.clicks.T
    clicked[is_object, rows, columns] = True
    on_background, on_objects = ndimage.maximum_filter(clicked, _CLICK_SIDE, axes=(1, 2)) & usable
    outlined, saliency = window.outlines > 0, own.saliency

    def share(mask: np.ndarray) -> np.ndarray:
        """For each pixel, the mean over the own object that it lies in."""
        return np.append(0, object_means(own.labels, mask))[own.labels]

    # A background click deep in an own object refuses that object, as far as a click can reach.
    deep = clicked[0] & usable & (ndimage.minimum_filter(own.labels, _CLICK_SIDE) == own.labels)
    false = (share(deep) > 0) & (share(on_objects | outlined) == 0)
    false &= ndimage.maximum_filter(deep, _OBJECT_SIDE)
    refused = (window.refused | on_background | false) & ~outlined
    contradicted = share(outlined | refused) > _CONTRADICTED
    kept = own.labels * ~(contradicted | refused)
    labels = np.where(kept > 0, kept + window.outlines.max(), 0)
    labels[outlined] = window.outlines[outlined]

    is_clicked = (share(on_objects) > 0) & (kept > 0)
    sure_object = (kept > 0) & (share(saliency) > _SURE) & (share(on_background) == 0) | is_clicked
    sure_outline = (expand_labels(sure_object, RIM) > 0) & (own.labels == 0)
    sure_background = (saliency < 1 - _SURE) & (own.labels == 0)
    weights = _OWN_WEIGHT * (sure_object | sure_outline | sure_background)
    # Where the network misses a clicked object, it is known only that it is wrong.
    missed = on_objects & (labels == 0)
    weights[ndimage.maximum_filter(missed, _OBJECT_SIDE)] = 0
    said = (expand_labels(window.outlines, RIM) > 0) | refused
    weights[said] = 1
    return labels, weights, said | is_clicked
