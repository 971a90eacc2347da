"""Join the objects of a stack's planes into objects in space.

Each section is a hill, as high as it is wide and clear. Stacked up, the hills of one object have
one summit, and a saddle lies between two that touch, in whichever direction.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from napari_flim_mbnet.compiled.distance import depths
from napari_flim_mbnet.core.segmentation import Segmentation
from napari_flim_mbnet.core.trained import StackConstraint
from napari_flim_mbnet.instances.watershed import split
from napari_flim_mbnet.stacks.constraints import obey
from napari_flim_mbnet.stacks.sections import sections

# Lengths along z, as shares of the thickness.
_STRIDE = 0.1  # between the planes that the model is run on
_GAP = 0.2  # from a missed plane to the sections above and below it
_HILL_BLUR, _BODY_BLUR = 0.13, 0.1
_LEAST_SEEN = 0.3  # over which the model must find an object

_CUT_OFF = 1.5  # makes up for the planes of an object that lie past the stack's end
_DOUBT_POWER = 4
_NECK = 0.8  # see `split`
_MOSTLY = 0.75  # a section with this share in one object lies in it wholly
_LEAST_PART = 0.02  # of an object


class StackShape(NamedTuple):
    """What the objects of a stack are like."""

    thickness: float
    """About how many planes one spans."""
    width: float
    """Of a usual one of the largest kind, in pixels."""
    kinds: Sequence[Sequence[int]]
    """The classes of each kind, the outermost first. Most kinds have one."""
    sure: float = 0.85
    """The score under which a section is weaker evidence of an object."""

    @property
    def stride(self) -> int:
        return max(int(_STRIDE * self.thickness), 1)

    def planes(self, depth: int) -> list[int]:
        """Those that are worth running a model on. Each stands for `stride` planes."""
        return [(z + min(z + self.stride, depth)) // 2 for z in range(0, depth, self.stride)]

    def smooth(self, volume: np.ndarray, share: float, stride: int = 1) -> np.ndarray:
        """Blur float32 planes in place. Where objects are one plane thick, nothing changes."""
        along = share * self.thickness
        across = min(along, self.width * share / 1.5, 15 * share)
        deviations = (along / stride, across, across)
        return ndimage.gaussian_filter(volume, deviations, 0, volume, "nearest", truncate=2)


class _Stacked(NamedTuple):
    """The sections of all planes. The arrays of values start with one for the background."""

    labels: np.ndarray
    contrasts: np.ndarray
    scores: np.ndarray
    kinds: np.ndarray
    """-1 for a patch that the model did not take for an object."""


def stack(
    planes: Sequence[Segmentation],
    read: Callable[[int], np.ndarray],
    depth: int,
    build: StackShape,
    pins: Sequence[StackConstraint] = (),
) -> Segmentation:
    """(`depth`, H, W) objects from those in `build.planes`. `read` gives a plane's raw pixels."""
    cuts = _stack_sections(planes, map(read, build.planes(depth)), build)
    basins, shared = _basins(cuts, build)
    nearest = np.arange(depth) // build.stride
    labels = _bodies(cuts, basins, shared, build, nearest)

    # The model must have found an object in enough planes. They are counted in its largest section.
    sizes, seen = (np.zeros((len(planes), shared.shape[0])) for _ in range(2))
    for index, z in enumerate(build.planes(depth)):
        sizes[index] = np.bincount(labels[z].ravel(), minlength=shared.shape[0])
        found = labels[z][cuts.kinds[cuts.labels[index]] >= 0]
        seen[index] = np.bincount(found, minlength=shared.shape[0])
    spans = build.stride * seen.sum(axis=0) / sizes.max(axis=0).clip(1)
    spans[sizes[[0, -1]].any(axis=0)] *= _CUT_OFF

    votes = shared @ (np.eye(len(build.kinds) + 1)[cuts.kinds, :-1] * cuts.scores[:, None])
    kinds = votes.argmax(axis=1)
    scores = (shared @ cuts.scores) / (shared @ (cuts.kinds >= 0)).clip(1)
    # The thicker the objects, the more chances the model has had to accept a look-alike.
    spans *= np.minimum(scores / build.sure, 1) ** min(build.thickness - 1, _DOUBT_POWER)
    keep = spans >= _LEAST_SEEN * build.thickness
    classes = np.array([kind[0] for kind in build.kinds])[kinds]
    saliency = np.stack([planes[index].coarse_saliency for index in nearest])
    doubt = float(np.mean([plane.doubt for plane in planes]))
    first = planes[0]
    result = Segmentation(
        labels, classes[1:], scores[1:], first.class_names, saliency, first.factor, doubt
    )
    rooms = [basins[nearest[pin.point[0]], *pin.point[1:]] for pin in pins]
    result = obey(pins, rooms, result, keep[1:], build.kinds, (build.thickness, build.width))
    return _divided(result, planes, build)


def _stack_sections(
    planes: Sequence[Segmentation], pixels: Iterable[np.ndarray], build: StackShape
) -> _Stacked:
    gap = max(round(_GAP * build.thickness / build.stride), 1)
    labels = np.zeros((len(planes), *planes[0].labels.shape), np.int32)
    values, count = [(np.zeros(1), np.zeros(1), np.array([-1]))], 0
    for index, (found, raw) in enumerate(zip(planes, pixels, strict=True)):
        above, below = (
            np.any([plane.labels > 0 for plane in side], axis=0)
            for side in (planes[max(index - gap, 0) : index], planes[index + 1 : index + 1 + gap])
        )
        own = sections(found, raw, (found.saliency > 0.5) | above & below, build.kinds, build.width)
        labels[index] = np.where(own.labels, own.labels + count, 0)
        values.append(own[1:])
        count += len(own.scores)
    return _Stacked(labels, *map(np.concatenate, zip(*values, strict=True)))


def _basins(cuts: _Stacked, build: StackShape) -> tuple[np.ndarray, csr_array]:
    """A label for the room of each possible object, and the pixels it shares with each section."""
    heights = cuts.contrasts.astype(np.float32)[cuts.labels]
    for plane, labels in zip(heights, cuts.labels, strict=True):
        plane *= depths(labels)
    build.smooth(heights, _HILL_BLUR, build.stride)
    basins = split(heights > 0, heights, _NECK)
    inside = cuts.labels > 0

    def shares() -> csr_array:
        pairs = basins[inside], cuts.labels[inside]
        shape = basins.max() + 1, len(cuts.scores)
        return coo_array((np.ones(len(pairs[0]), np.int32), pairs), shape).tocsr()

    # Lobes have summits of their own, but the model sees them as one in most planes.
    shared = shares().tocoo()
    main, count = shared.argmax(axis=0), shared.shape[0]
    links = coo_array((shared.data, (shared.row, main[shared.col])), (count, count)).tocsr().tocoo()
    links.data *= 2 * links.data > shared.sum(axis=1)[links.row]
    links.eliminate_zeros()
    basins = connected_components(links, directed=False)[1].astype(np.int32)[basins]

    # The model draws a finer border between neighbours than a saddle does.
    shared = shares()
    whole = shared.max(axis=0).toarray().ravel() > _MOSTLY * shared.sum(axis=0)
    owners = (shared.argmax(axis=0) * whole).astype(np.int32)[cuts.labels]
    np.copyto(basins, owners, where=owners > 0)
    return basins, shares()


def _bodies(
    cuts: _Stacked, basins: np.ndarray, shared: csr_array, build: StackShape, nearest: np.ndarray
) -> np.ndarray:
    """Labels for every plane. An object ends where it is half as clear as in its large sections.

    Past that, a section shows light from out of focus.
    """
    weights = shared.astype(float).power(2)
    usual = (weights @ cuts.contrasts) / weights.sum(axis=1).clip(1)
    clarity = np.divide(1, usual, np.zeros_like(usual), where=usual > 0).astype(np.float32)[basins]
    clarity *= cuts.contrasts.astype(np.float32)[cuts.labels]
    labels = basins[nearest]
    labels *= build.smooth(clarity.clip(max=1)[nearest], _BODY_BLUR) > 0.5
    return labels


def _divided(
    found: Segmentation, planes: Sequence[Segmentation], build: StackShape
) -> Segmentation:
    """Give the objects their parts, from those in the planes."""
    if not (parts := planes[0].parts):
        return found
    kind_of = {kind[0]: np.array(kind) for kind in parts.kinds}
    maps = np.stack([plane.parts.labels for plane in planes if plane.parts])
    part_labels = np.zeros(found.labels.shape, np.uint8)
    for index, box in enumerate(ndimage.find_objects(found.labels)):
        if (kind := kind_of.get(found.classes[index])) is None:
            continue
        seen = maps[:, *box[1:]][np.arange(box[0].start, box[0].stop) // build.stride]
        inside = found.labels[box] == index + 1
        masks = (np.asarray(seen == part + 1, np.float32) for part in kind)
        shares = np.array([build.smooth(mask, _BODY_BLUR)[inside] for mask in masks])
        present = np.flatnonzero(np.bincount(shares.argmax(0)) >= _LEAST_PART * inside.sum())
        part_labels[box][inside] = kind[present[shares[present].argmax(axis=0)]] + 1
    return replace(found, parts=parts._replace(labels=part_labels))
