"""The baseline: the random-forest pixel classifier of ilastik and Labkit, with a watershed."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from skimage import color, feature, morphology, segmentation
from sklearn.ensemble import RandomForestClassifier

from napari_flim_mbnet import Image, Markers, Segmentation
from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.core.segmentation import keep_objects, object_areas, object_means
from napari_flim_mbnet.flim.patches import Marker

_CLICK_RADIUS = 3
_SIZES = (0.25, 4)  # times the median area


def features(image: Image) -> np.ndarray:
    """(H, W, F) multiscale features of Lab, or of percentile-scaled grey."""
    pixels = np.moveaxis(image.planes(), 0, -1)
    if pixels.shape[-1] == 3:
        pixels = color.rgb2lab(pixels) / 100
    else:
        low, high = np.percentile(pixels, [1, 99.8])
        pixels = (pixels - low) / max(high - low, 1e-9)
    return feature.multiscale_basic_features(
        pixels.astype(np.float32), sigma_min=1, sigma_max=16, channel_axis=-1
    )


class Forest:
    """100 trees on all cores. Unlike FLIM, it is told the true median area of an object."""

    def __init__(
        self, marked: Sequence[tuple[np.ndarray, Markers]], area: float, touching: bool
    ) -> None:
        """Learn from (features, markers) pairs. `touching` turns the watershed on."""
        self.area, self.touching = area, touching
        names = {str(label) for _, markers in marked for label in markers.labels}
        self.class_names = tuple(sorted(names - {BACKGROUND}))
        rows, labels = [], []
        for stack, markers in marked:
            for marker_id in np.unique(markers.ids):
                own = markers.ids == marker_id
                disk = Marker(0, markers.points[own], 0).as_disk(_CLICK_RADIUS, stack.shape[:2])
                rows.append(stack[*disk.pixels.T])
                labels += [(BACKGROUND, *self.class_names).index(markers.labels[own][0])] * len(
                    rows[-1]
                )
        self.trees = RandomForestClassifier(100, n_jobs=-1, random_state=0)
        self.trees.fit(np.concatenate(rows), labels)

    def segment(self, stack: np.ndarray) -> Segmentation:
        votes = self.trees.predict_proba(stack.reshape(-1, stack.shape[-1]))
        votes = votes.reshape(*stack.shape[:2], -1)
        saliency = 1 - votes[..., 0]
        mask = ndimage.binary_fill_holes(ndimage.binary_opening(saliency > 0.5, morphology.disk(2)))
        labels = ndimage.label(mask)[0]
        if self.touching:
            depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), 1)
            spacing = round(0.7 * np.sqrt(self.area / np.pi))
            peaks = (depth == ndimage.maximum_filter(depth, 2 * spacing + 1)) & mask
            labels = segmentation.watershed(-depth, ndimage.label(peaks)[0], mask=mask)
        areas = object_areas(labels) / self.area
        labels = keep_objects(labels, (areas >= _SIZES[0]) & (areas <= _SIZES[1]))
        parts = len(self.class_names)
        labels = (labels > 0) * ((labels - 1) * parts + votes[..., 1:].argmax(axis=-1) + 1)
        present = object_areas(labels) > 0
        labels = keep_objects(labels, present)
        classes = np.flatnonzero(present) % parts
        return Segmentation(
            labels, classes, object_means(labels, saliency), self.class_names, saliency
        )
