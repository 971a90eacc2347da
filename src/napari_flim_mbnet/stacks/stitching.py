"""Join the objects of a stack's planes into objects in space.

The planes' sections are divided into basins. Each basin holds one candidate, which counts if the
model has found it in enough planes.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array

from napari_flim_mbnet.core.segmentation import Segmentation
from napari_flim_mbnet.core.trained import StackConstraint
from napari_flim_mbnet.stacks.basins import find_basins, overlap_table
from napari_flim_mbnet.stacks.constraints import obey
from napari_flim_mbnet.stacks.sections import Sections, plane_sections
from napari_flim_mbnet.stacks.shape import StackShape

# Lengths along z, as shares of the thickness.
_GAP = 0.2  # from a missed plane to the sections above and below it
_BODY_BLUR = 0.1
_LEAST_SEEN = 0.3  # over which the model must find an object

_CLEAREST = 8  # the power of a section's relative contrast in its weight
_HAZY_END = 0.6  # sections of haze are wide, so an object must end a little sooner
_CUT_OFF = 1.5  # makes up for the planes of an object that lie past the stack's end
_MOST_CHANCES = 4  # the highest power to which a low score counts against an object
_LEAST_PART = 0.02  # of an object


def stitch(
    planes: Sequence[Segmentation],
    read: Callable[[int], np.ndarray],
    depth: int,
    shape: StackShape,
    constraints: Sequence[StackConstraint] = (),
) -> Segmentation:
    """(`depth`, H, W) objects from those in `shape.planes`. `read` gives a plane's raw pixels."""
    sections = _stacked_sections(planes, map(read, shape.planes(depth)), shape)
    basins = find_basins(sections, shape)
    overlaps = overlap_table(basins, sections)
    nearest = np.arange(depth) // shape.stride  # for each z, the index into `planes`
    labels = _bodies(sections, basins, overlaps, shape, nearest)
    classes, scores = _classes_and_scores(sections, overlaps, shape)

    # The thicker the objects, the more chances the model has had to accept a look-alike.
    chances = min(shape.thickness - 1, _MOST_CHANCES)
    trust = np.minimum(scores / shape.sure_score, 1) ** chances
    evidence = _planes_seen(labels, sections, shape, len(scores)) * trust
    keep = evidence >= _LEAST_SEEN * shape.thickness

    candidates = Segmentation(
        labels,
        classes[1:],
        scores[1:],
        planes[0].class_names,
        coarse_saliency=np.stack([planes[index].coarse_saliency for index in nearest]),
        factor=planes[0].factor,
        doubt=float(np.mean([plane.doubt for plane in planes])),
    )
    points = (constraint.point for constraint in constraints)
    marked_basins = [basins[nearest[z], y, x] for z, y, x in points]
    found = obey(constraints, marked_basins, candidates, keep[1:], shape)
    return _with_parts(found, planes, shape)


def _stacked_sections(
    planes: Sequence[Segmentation], pixels: Iterable[np.ndarray], shape: StackShape
) -> Sections:
    """The sections of all planes. Labels index the values, which begin with the background."""
    gap = max(round(_GAP * shape.thickness / shape.stride), 1)
    labels = np.zeros((len(planes), *planes[0].labels.shape), np.int32)
    contrasts, scores, kinds = [np.zeros(1)], [np.zeros(1)], [np.array([-1])]
    count = 0
    for index, (found, raw) in enumerate(zip(planes, pixels, strict=True)):
        above = _any_object(planes[max(index - gap, 0) : index])
        below = _any_object(planes[index + 1 : index + 1 + gap])
        likely = (found.saliency > 0.5) | (above & below)
        sections = plane_sections(found, raw, likely, shape.kinds, shape.width)
        labels[index] = np.where(sections.labels, sections.labels + count, 0)
        contrasts.append(sections.contrasts)
        scores.append(sections.scores)
        kinds.append(sections.kinds)
        count += len(sections.scores)
    return Sections(labels, *map(np.concatenate, (contrasts, scores, kinds)))


def _any_object(planes: Sequence[Segmentation]) -> np.ndarray:
    return np.any([plane.labels > 0 for plane in planes], axis=0)


def _bodies(
    sections: Sections,
    basins: np.ndarray,
    overlaps: csr_array,
    shape: StackShape,
    nearest: np.ndarray,
) -> np.ndarray:
    """Labels for every plane. An object ends where it is half as clear as in its large sections.

    Past that, a section shows light from out of focus.
    """
    weights = overlaps.astype(float).power(2)
    if shape.outlines_haze:
        contrasts = (overlaps > 0).multiply(sections.contrasts)
        clearest = contrasts.max(axis=1).toarray().reshape(-1, 1).clip(1e-30)
        weights = weights.multiply(contrasts.multiply(1 / clearest).power(_CLEAREST)).tocsr()
    usual_contrast = (weights @ sections.contrasts) / weights.sum(axis=1).clip(1e-30)
    scales = np.divide(1, usual_contrast, np.zeros_like(usual_contrast), where=usual_contrast > 0)
    clarity = scales.astype(np.float32)[basins]
    clarity *= sections.contrasts.astype(np.float32)[sections.labels]
    end = _HAZY_END if shape.outlines_haze else 0.5
    labels = basins[nearest]
    labels *= shape.smooth(clarity.clip(max=1)[nearest], _BODY_BLUR) > end
    return labels


def _classes_and_scores(
    sections: Sections, overlaps: csr_array, shape: StackShape
) -> tuple[np.ndarray, np.ndarray]:
    """For each basin. The model's sections vote by area and score, and mere patches abstain."""
    is_of_kind = sections.kinds[:, None] == np.arange(len(shape.kinds))
    votes = overlaps @ (is_of_kind * sections.scores[:, None])
    outermost = np.array([kind[0] for kind in shape.kinds])
    areas = overlaps @ (sections.kinds >= 0)
    return outermost[votes.argmax(axis=1)], (overlaps @ sections.scores) / areas.clip(1)


def _planes_seen(
    labels: np.ndarray, sections: Sections, shape: StackShape, count: int
) -> np.ndarray:
    """For each label, the volume that the model found, in units of its largest section."""
    areas, found_areas = np.zeros((2, len(sections.labels), count))
    for index, z in enumerate(shape.planes(len(labels))):
        found_by_model = sections.kinds[sections.labels[index]] >= 0
        areas[index] = np.bincount(labels[z].ravel(), minlength=count)
        found_areas[index] = np.bincount(labels[z][found_by_model], minlength=count)
    seen = shape.stride * found_areas.sum(axis=0) / areas.max(axis=0).clip(1)
    at_an_end = areas[[0, -1]].any(axis=0)
    seen[at_an_end] *= _CUT_OFF
    return seen


def _with_parts(
    found: Segmentation, planes: Sequence[Segmentation], shape: StackShape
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
        nearest = np.arange(box[0].start, box[0].stop) // shape.stride
        seen = maps[:, *box[1:]][nearest]
        inside = found.labels[box] == index + 1
        masks = (np.asarray(seen == part + 1, np.float32) for part in kind)
        shares = np.array([shape.smooth(mask, _BODY_BLUR)[inside] for mask in masks])
        volumes = np.bincount(shares.argmax(axis=0))
        present = np.flatnonzero(volumes >= _LEAST_PART * inside.sum())
        part_labels[box][inside] = kind[present[shares[present].argmax(axis=0)]] + 1
    return replace(found, parts=parts._replace(labels=part_labels))
