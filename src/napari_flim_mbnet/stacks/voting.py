"""What each kind of model contributes to objects in space."""

from collections.abc import Callable, Sequence

import numpy as np

from napari_flim_mbnet.classifier.boxes import boxes_of
from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.core.segmentation import Segmentation, keep_objects
from napari_flim_mbnet.io.models import Model
from napari_flim_mbnet.stacks.slabs import StructureSize
from napari_flim_mbnet.stacks.stitching import StackShape


def build_of(model: Model, grain: StructureSize, zoom: float, diameter: float | None) -> StackShape:
    """What a model's objects are like in a stack, one of whose pixels is `zoom` of the model's."""

    def build(widths: Sequence[float]) -> StackShape:
        kinds = [[index] for index in range(len(model.class_names))]
        return StackShape(grain.thickness_at(min(widths) / zoom), max(widths) / zoom, kinds)

    if model.kind == "mbnet":
        return build([diameter or model.diameter])
    if model.kind == "classifier":
        return build(list(model.detector.prior.usual))
    if finder := model.finder:
        widths = [2 * prior.radius * finder.inputs.factor for prior in finder.priors]
        return build(widths)._replace(kinds=[[n - 1 for n in p.labels] for p in finder.priors])
    # The paper's scores are relative to the most salient thing in view, and tell of no doubt.
    areas = model.settings.min_area, model.settings.max_area
    return build([np.sqrt(4 / np.pi * area) for area in areas])._replace(sure=0.1)


def verify_stack(
    checker: ClassifierModel,
    found: Segmentation,
    classify: Callable[[int, np.ndarray], np.ndarray],
    stride: int,
) -> Segmentation:
    """Drop the artifacts among (Z, H, W) objects, and give the rest a class and a score.

    An object's sections vote by their areas. Its small ends look like no object, and abstain.
    """
    areas = np.array([np.bincount(p.ravel(), minlength=found.count + 1)[1:] for p in found.labels])
    # The planes are counted from each object's largest section, so that a thin one has a vote.
    asked = (np.arange(len(areas))[:, None] - areas.argmax(axis=0)) % stride == 0
    asked &= 2 * areas > areas.max(axis=0)
    votes = np.zeros((found.count, 1 + len(checker.class_names)))
    for z in np.flatnonzero(asked.any(axis=1)).tolist():
        boxes = boxes_of(keep_objects(found.labels[z], asked[z]))
        votes[asked[z]] += classify(z, boxes) * areas[z, asked[z], None]
    return checker.sort(found, votes / votes.sum(axis=1, keepdims=True))
