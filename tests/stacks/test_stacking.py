"""The joining of sections, with a stand-in for the model that errs as each test says."""

import numpy as np
import pytest
from skimage.measure import label
from stacks.volumes import paint, photograph

from napari_flim_mbnet import Segmentation
from napari_flim_mbnet.core.segmentation import Parts
from napari_flim_mbnet.core.trained import StackConstraint
from napari_flim_mbnet.metrics import tally_objects, tally_pixels
from napari_flim_mbnet.stacks.shape import StackShape
from napari_flim_mbnet.stacks.stitching import stitch

SHAPE = (32, 48, 64)


def balls(*centres, radius=9):
    return paint(SHAPE, [(centre, (radius,) * 3) for centre in centres], 2)


def joined(
    seen,
    signal=None,
    saliency=None,
    classes=None,
    kinds=((0,),),
    thickness=7,
    pins=(),
    score=0.9,
    parts=None,
):
    """`seen` has the model's objects, `classes` their voxels' classes, and `signal` the light."""
    pixels = photograph(seen > 0 if signal is None else signal, 2).data
    classes = np.zeros_like(seen) if classes is None else classes
    saliency = np.asarray(seen > 0 if saliency is None else saliency, np.float32)
    names = tuple("abc"[: sum(map(len, kinds))])
    build, planes = StackShape(thickness, 18, kinds), []
    for z in build.planes(len(seen)):
        ids, firsts, labels = np.unique(np.append(0, seen[z]), True, True)
        own, scores = classes[z].ravel()[firsts[1:] - 1], np.full(len(ids) - 1, score)
        labels = labels[1:].reshape(seen[z].shape).astype(np.int32)
        divided = None if parts is None else Parts(parts[z].astype(np.uint8), names, kinds)
        planes.append(Segmentation(labels, own, scores, names, saliency[z], parts=divided))
    return stitch(planes, lambda z: pixels[z][None], len(seen), build, pins)


@pytest.mark.parametrize("offset", [(17, 0, 0), (0, 0, 16), (12, 0, 12), (15, 6, 0)])
def test_balls_that_touch_are_two(offset):
    truth = balls((20, 20, 20), np.add((20, 20, 20), offset))
    assert label(truth > 0).max() == 1
    assert tally_objects(joined(truth).labels, truth) == (2, 2, 2)


@pytest.mark.parametrize("thickness", [3, 7])
def test_a_missed_plane_neither_doubles_nor_cuts(thickness):
    truth = balls((30, 24, 24))
    seen = truth.copy()
    seen[15] = 0
    found = joined(seen, truth, thickness=thickness)
    assert found.count == 1
    assert found.labels[15, 24, 24] == 1


def test_a_dark_plane_between_two_objects_parts_them():
    truth = np.zeros(SHAPE, np.int32)
    truth[8:11, 10:26, 10:26], truth[12:15, 10:26, 10:26] = 1, 2
    assert tally_objects(joined(truth, thickness=3).labels, truth) == (2, 2, 2)


def test_a_plane_that_merges_or_splits_is_outvoted():
    truth = balls((30, 24, 20), (30, 24, 37))
    seen = truth.copy()
    seen[15] = truth[15] > 0
    seen[13, 24:][truth[13, 24:] == 1] = 3
    assert tally_objects(joined(seen).labels, truth) == (2, 2, 2)


def test_lobes_that_the_model_takes_for_one_stay_one():
    assert joined(np.minimum(balls((30, 24, 20), (30, 24, 36)), 1)).count == 1


def test_saliency_completes_an_object_but_makes_none():
    truth = balls((30, 24, 16), (30, 24, 46))
    seen = (truth == 1).astype(np.int32)
    seen[:14] = seen[17:] = 0
    found = joined(seen, truth > 0, truth > 0)
    assert found.count == 1
    assert tally_pixels(found.labels, truth == 1).iou > 0.85 > tally_pixels(seen, truth == 1).iou


def test_light_from_out_of_focus_is_no_part_of_an_object():
    truth = balls((30, 24, 24))
    seen = np.zeros_like(truth)
    seen[5:26] = truth[15]
    planes = np.flatnonzero(joined(seen, truth + 0.2 * seen).labels.any(axis=(1, 2)))
    assert 10 <= planes[0] < planes[-1] <= 20


@pytest.mark.parametrize(("thickness", "count"), [(1, 1), (2, 1), (7, 0)])
def test_one_plane_makes_an_object_only_where_objects_are_thin(thickness, count):
    seen = np.zeros(SHAPE, np.int32)
    seen[15] = balls((30, 24, 24))[15]
    assert joined(seen, thickness=thickness).count == count


@pytest.mark.parametrize(("thickness", "score", "count"), [(7, 0.9, 1), (7, 0.55, 0), (1, 0.55, 1)])
def test_doubtful_sections_must_be_more(thickness, score, count):
    seen = balls((30, 24, 24), radius=5)
    assert joined(seen, thickness=thickness, score=score).count == count


def test_two_like_planes_give_the_plane_s_own_objects():
    plane = balls((30, 24, 20), (30, 24, 36), (30, 10, 28))[15]
    found = joined(np.stack([plane, plane]), thickness=1)
    assert np.unique([found.labels.ravel(), np.tile(plane.ravel(), 2)], axis=1).shape[1] == 4


def test_very_thick_objects_are_found_from_some_of_their_planes():
    truth = paint((90, 40, 40), [((z, 20, 20), (9, 9, 9)) for z in (11, 29)], 0.5)
    assert len(StackShape(30, 18, [[0]]).planes(90)) == 30
    assert tally_objects(joined(truth, thickness=30).labels, truth) == (2, 2, 2)


def test_the_planes_vote_on_the_class():
    truth, classes = balls((30, 24, 24)), np.ones(SHAPE, int)
    classes[:13] = classes[15] = 0
    found = joined(truth, classes=classes, kinds=[[0], [1]])
    assert found.counts == {"a": 0, "b": 1}
    assert found.scores == pytest.approx([0.9])


def test_a_cell_with_parts_is_one_object():
    centres = (18, 24, 24), (42, 24, 28)
    cells, cores = balls(*centres, radius=13), balls(*centres, radius=7)
    parts = (cells > 0) + 1 * (cores > 0)
    found = joined(cells, 0.5 * (cells > 0) + (cores > 0), kinds=((0, 1),), parts=parts)
    assert found.count == 2
    assert tally_objects(found.labels, cells) == (2, 2, 2)
    assert tally_pixels(found.class_map == 2, cores).iou > 0.85


def test_pins_remove_keep_and_add_objects():
    seen = balls((30, 12, 12), (30, 12, 40), (30, 34, 12))
    seen[:15][seen[:15] == 3] = seen[16:][seen[16:] == 3] = 0
    said = {(15, 12, 12): 0, (19, 12, 40): 0, (15, 34, 12): 1, (5, 36, 50): 1, (5, 36, 52): 1}
    pins = [StackConstraint(point=point, label=label, view=(0,)) for point, label in said.items()]
    assert joined(seen).count == 2
    found = joined(seen, pins=pins)
    assert found.count == 3
    assert found.labels[15, 12, 12] == 0
    assert found.labels[15, 12, 40], "a pin on the surface refuses nothing"
    assert found.labels[15, 34, 12] and found.labels[5, 36, 50] == found.labels[5, 36, 52] > 0


def test_nothing_found_is_nothing_counted():
    found = joined(np.zeros(SHAPE, np.int32))
    assert (found.count, found.labels.shape, found.labels.any()) == (0, SHAPE, False)
