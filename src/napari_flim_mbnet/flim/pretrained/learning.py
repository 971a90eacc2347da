"""Learn the default model from markers: the objects' thickness, and the FLIM layer's kernels."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from napari_flim_mbnet.core.lazy import Array, evenly
from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.model import FeaturePoint
from napari_flim_mbnet.flim.network.weights import NetworkWeights, pretrained_weights
from napari_flim_mbnet.flim.patches import Marker, clicks_of
from napari_flim_mbnet.flim.pretrained import sizing
from napari_flim_mbnet.flim.pretrained.clicked_objects import clicked_objects, kinds_of, scoring_of
from napari_flim_mbnet.flim.pretrained.constraints import ClickConstraint
from napari_flim_mbnet.flim.pretrained.inputs import Brightness, NetworkInput, measure_brightness
from napari_flim_mbnet.flim.pretrained.kernels import kernels_of
from napari_flim_mbnet.flim.pretrained.model import PretrainedFlimModel
from napari_flim_mbnet.flim.pretrained.windows import WindowedImage
from napari_flim_mbnet.preprocessing.repair import Repair
from napari_flim_mbnet.settings.flim import FlimSettings

_GUESSED_SIZE = 100.0  # pixels across an object, until that is known
_MOST_CONSTRAINTS = 1000
_STAGES = ("Finding the objects' size", "Taking kernels from the markers")


def learn_pretrained_model(
    marked: Sequence[tuple[Array, Hashable]],
    markers: Sequence[Marker],
    class_names: tuple[str, ...],
    settings: FlimSettings,
    memory: Memory,
    progress: Progress = silent,
    weights: NetworkWeights | None = None,
) -> PretrainedFlimModel:
    """As `learn_flim`. The `weights` are the pretrained ones, unless others are given."""
    weights, stage = weights or pretrained_weights(), 0

    def pulse() -> None:
        progress(stage, len(_STAGES), _STAGES[stage])

    def windowed(object_size: float) -> list[WindowedImage]:
        """Repaired as for counting. That takes no object of this size for a fault."""
        names = [(name, object_size) for _, name in marked]
        surveys = [
            memory.recall(name, partial(_survey_once, planes, name, memory))
            for (planes, _), name in zip(marked, names, strict=True)
        ]
        inputs = NetworkInput.learn([brightness for _, brightness in surveys])
        return [
            WindowedImage(
                repair.in_box(repair.filled(planes)),
                (repair.area.box[0].start, repair.area.box[1].start),
                brightness,
                inputs,
                weights,
                name,
                memory,
                pulse,
            )
            for (planes, _), name, (repair, brightness) in zip(marked, names, surveys, strict=True)
        ]

    clicks = [click for marker in markers for click in clicks_of(marker)]
    object_clicks = [click for click in clicks if click.label]
    if settings.object_diameter:
        thicknesses = [settings.object_diameter] * len(marked)
    else:
        thicknesses = sizing.thicknesses_at(windowed(_GUESSED_SIZE), clicks)
    thickness = sorted(thicknesses)[len(thicknesses) // 2]
    images = windowed(thickness)

    stage = 1
    pulse()
    kernels = kernels_of(images, markers, thicknesses, settings)
    clicked = clicked_objects(images, thicknesses, object_clicks, kernels)
    names = (BACKGROUND, *class_names)
    return PretrainedFlimModel(
        settings=settings,
        class_names=class_names,
        weights=weights,
        inputs=images[0].inputs,
        kernels=np.ascontiguousarray(kernels.values),
        kernel_labels=kernels.labels,
        thickness=thickness,
        sizes_vary=len(set(thicknesses)) > 1,
        kinds=kinds_of(clicked, len(class_names)),
        scoring=scoring_of(clicked),
        constraints=tuple(
            ClickConstraint.at(images[click.image], click, thickness)
            for click in evenly([click for click in clicks if click.binds], _MOST_CONSTRAINTS)
        ),
        feature_points=tuple(
            FeaturePoint(image, 0, 0, row, column, names[label])
            for (image, row, column), label in zip(
                kernels.origins.tolist(), kernels.labels, strict=True
            )
        ),
    )


def _survey_once(
    planes: Array, name: tuple[Hashable, float], memory: Memory
) -> tuple[Repair, Brightness]:
    """`survey`. Where all is imaged, the brightness holds for any size of object."""
    image, object_size = name
    repair = Repair.of(planes, object_size)
    key = (image if repair.area.is_whole else name), "brightness"
    return repair, memory.recall(key, partial(_brightness, planes, repair))


def _brightness(planes: Array, repair: Repair) -> Brightness:
    return measure_brightness(repair.in_box(repair.masked(planes)))


def survey(planes: Array, object_size: float) -> tuple[Repair, Brightness]:
    repair = Repair.of(planes, object_size)
    return repair, _brightness(planes, repair)
