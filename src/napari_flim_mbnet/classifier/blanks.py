"""Tell bare noise from objects, in an image that was enlarged for the classifier.

Enlarged noise is as coarse as an object, and each window is stretched to full contrast. In the
image's own pixels, though, noise differs as much between neighbours as over the whole box.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.core.segmentation import Segmentation, renumbered

_LEAST_RATIO = 1.3  # of a box's variance to that between neighbours; it is 1 for noise
_SCATTER = 3  # standard errors of that ratio, which matter in a small box


def without_blanks(found: Segmentation, planes: np.ndarray) -> Segmentation:
    """Drop the objects around which the (C, H, W) planes hold nothing but noise."""
    keep = np.zeros(found.count + 1, bool)
    for label, box in enumerate(ndimage.find_objects(found.labels), 1):
        margin = max(part.stop - part.start for part in box) // 4 + 2
        rows, columns = (slice(max(part.start - margin, 0), part.stop + margin) for part in box)
        window = planes[:, rows, columns].astype(float)
        steps = np.hstack([np.diff(window, axis=axis).reshape(len(window), -1) for axis in (1, 2)])
        noise = np.square(steps).sum(axis=1) / max(2 * steps.shape[1], 1)
        least = _LEAST_RATIO + _SCATTER / np.sqrt(window[0].size)
        keep[label] = (window.var(axis=(1, 2)) > least * noise).any()
    return renumbered(replace(found, labels=found.labels * keep[found.labels]))
