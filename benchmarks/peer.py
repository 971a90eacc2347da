"""A real peer: APOC's object segmenter, with the features that its napari widget starts with.

It needs `apoc`, and an OpenCL driver such as Debian's `pocl-opencl-icd`, which uses all cores.
"""

from collections.abc import Sequence
from pathlib import Path

import apoc
import numpy as np
from skimage import draw

import napari_flim_mbnet as fm
from napari_flim_mbnet.core.markers import BACKGROUND, OBJECT


class Apoc:
    def __init__(self, marked: Sequence[tuple[fm.Image, fm.Markers]], scratch: Path) -> None:
        (scratch / "apoc.cl").unlink(missing_ok=True)
        self.trees = apoc.ObjectSegmenter(str(scratch / "apoc.cl"), positive_class_identifier=2)
        for index, (image, markers) in enumerate(marked):
            painted = np.zeros(image.shape, np.int32)
            for point, label in zip(markers.points, markers.labels, strict=True):
                painted[draw.disk(point, 3, shape=image.shape)] = 1 + (label != BACKGROUND)
            features = apoc.PredefinedFeatureSet.small_quick.value
            self.trees.train(features, painted, list(image.planes()), continue_training=index > 0)

    def segment(self, image: fm.Image) -> fm.Segmentation:
        labels = np.asarray(self.trees.predict(list(image.planes()))).astype(np.int32)
        count = labels.max()
        return fm.Segmentation(labels, np.zeros(count, int), np.ones(count), (OBJECT,), labels > 0)
