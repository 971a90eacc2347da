"""A label image as the channels that training turns and zooms along with its picture."""

import numpy as np

from napari_flim_mbnet.flim.network.architecture import THICKNESS
from napari_flim_mbnet.flim.network.targets import targets_of

IDENTITY, DISTANCE, HEIGHT, FLOW_DOWN, FLOW_ACROSS, SIZE, KNOWN, FROM_CENTRE = range(8)
"""The channels of a geometry. `SIZE` is the log2 of the object's thickness over the usual one,
and `KNOWN` is the weight of a pixel in the loss."""
OUTSIDE = 8
"""A crop's geometry has this channel more: 1 where it shows the specimen's mirror image."""
IDENTITIES = 1024


def geometry_of(labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The (8, H, W) channels of (H, W) labels on the working grid."""
    targets = targets_of(labels)
    thickness = targets.thickness.clip(2)
    thickness[0] = THICKNESS
    channels = [
        np.where(labels > 0, labels % (IDENTITIES - 1) + 1, 0),
        targets.distance.clip(-60, 60),
        targets.height,
        *targets.flow,
        np.log2(thickness / THICKNESS)[labels],
        known,
        targets.from_centre / thickness[labels],
    ]
    return np.stack(channels, dtype=np.float32, casting="unsafe")


def typical_thickness(thicknesses: np.ndarray) -> float:
    """The median, where thick objects weigh more, so that specks do not decide."""
    ordered = np.sort(thicknesses)
    return float(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)])
