"""Learn a model from what the user has: images with markers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.flim.learning import learn_flim
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.model import FlimModel
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.image import Image, as_image
from napari_flim_mbnet.io.folders import Images, find_images, find_partners
from napari_flim_mbnet.io.markers import MARKER_SUFFIXES, read_markers
from napari_flim_mbnet.markers import BACKGROUND, Markers
from napari_flim_mbnet.progress import Progress, silent
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.workflows.depth import grain, slabs
from napari_flim_mbnet.workflows.intake import describe, view, zoom_to
from napari_flim_mbnet.workflows.pins import pins_of

_MOST_CLASSES = 32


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
    frames = {
        (index, t): image.frame(t)
        for index, (image, markers) in enumerate(pairs)
        for t, _ in markers.by_plane(image)
    }
    seen = {key: slabs(frame, grain(frame)) for key, frame in frames.items()}
    planes = [
        (seen[index, t].plane(z), own)
        for index, (image, markers) in enumerate(pairs)
        for (t, z), own in markers.by_plane(image).items()
    ]
    names = [
        (memory.name(image), *place)
        for image, markers in marked
        if len(markers)
        for place in markers.by_plane(as_image(image))
    ]
    _check_channels([image for image, _ in planes])
    known = describe([image for image, _ in planes])
    pixels, groups = [], []
    for index, (image, markers) in enumerate(planes):
        zoom = zoom_to(known.pixel_size, image)
        pixels.append(memory.recall((names[index], zoom), view(image, zoom).__array__))
        points = ((markers.points + 0.5) * zoom).astype(int)
        order = np.argsort(markers.ids, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(markers.ids[order])) + 1):
            groups.append(Marker(index, points[rows], numbers[markers.labels[rows[0]]][1]))
    # The order in which markers were made or listed must not change the model.
    groups.sort(key=lambda marker: (marker.image, marker.label, *marker.pixels[0]))
    try:
        model = learn_flim(pixels, groups, class_names, settings, progress)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    if settings.decoder != "mean":
        classes = {label: number for label, (_, number) in numbers.items()}
        pins = [pin for image, markers in pairs for pin in pins_of(image, markers, classes)]
        known = known.model_copy(update={"pins": tuple(pins)})
    return model.model_copy(update={"trained_on": known})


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
    counts = [len(image.chosen) or image.channel_count for image in images]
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
    files = find_partners(list(paths), markers, MARKER_SUFFIXES, "marker file")
    return {n: (paths[n].read(), read_markers(path, class_names)) for n, path in files.items()}
