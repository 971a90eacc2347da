"""All that the user said about an image, and the markers that follow from it."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.analysis.corrections import ERASED, Corrections
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, as_image
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.core.markers import BACKGROUND, OBJECT, Markers
from napari_flim_mbnet.core.rle import LABEL, START, STOP, Z, bounds, paint, relabel, to_runs
from napari_flim_mbnet.core.segmentation import as_objects
from napari_flim_mbnet.flim.network.targets import targets_of
from napari_flim_mbnet.settings.classifier import ARTIFACT

_MOST_SECTIONS = 48  # outlines that become markers, and as many artifacts
_MOST_PLANES = 8  # of a stack or time-lapse
_MOST_COMPLETE = 12  # wholly labelled planes that give background markers
_BACKGROUND_TRIES, _BACKGROUND_MARKERS = 40, 8  # in each of them
_CLEARANCE = 0.1  # of the objects' thickness, between a background marker and an object
_MEASURED_SIDE = 96  # pixels; a larger outline is measured more coarsely


@dataclass(frozen=True)
class Evidence:
    """An image with the user's clicks and strokes, and with their outlines and verdicts."""

    image: Image | np.ndarray
    markers: Markers = field(default_factory=lambda: Markers.from_points([], []))
    corrections: Corrections = field(default_factory=Corrections)

    @classmethod
    def from_mask(
        cls,
        image: Image | np.ndarray,
        mask: np.ndarray,
        markers: Markers | None = None,
        partly_labelled: bool = False,
    ) -> "Evidence":
        """A mask has one ID per object, or one value for all.

        Where it is 0 there is no object, unless it is only `partly_labelled`.
        """
        known = as_image(image)
        if mask.shape != known.grid:
            raise InputError(
                f"{known.name} has the shape {known.grid}, but its mask {mask.shape}. "
                "Use the mask that belongs to this image."
            )
        if mask.min() < 0 or (mask.dtype.kind == "f" and not (np.floor(mask) == mask).all()):
            raise InputError(
                f"The mask of {known.name} is no label image. Give each object a whole number, "
                "and the background 0."
            )
        runs = to_runs(as_objects(mask), known.grid_axes)
        ids, numbers = np.unique(runs[:, LABEL], return_inverse=True)
        runs[:, LABEL] = numbers + 1
        outlines = Corrections(
            runs=runs, classes=(OBJECT,) * len(ids), complete=not partly_labelled
        )
        if markers is None:
            markers = Markers.from_points([], [], f"the mask of {known.name}")
        return cls(image, markers, outlines)


class Section(NamedTuple):
    """An outline or an artifact, in the plane where it is largest."""

    image: int
    """The number of its evidence."""
    point: tuple[int, int, int, int]
    """The (t, z, row, column) that lies deepest in it."""
    thickness: float
    class_name: str
    is_marked: bool
    """Whether a marker of the user lies in it."""


def shuffled_order(keys: np.ndarray) -> np.ndarray:
    """An order of (N, K) whole numbers that seems random, and that further rows do not disturb."""
    hashes = np.array([zlib.crc32(row.tobytes()) for row in keys.astype("<i8")], np.uint32)
    # Checksums of neighbouring rows are related. A multiplication mixes their bits.
    return np.argsort(hashes * np.uint32(2654435761), kind="stable")


def are_objects(classes: Sequence[str]) -> np.ndarray:
    """For each patch of some corrections."""
    return np.array([name not in (ARTIFACT, ERASED) for name in classes], bool)


def plane_of(corrections: Corrections, t: int, z: int) -> Corrections:
    """The patches in one plane, as those of a flat image."""
    runs = corrections.runs[(corrections.runs[:, : Z + 1] == (t, z)).all(axis=1)]
    runs[:, : Z + 1] = 0
    present = np.isin(np.arange(len(corrections.classes)) + 1, runs[:, LABEL])
    classes = tuple(np.array(corrections.classes, object)[present])
    runs = relabel(runs, np.cumsum(present))
    return Corrections(runs=runs, classes=classes, complete=corrections.complete)


def sections_of(evidence: Sequence[Evidence]) -> list[Section]:
    """A bounded sample of the outlines, and one of the artifacts. Each class has its share."""
    rows = [
        row for index, given in enumerate(evidence) for row in _patches(index, given.corrections)
    ]
    if not rows:
        return []
    table = np.array(rows)
    table = table[shuffled_order(table[:, 2:])]
    names = np.array([evidence[image].corrections.classes[patch] for image, patch in table[:, :2]])
    classes = sorted(set(names.tolist()) - {ERASED})
    share = max(_MOST_SECTIONS // max(len(set(classes) - {ARTIFACT}), 1), 4)
    return [
        _section(image, evidence[image], patch, t, z)
        for name in classes
        for image, patch, t, z in table[names == name][:share, :4].tolist()
    ]


def _patches(image: int, corrections: Corrections) -> list[tuple[int, ...]]:
    """Rows of image, patch, t, z, and the first row and column, in a bounded number of planes."""
    runs, count = corrections.runs, len(corrections.classes)
    if not count:
        return []
    shape = runs[:, [LABEL, 0, Z]].max(axis=0) + 1
    keys, owner = np.unique(
        np.ravel_multi_index(tuple(runs.T[[LABEL, 0, Z]]), shape), return_inverse=True
    )
    sections = np.column_stack(np.unravel_index(keys, shape))
    by_area = sections[np.argsort(-np.bincount(owner, runs[:, STOP] - runs[:, START]), stable=True)]
    largest = by_area[np.unique(by_area[:, 0], return_index=True)[1], 1:].tolist()
    planes = evenly(np.unique(largest, axis=0).tolist(), _MOST_PLANES)
    corners = bounds(runs, count)[0][:, 2:].tolist()
    return [
        (image, patch, *plane, *corners[patch])
        for patch, plane in enumerate(largest)
        if plane in planes
    ]


def _section(image: int, evidence: Evidence, patch: int, t: int, z: int) -> Section:
    corrections = evidence.corrections
    runs = corrections.runs[corrections.runs[:, LABEL] == patch + 1]
    runs = runs[(runs[:, : Z + 1] == (t, z)).all(axis=1)]
    (top, left), (bottom, right) = runs[:, 2:4].min(axis=0), runs[:, [2, STOP]].max(axis=0)
    area = (runs[:, STOP] - runs[:, START]).sum()
    step = max(int(np.sqrt(area) / _MEASURED_SIDE), 1)
    window = range(top, bottom + 1, step), range(left, right, step)
    mask = np.pad(paint(runs, (range(t, t + 1), range(z, z + 1), *window))[0, 0] > 0, 1)
    targets = targets_of(mask)
    row, column = np.unravel_index(targets.distance.argmax(), mask.shape)
    point = t, z, window[0][row - 1], window[1][column - 1]
    thickness = step * float(targets.thickness[-1])
    is_marked = False
    if markers := evidence.markers.by_plane(as_image(evidence.image)).get((t, z)):
        agrees = (markers.labels == BACKGROUND) == (corrections.classes[patch] == ARTIFACT)
        places = (markers.points[agrees] - (top, left)) // step + 1
        is_marked = mask[*places.clip(0, np.subtract(mask.shape, 1)).T].any()
    return Section(image, point, thickness, corrections.classes[patch], is_marked)


def with_derived_markers(
    evidence: Sequence[Evidence], sections: Sequence[Section], parts: Collection[str]
) -> list[Evidence]:
    """Each outline adds an object click, and each artifact a background click.

    A wholly labelled image also gets background clicks away from its objects. The outline of a
    cell with `parts` adds none, since its middle may lie in any of them.
    """
    marked = {str(label) for given in evidence for label in np.unique(given.markers.labels)}
    classes = sorted(marked - {BACKGROUND})
    thicknesses = [section.thickness for section in sections if section.class_name != ARTIFACT]
    clearance = round(_CLEARANCE * np.median(thicknesses or [0])) + 1
    clicks: list[list[tuple[tuple[int, ...], str]]] = [[] for _ in evidence]
    for section in sections:
        label = _marker_label(section.class_name, classes)
        if label and label not in parts and not section.is_marked:
            clicks[section.image].append((section.point, label))
    planes = [
        (index, *plane)
        for index, given in enumerate(evidence)
        if given.corrections.complete
        for plane in sorted({s.point[:2] for s in sections if s.image == index} or {(0, 0)})
    ]
    for index, t, z in evenly(planes, _MOST_COMPLETE):
        given = evidence[index]
        points = _clear_points(plane_of(given.corrections, t, z), as_image(given.image), clearance)
        clicks[index] += [((t, z, *point), BACKGROUND) for point in points]
    return [
        replace(given, markers=_joined(given, added)) if added else given
        for given, added in zip(evidence, clicks, strict=True)
    ]


def _marker_label(class_name: str, marked_classes: Sequence[str]) -> str:
    """The markers decide which classes there are. An outline of no known class gives none."""
    if class_name == ARTIFACT:
        return BACKGROUND
    if len(marked_classes) == 1:
        return marked_classes[0]
    return class_name if class_name in marked_classes or not marked_classes else ""


def _clear_points(plane: Corrections, image: Image, clearance: int) -> list[tuple[int, int]]:
    runs = plane.runs[are_objects(plane.classes)[plane.runs[:, LABEL] - 1]]
    tried = np.random.default_rng(0).integers(image.shape, size=(_BACKGROUND_TRIES, 2))
    clear = []
    for row, column in tried.tolist():
        near = runs[np.abs(runs[:, 2] - row) <= clearance]
        if not (
            (near[:, START] <= column + clearance) & (near[:, STOP] > column - clearance)
        ).any():
            clear.append((row, column))
    return clear[:_BACKGROUND_MARKERS]


def _joined(evidence: Evidence, clicks: Sequence[tuple[tuple[int, ...], str]]) -> Markers:
    points, labels = (np.array(column) for column in zip(*clicks, strict=True))
    parts = [(points, labels, -1 - np.arange(len(clicks)))]  # a negative ID says "derived"
    for plane, markers in evidence.markers.by_plane(as_image(evidence.image)).items():
        in_plane = np.column_stack([np.tile(plane, (len(markers), 1)), markers.points])
        parts.append((in_plane, markers.labels, markers.ids))
    points, labels, ids = map(np.concatenate, zip(*parts, strict=True))
    return Markers(points.astype(np.int64), labels, ids, name=evidence.markers.name, axes="TZ")
