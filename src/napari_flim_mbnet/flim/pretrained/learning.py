"""Learn the default model from markers: the objects' thickness, and the FLIM layer's kernels."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from napari_flim_mbnet.core.lazy import Array, evenly
from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.model import FeaturePoint
from napari_flim_mbnet.flim.network.flim_layer import FlimLayer
from napari_flim_mbnet.flim.network.weights import NetworkWeights, pretrained_weights
from napari_flim_mbnet.flim.patches import Marker, clicks_of
from napari_flim_mbnet.flim.pretrained import sizing
from napari_flim_mbnet.flim.pretrained.clicked_objects import clicked_objects, kinds_of, scoring_of
from napari_flim_mbnet.flim.pretrained.constraints import ClickConstraint
from napari_flim_mbnet.flim.pretrained.inputs import Brightness, NetworkInput, measure_brightness
from napari_flim_mbnet.flim.pretrained.kernels import MarkerKernels, kernels_of
from napari_flim_mbnet.flim.pretrained.model import PretrainedFlimModel
from napari_flim_mbnet.flim.pretrained.windows import WindowedImage
from napari_flim_mbnet.preprocessing.repair import Repair
from napari_flim_mbnet.settings.flim import FlimSettings

_SIZED_CLICKS = 16  # at most so many object clicks tell the size
_GUESSED_SIZE = 100.0  # pixels across an object, until that is known
_REFINEMENTS = 3
_NEAR_ENOUGH = 0.25  # octaves between a zoom and the one that it asks for
_VARIED = 0.7  # octaves between the objects of two marked images, past which sizes vary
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
            memory.recall(name, partial(survey, planes, object_size))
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
        images = windowed(settings.object_diameter)
        thicknesses = [settings.object_diameter] * len(images)
    else:
        images = windowed(_GUESSED_SIZE)
        guess = sizing.guess_from_clicks(_sized(images, clicks))
        images = windowed(sizing.rounded(guess))
        thicknesses = _thicknesses(images, markers, clicks, sizing.rounded(guess), settings)
    thickness = sorted(thicknesses)[len(thicknesses) // 2]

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
            for click in evenly(clicks, _MOST_CONSTRAINTS)
        ),
        feature_points=tuple(
            FeaturePoint(image, 0, 0, row, column, names[label])
            for (image, row, column), label in zip(
                kernels.origins.tolist(), kernels.labels, strict=True
            )
        ),
    )


def survey(planes: Array, object_size: float) -> tuple[Repair, Brightness]:
    repair = Repair.of(planes, object_size)
    return repair, measure_brightness(repair.in_box(repair.masked(planes)))


def _layer(kernels: MarkerKernels, weights: NetworkWeights) -> FlimLayer:
    return FlimLayer(kernels.values, kernels.labels > 0, weights.sharpness)


def _sized(images: Sequence[WindowedImage], clicks: Sequence[Marker]) -> list[sizing.SizedClick]:
    """The object clicks that tell the size."""
    backgrounds = [
        np.array([c.pixels[0] for c in clicks if c.image == index and not c.label], int)
        for index in range(len(images))
    ]
    return [
        sizing.SizedClick(images[c.image], c.pixels[0], backgrounds[c.image].reshape(-1, 2))
        for c in evenly([click for click in clicks if click.label], _SIZED_CLICKS)
    ]


def _thicknesses(
    images: Sequence[WindowedImage],
    markers: Sequence[Marker],
    clicks: Sequence[Marker],
    thickness: float,
    settings: FlimSettings,
) -> list[float]:
    """For each image. They are all the same, unless the images plainly differ.

    A first guess knows nothing of the other markers. With their kernels, the network can tell a
    cell from its nucleus, so it is asked again.
    """
    sized = _sized(images, clicks)
    for _ in range(_REFINEMENTS):
        layer = _layer(
            kernels_of(images, markers, [thickness] * len(images), settings), images[0].weights
        )
        votes = sizing.votes_at(sized, thickness, layer)
        if abs(np.log2(votes.median() / thickness)) < _NEAR_ENOUGH:
            break
        thickness = sizing.rounded(votes.median())

    thicknesses = [thickness] * len(images)
    for index, image in enumerate(images):
        offsets = votes.octaves[[click.image is image for click in sized]] - np.log2(votes.median())
        if len(offsets) > 1 and abs(np.median(offsets)) > _VARIED:
            thicknesses[index] = sizing.thickness_in(image, layer, thickness)
    return thicknesses
