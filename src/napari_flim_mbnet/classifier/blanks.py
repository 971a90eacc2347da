"""Tell bare noise from objects, in an image that was enlarged for the classifier.

Enlarged noise is as coarse as an object, and each window is stretched to full contrast. In the
image's own pixels, though, noise differs as much between neighbours as over the whole box.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.objects.segmentation import Segmentation, renumbered

_LEAST_RATIO = 1.5  # of a box's variance to that between neighbours; it is 1 for noise


def without_blanks(found: Segmentation, planes: np.ndarray) -> Segmentation:
    """Drop the objects around which the (C, H, W) planes hold nothing but noise."""
    keep = np.zeros(found.count + 1, bool)
    for label, box in enumerate(ndimage.find_objects(found.labels), 1):
        margin = max(part.stop - part.start for part in box) // 4 + 1
        rows, columns = (slice(max(part.start - margin, 0), part.stop + margin) for part in box)
        window = planes[:, rows, columns].astype(float)
        steps = np.square(np.diff(window, axis=2)).sum(axis=(1, 2)) / window[0].size / 2
        keep[label] = (window.var(axis=(1, 2)) > _LEAST_RATIO * steps).any()
    return renumbered(replace(found, labels=found.labels * keep[found.labels]))
