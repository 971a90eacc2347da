"""Learn a model from what the user has: images with markers."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, as_image
from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.markers import BACKGROUND, Markers
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.flim.learning import learn_flim
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.model import FeaturePoint, FlimModel
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.io.folders import Images, find_images
from napari_flim_mbnet.io.images import warn_of_mixed_pixel_sizes
from napari_flim_mbnet.io.labels.marker_fit import place_markers
from napari_flim_mbnet.io.labels.markers import find_markers, read_markers
from napari_flim_mbnet.pipeline.model_input import describe, view, zoom_to
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.stacks.slabs import slabs, structure_size
from napari_flim_mbnet.stacks.stored_markers import constraints_of

_MOST_CLASSES = 32


class _Plane(NamedTuple):
    place: tuple[int, int, int]  # the number of its (image, markers) pair, its t and its z
    name: Hashable  # in the memory
    image: Image
    markers: Markers


def learn(
    marked: Sequence[tuple[Image | np.ndarray, Markers]],
    settings: FlimSettings | None = None,
    progress: Progress = silent,
    *,
    memory: Memory | None = None,
) -> FlimModel:
    """Learn a FLIM network from (image, markers) pairs.

    With one `memory` and the same image objects in every call, it gives the same model sooner.
    """
    settings, memory = settings or FlimSettings(), memory or Memory()
    placed = place_markers([(as_image(image), markers) for image, markers in marked])
    marked = [(image, markers) for (image, _), markers in zip(marked, placed, strict=True)]
    where = ", ".join(dict.fromkeys(markers.name for _, markers in marked)) or "the input"
    pairs = [(as_image(image), markers) for image, markers in marked if len(markers)]
    labels = {str(label) for _, markers in pairs for label in np.unique(markers.labels)}
    numbers = _number_classes(labels, where)
    class_names = tuple(dict.fromkeys(name for name, number in numbers.values() if number))
    if settings.decoder == "mean" and len(class_names) > 1:
        raise InputError(
            f"{where}: there are {len(class_names)} classes, but the paper's decoder knows only "
            "object and background. Use the default preset, or one class."
        )
    planes = list(_marked_planes(marked, memory))
    _check_channels([plane.image for plane in planes])
    names = tuple(plane.name for plane in planes)
    known = memory.recall(names, lambda: describe([plane.image for plane in planes]))
    zooms = [zoom_to(known.pixel_size, plane.image) for plane in planes]
    pixels: list[tuple[Array, Hashable]] = []
    groups = []
    for index, ((_, name, image, markers), zoom) in enumerate(zip(planes, zooms, strict=True)):
        pixels.append((view(image, zoom), (name, zoom)))
        points = ((markers.points + 0.5) * zoom).astype(int)
        order = np.argsort(markers.ids, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(markers.ids[order])) + 1):
            groups.append(Marker(index, points[rows], numbers[markers.labels[rows[0]]][1]))
    # The order in which markers were made or listed must not change the model.
    groups.sort(key=lambda marker: (marker.image, marker.label, *marker.pixels[0]))
    try:
        model = learn_flim(pixels, groups, class_names, settings, memory, progress)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    if settings.decoder != "mean":
        classes = {label: number for label, (_, number) in numbers.items()}
        pins = [pin for image, markers in pairs for pin in constraints_of(image, markers, classes)]
        known = known.model_copy(update={"pins": tuple(pins)})
    origins = [
        _located(point, planes[point.image], zooms[point.image]) for point in model.feature_points
    ]
    return model.model_copy(update={"trained_on": known, "feature_points": tuple(origins)})


def _marked_planes(
    marked: Sequence[tuple[Image | np.ndarray, Markers]], memory: Memory
) -> Iterator[_Plane]:
    for index, (given, markers) in enumerate(marked):
        if not len(markers):
            continue
        image, name = as_image(given), memory.name(given)
        for (t, z), in_plane in markers.by_plane(image).items():
            frame = image.frame(t)
            seen = slabs(
                frame, memory.recall((name, t, "structure_size"), partial(structure_size, frame))
            )
            yield _Plane((index, t, z), (name, t, z), seen.plane(z), in_plane)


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
    return {name: (image, markers) for name, (image, _), markers in placed}
