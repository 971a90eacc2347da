"""The objects' thickness, from the user's outlines."""

from collections.abc import Sequence

import numpy as np

from napari_flim_mbnet.flim.network.geometry import typical_thickness
from napari_flim_mbnet.flim.pretrained import sizing

# The objects that a user corrects are often odd ones, so a few of them tell nothing.
_FEWEST_IN_A_PLANE, _FEWEST = 3, 6
_REFUTED, _REFUTED_BY_ODD_ONES = 0.4, 1.1  # octaves

_VARIED = 0.7  # octaves between the objects of two images, past which sizes vary


def plane_thickness(outlines: Sequence[float]) -> float | None:
    """From the thicknesses of one plane's outlines, if they are enough."""
    if len(outlines) < _FEWEST_IN_A_PLANE:
        return None
    return sizing.rounded(typical_thickness(np.array(outlines)))


def common_thickness(
    planes: Sequence[Sequence[float]], guess: float | None, are_typical: bool
) -> float | None:
    """From each plane's thicknesses, or None if the planes plainly differ.

    The `guess` from the markers stays unless the outlines refute it. Every change of the zoom
    changes objects all over the image, and the user would see a correction do harm.
    """
    outlines = [thickness for plane in planes for thickness in plane]
    if len(outlines) < _FEWEST:
        return guess
    common = sizing.rounded(typical_thickness(np.array(outlines)))
    offset = abs(np.log2(guess / common)) if guess else np.inf
    if not are_typical and offset < _REFUTED_BY_ODD_ONES:
        return guess
    thicknesses = [thickness for thickness in map(plane_thickness, planes) if thickness]
    if any(abs(np.log2(thickness / common)) > _VARIED for thickness in thicknesses):
        return None
    return guess if offset < _REFUTED else common
