"""Fine-tune the pretrained network on the user's outlines and corrections."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import Markers
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.pretrained.model import PretrainedFlimModel
from napari_flim_mbnet.flim.tuning.evidence import Evidence, plane_of
from napari_flim_mbnet.flim.tuning.guard import Tuner
from napari_flim_mbnet.flim.tuning.quality import Quality
from napari_flim_mbnet.flim.tuning.windows import TrainingPlane
from napari_flim_mbnet.io.folders import Images, find_images
from napari_flim_mbnet.io.labels.masks import read_masked
from napari_flim_mbnet.pipeline.model_input import resampled
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.workflows.train import Marked, TrainingSet, read_marked, tuned_weights


class Tuning(NamedTuple):
    model: PretrainedFlimModel
    quality: Quality
    """On evidence that the network did not learn from."""
    outcome: str
    """A sentence on whether the network was tuned, and if not, why."""


def tune(
    evidence: Sequence[Marked],
    settings: FlimSettings | None = None,
    progress: Progress = silent,
    *,
    rival: Model | None = None,
    memory: Memory | None = None,
) -> Tuning:
    """As `learn`, and then fine-tune the network. The same evidence gives the same model.

    A fifth of the evidence is held out. The tuned network is kept only if it does at least as well
    there as the pretrained one, and as that of the `rival`, a model from an earlier tuning.
    """
    settings, memory = settings or FlimSettings(), memory or Memory()
    if settings.decoder != "learned":
        raise InputError(
            f"The {settings.decoder} decoder learns from markers alone, and not from outlines. "
            "Use the default settings, or leave the masks out."
        )
    training = TrainingSet(evidence, settings, memory)
    untuned = training.learn(progress)
    assert isinstance(untuned, PretrainedFlimModel)

    planes, scales = [], []
    for plane, (pixels, name), zoom, outlined in zip(
        training.planes, training.pixels, training.zooms, training.thicknesses, strict=True
    ):
        diameter = (outlined or untuned.find_diameter(pixels)) if untuned.sizes_vary else None
        scale = untuned.thickness / (diameter or untuned.thickness)
        index, t, z = plane.place
        corrections = plane_of(training.evidence[index].corrections, t, z)
        if scale != 1:
            pixels, name = resampled(pixels, (scale, scale)), (name, scale)
        planes.append(TrainingPlane(pixels, name, corrections, (zoom[0] * scale, zoom[1] * scale)))
        scales.append(scale)
    markers = [
        marker._replace(pixels=np.floor((marker.pixels + 0.5) * scales[marker.image]).astype(int))
        for marker in training.markers
    ]
    tuner = Tuner(planes, markers, untuned.thickness, settings, memory, progress)
    weights, quality, outcome = tuner.choose(tuned_weights(rival))
    if not weights.tuned:
        return Tuning(untuned, quality, outcome)
    model = training.learn(progress, untuned.model_copy(update={"weights": weights}))
    assert isinstance(model, PretrainedFlimModel)
    return Tuning(model, quality, outcome)


def read_evidence(
    images: Images,
    markers: str | Path | None = None,
    masks: str | Path | None = None,
    partly_labelled: bool = False,
    class_names: Sequence[str] = (),
) -> dict[str, Evidence]:
    """By name, the images of a file, folder or glob that have markers, a mask, or both."""
    files = find_images(images)
    marked = read_marked(files, markers, class_names) if markers else {}
    evidence = {name: Evidence(*pair) for name, pair in marked.items()}
    for name, (image, mask) in (read_masked(files, masks) if masks else {}).items():
        image_markers = (
            marked[name][1] if name in marked else Markers.from_points([], [], str(masks))
        )
        evidence[name] = Evidence.from_mask(image, mask, image_markers, partly_labelled)
    return {name: evidence[name] for name in files if name in evidence}
