"""Learn a model from what the user has: images with markers, outlines and corrections."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, as_image
from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.markers import BACKGROUND, Markers
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.trained import StackConstraint
from napari_flim_mbnet.flim.learning import learn_flim
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.model import FeaturePoint, FlimModel
from napari_flim_mbnet.flim.network.weights import NetworkWeights
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.flim.pretrained.learning import learn_pretrained_model
from napari_flim_mbnet.flim.pretrained.model import PretrainedFlimModel
from napari_flim_mbnet.flim.tuning.evidence import (
    Evidence,
    Section,
    sections_of,
    with_derived_markers,
)
from napari_flim_mbnet.flim.tuning.thickness import common_thickness, plane_thickness
from napari_flim_mbnet.io.folders import Images, find_images
from napari_flim_mbnet.io.images import warn_of_mixed_pixel_sizes
from napari_flim_mbnet.io.labels.marker_fit import place_markers
from napari_flim_mbnet.io.labels.markers import find_markers, read_markers
from napari_flim_mbnet.pipeline.model_input import describe, view, zoom_to
from napari_flim_mbnet.settings.classifier import ARTIFACT
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.stacks.slabs import slabs, structure_size
from napari_flim_mbnet.stacks.stored_markers import constraints_of

Marked = Evidence | tuple[Image | np.ndarray, Markers]

_MOST_CLASSES = 32


class _Plane(NamedTuple):
    place: tuple[int, int, int]  # the number of its (image, markers) pair, its t and its z
    name: Hashable  # in the memory
    image: Image
    markers: Markers


class _Hint(NamedTuple):
    """What the markers tell without the outlines."""

    parts: tuple[str, ...] = ()  # the classes that are parts of one kind of object
    thickness: float | None = None


def learn(
    marked: Sequence[Marked],
    settings: FlimSettings | None = None,
    progress: Progress = silent,
    *,
    memory: Memory | None = None,
    start: Model | None = None,
) -> FlimModel:
    """Learn a FLIM network from (image, markers) pairs or `Evidence`, without backpropagation.

    With one `memory` and the same image objects in every call, it gives the same model sooner.
    If `start` is a model whose network was tuned, the new model has that network too.
    """
    training = TrainingSet(marked, settings or FlimSettings(), memory or Memory())
    return training.learn(progress, start)


def tuned_weights(model: Model | None) -> NetworkWeights | None:
    is_tuned = isinstance(model, PretrainedFlimModel) and model.weights.tuned
    return model.weights if is_tuned else None  # type: ignore[union-attr]


class TrainingSet:
    """The planes with evidence, at one pixel size, and their markers with numbers for labels."""

    def __init__(self, marked: Sequence[Marked], settings: FlimSettings, memory: Memory) -> None:
        self._settings, self._memory = settings, memory
        given = [entry if isinstance(entry, Evidence) else Evidence(*entry) for entry in marked]
        placed = place_markers([(as_image(evidence.image), evidence.markers) for evidence in given])
        self.evidence = [
            replace(evidence, markers=m) for evidence, m in zip(given, placed, strict=True)
        ]
        self._given = [
            (as_image(evidence.image), evidence.markers)
            for evidence in self.evidence
            if len(evidence.markers)
        ]
        sections, self._hint = [], _Hint()
        if settings.decoder == "learned":
            sections = sections_of(self.evidence)
            self._hint = self._from_markers_alone() if sections else _Hint()
            self.evidence = with_derived_markers(self.evidence, sections, self._hint.parts)
        outlines = [section for section in sections if section.class_name != ARTIFACT]
        # Users click on typical objects, but they correct odd ones, and the largest first.
        typical = [s.is_marked or self.evidence[s.image].corrections.complete for s in outlines]
        self._are_typical = 2 * sum(typical) > len(typical)

        self._where = ", ".join(dict.fromkeys(markers.name for markers in placed)) or "the input"
        labels = {
            str(label) for evidence in self.evidence for label in np.unique(evidence.markers.labels)
        }
        # An outline shows where its object ends, so the background needs no marker.
        self._numbers = _number_classes(labels | {BACKGROUND} if outlines else labels, self._where)
        self._class_names = tuple(
            dict.fromkeys(n for n, number in self._numbers.values() if number)
        )
        if settings.decoder == "mean" and len(self._class_names) > 1:
            raise InputError(
                f"{self._where}: there are {len(self._class_names)} classes, but the paper's "
                "decoder knows only object and background. Use the default preset, or one class."
            )

        self.planes = list(_marked_planes(self.evidence, outlines, memory))
        images = [plane.image for plane in self.planes]
        _check_channels(images)
        names = tuple(plane.name for plane in self.planes)
        self._known = memory.recall(names, lambda: describe(images))
        self.zooms = [zoom_to(self._known.pixel_size, image) for image in images]
        self.pixels: list[tuple[Array, Hashable]] = []
        self.markers: list[Marker] = []
        self._outlined: list[list[float]] = []  # the thicknesses in each plane
        for index, (plane, zoom) in enumerate(zip(self.planes, self.zooms, strict=True)):
            self.pixels.append((view(plane.image, zoom), (plane.name, zoom)))
            self.markers += self._grouped(index, plane.markers, zoom)
            in_plane = [s for s in outlines if (s.image, *s.point[:2]) == plane.place]
            self._outlined.append([section.thickness * min(zoom) for section in in_plane])
        # The order in which markers were made or listed must not change the model.
        self.markers.sort(key=lambda marker: (marker.image, marker.label, *marker.pixels[0]))

    def _from_markers_alone(self) -> _Hint:
        pairs = [
            (evidence.image, evidence.markers)
            for evidence in self.evidence
            if len(evidence.markers)
        ]
        labels = {str(label) for _, markers in pairs for label in np.unique(markers.labels)}
        if BACKGROUND not in labels or len(labels) < 2:
            return _Hint()

        def work_out() -> _Hint:
            model = learn(pairs, self._settings, memory=self._memory)
            assert isinstance(model, PretrainedFlimModel)
            parts = [model.class_names[n] for kind in model.kinds if len(kind) > 1 for n in kind]
            return _Hint(tuple(parts), None if model.sizes_vary else model.thickness)

        key = [(self._memory.name(im), m.points.tobytes(), m.labels.tobytes()) for im, m in pairs]
        return self._memory.recall((self._settings, *key), work_out)

    def _grouped(self, index: int, markers: Markers, zoom: tuple[float, float]) -> list[Marker]:
        points = ((markers.points + 0.5) * zoom).astype(int)
        order = np.argsort(markers.ids, kind="stable")
        return [
            Marker(
                index,
                points[rows],
                self._numbers[markers.labels[rows[0]]][1],
                binds=bool(markers.ids[rows[0]] >= 0),
            )
            for rows in np.split(order, np.flatnonzero(np.diff(markers.ids[order])) + 1)
            if len(rows)
        ]

    @property
    def thicknesses(self) -> list[float | None]:
        """That of each plane's objects, where it has enough outlines to tell."""
        return [plane_thickness(thicknesses) for thicknesses in self._outlined]

    def learn(self, progress: Progress = silent, start: Model | None = None) -> FlimModel:
        settings, weights = self._settings, tuned_weights(start)
        thickness = common_thickness(self._outlined, self._hint.thickness, self._are_typical)
        if weights and isinstance(start, PretrainedFlimModel):
            # A tuned network knows its objects at the zoom that it was tuned at.
            before, now = start.trained_on.pixel_size, self._known.pixel_size
            scale = before[0] / now[0] if before and now else 1
            thickness = None if start.sizes_vary else start.thickness * scale
        arguments = self.pixels, self.markers, self._class_names
        try:
            if settings.decoder == "learned":
                diameter = settings.object_diameter or thickness
                sized = settings.model_copy(update={"object_diameter": diameter})
                model: FlimModel = learn_pretrained_model(
                    *arguments, sized, self._memory, progress, weights
                )
                if settings.threshold:
                    model = model.model_copy(update={"threshold": settings.threshold})
            else:
                model = learn_flim(*arguments, settings, self._memory, progress)
        except InputError as error:
            raise InputError(f"{self._where}: {error}") from error
        origins = [
            _located(point, self.planes[point.image], self.zooms[point.image])
            for point in model.feature_points
        ]
        return model.model_copy(
            update={
                "settings": settings,
                "trained_on": self._known.model_copy(update={"pins": self._pins()}),
                "feature_points": tuple(origins),
            }
        )

    def _pins(self) -> tuple[StackConstraint, ...]:
        if self._settings.decoder == "mean":
            return ()
        classes = {label: number for label, (_, number) in self._numbers.items()}
        return tuple(
            pin for image, markers in self._given for pin in constraints_of(image, markers, classes)
        )


def _marked_planes(
    evidence: Sequence[Evidence], outlines: Sequence[Section], memory: Memory
) -> Iterator[_Plane]:
    for index, given in enumerate(evidence):
        outlined = [section.point[:2] for section in outlines if section.image == index]
        if not (len(given.markers) or outlined):
            continue
        image, name = as_image(given.image), memory.name(given.image)
        planes = dict.fromkeys(outlined, Markers.from_points([], [])) | given.markers.by_plane(
            image
        )
        for (t, z), markers in sorted(planes.items()):
            frame = image.frame(t)
            seen = slabs(
                frame, memory.recall((name, t, "structure_size"), partial(structure_size, frame))
            )
            yield _Plane((index, t, z), (name, t, z), seen.plane(z), markers)


def _located(point: FeaturePoint, plane: _Plane, zoom: tuple[float, float]) -> FeaturePoint:
    """From what the model saw of a plane to the image that it was given."""
    place = np.minimum(
        (np.array([point.row, point.column]) + 0.5) / zoom, np.subtract(plane.image.shape, 1)
    )
    (row, column), (image, t, z) = place.astype(int).tolist(), plane.place
    return FeaturePoint(image, t, z, row, column, point.label)


def _number_classes(labels: set[str], where: str) -> dict[str, tuple[str, int]]:
    """Each label's class name and number. Labels that differ only in letter case are one class."""
    spellings = {label.casefold(): label for label in sorted(labels)}
    classes = sorted(set(spellings) - {BACKGROUND})
    if not labels:
        raise InputError(f"{where}: there are no markers. Mark some objects and some background.")
    if not classes:
        raise InputError(f"{where}: all markers are on the background. Mark some objects too.")
    if BACKGROUND not in labels:
        raise InputError(
            f"{where}: no marker is labelled {BACKGROUND}. Mark some {BACKGROUND} too."
        )
    if len(classes) > _MOST_CLASSES:
        raise InputError(
            f"{where}: there are {len(classes)} classes, but at most {_MOST_CLASSES} are possible. "
            "Give all objects of one kind the same label."
        )
    order = [BACKGROUND, *classes]
    found = {
        label: (spellings[label.casefold()], order.index(label.casefold())) for label in labels
    }
    return dict(sorted(found.items(), key=lambda item: item[1][1]))


def _check_channels(images: Sequence[Image]) -> None:
    counts = [len(image.seen) for image in images]
    for image, count in zip(images, counts, strict=True):
        if count != counts[0]:
            raise InputError(
                f"{image.name} has {count} channel(s), but {images[0].name} has {counts[0]}. "
                "Train on images of one kind."
            )


def read_marked(
    images: Images, markers: str | Path, class_names: Sequence[str] = ()
) -> dict[str, tuple[Image, Markers]]:
    """By name, the images of a file, folder or glob that have a file in the markers folder."""
    paths = find_images(images)
    files = find_markers(paths, markers)
    pairs = [(paths[n].read(), read_markers(path, class_names)) for n, path in files.items()]
    warn_of_mixed_pixel_sizes([image for image, _ in pairs])
    placed = zip(files, pairs, place_markers(pairs), strict=True)
    return {name: (image, placed_markers) for name, (image, _), placed_markers in placed}
