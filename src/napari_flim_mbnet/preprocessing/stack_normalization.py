"""Normalize the planes of a stack together."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.preprocessing.normalization import Normalization

_TERM_MEANS = (1, 0, 0, 1 / 3, 1 / 3, 0)  # of a `Normalization.surface`, over the image
_DIMMEST = 1 / 3  # of the stack's contrast; a fainter plane is stretched no further


def pool_normalizations(planes: Sequence[Normalization], thickness: float) -> list[Normalization]:
    """The normalizations of evenly spaced planes, each pooled with those around it.

    Objects span `thickness` of these planes. Dimming with depth is made up for, while the haze
    above an object stays faint, and a dark hollow in a few planes does not bend their background.
    """
    # A few planes that look empty or bleached are the ends of the specimen, and no damage.
    if np.mean([plane.first_gain is not None for plane in planes]) < 0.5:
        planes = [
            plane if plane.first_gain is None else plane._replace(gain=plane.first_gain)
            for plane in planes
        ]
    contrasts = np.array([1 / plane.gain if plane.gain else 0 for plane in planes])
    contrasts = ndimage.percentile_filter(contrasts, 75, 2 * round(max(thickness, 2)) + 1)
    contrasts = ndimage.gaussian_filter(contrasts, thickness / 4)
    contrasts = np.maximum(contrasts, _DIMMEST * contrasts.max())
    surfaces = np.array([plane.surface for plane in planes])
    smoothed = ndimage.gaussian_filter(surfaces, 2 * (thickness - 1), axes=0)
    # The background's mean stays the plane's own, since haze and flicker change it fast.
    smoothed[:, 0] += np.einsum("t,ztc->zc", _TERM_MEANS, surfaces - smoothed)
    return [
        plane._replace(
            surface=surface, gain=1 / float(contrast) if plane.gain and contrast else 0.0
        )
        for plane, surface, contrast in zip(planes, smoothed, contrasts, strict=True)
    ]
