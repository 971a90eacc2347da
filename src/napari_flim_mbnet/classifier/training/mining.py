"""Artifacts from between the boxes: windows at random, and the network's own false finds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.classifier.boxes import around, centres, iou, sizes
from napari_flim_mbnet.classifier.detection import Detector
from napari_flim_mbnet.classifier.examples import Examples, Labelled, cut_examples, fingerprint
from napari_flim_mbnet.classifier.pyramid import Pyramid
from napari_flim_mbnet.classifier.training.augmentations import Rng
from napari_flim_mbnet.core.progress import Progress

_MOST_FIELDS = 24  # these four bound a pass, so that its time does not grow with the data
_STARTS = 5000
_FALSE_FINDS = 96
_RANDOM_WINDOWS = 480
_NEAR = 0.25  # the IoU above which a window may show a boxed object


class Ground(NamedTuple):
    """A field to mine, the boxes that are off limits, and which of those are surely objects."""

    field: Labelled
    taken: np.ndarray
    objects: np.ndarray


def mine(
    grounds: Sequence[Ground], detector: Detector, rng: Rng, progress: Progress, hard: bool = False
) -> list[Examples]:
    """One pass over some of the fields, for false finds if `hard` and else for random windows."""
    chosen = rng.permutation(len(grounds))[:_MOST_FIELDS]
    mined = []
    for done, index in enumerate(chosen):
        progress(done, len(chosen), "Mining artifacts")
        ground = grounds[index]
        planes = ground.field.read()
        pyramid = Pyramid(planes)
        if hard:
            boxes = _false_finds(pyramid, ground, detector, _STARTS // len(chosen), rng)
            boxes = boxes[: _FALSE_FINDS // len(chosen)]
        else:
            count = _RANDOM_WINDOWS // len(chosen)
            size = rng.choice(detector.sizes, (4 * count, 1))
            boxes = around(rng.random((4 * count, 2)) * planes.shape[1:], size)
            boxes = boxes[_clear(boxes, ground.taken)][:count]
        labels, framing, settings = np.zeros(len(boxes)), detector.framing, detector.settings
        mined.append(
            cut_examples(pyramid, fingerprint(planes), boxes, labels, framing, settings, 1 + hard)
        )
    return mined


def _false_finds(
    pyramid: Pyramid, ground: Ground, detector: Detector, most: int, rng: Rng
) -> np.ndarray:
    starts = rng.permutation(detector.starts(pyramid.shape))[:most]
    finds = detector.search(pyramid, starts[_clear(starts, ground.taken)])
    false = _clear(finds.boxes, ground.taken)
    if len(ground.objects):
        # What is as convincing as the boxed objects is more likely an object that has no box.
        known = detector.look(pyramid, rng.permutation(ground.objects)[:32]).scores
        false &= finds.scores < max(known.min(), 0.3)
    return finds.boxes[false]


def _clear(boxes: np.ndarray, taken: np.ndarray) -> np.ndarray:
    squares = [around(centres(some), sizes(some)[:, None]) for some in (boxes, taken)]
    return iou(*squares).max(axis=1, initial=0) < _NEAR
