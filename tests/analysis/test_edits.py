import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import cells

from napari_flim_mbnet import Image, InputError, Segmentation, measure
from napari_flim_mbnet.analysis import edits
from napari_flim_mbnet.analysis.agreement import compare
from napari_flim_mbnet.analysis.corrections import Corrections

TRUTH = cells(pairs=True, count=4, side=2).truth


def found(labels):
    count = labels.max()
    return Segmentation(labels, np.zeros(count, int), np.full(count, 0.9), ("cell",), labels * 0.0)


def same_objects(first, second):
    pairs = np.unique([first.ravel(), second.ravel()], axis=1)
    return pairs.shape[1] == len(np.unique(first)) == len(np.unique(second))


POINTS = st.tuples(st.integers(-5, 110), st.integers(-5, 115))
TOOLS = st.sampled_from([edits.delete, edits.add, edits.split, edits.merge])


@given(st.lists(st.tuples(TOOLS, st.lists(POINTS, min_size=1, max_size=4)), max_size=6))
def test_corrections_give_back_what_was_drawn(steps):
    corrections, labels = Corrections(), TRUTH[None]
    for tool, path in steps:
        try:
            edited = tool(labels, 0, np.array(path, float))
        except InputError:
            continue
        corrections = corrections.under(*edits.as_patches(labels, edited, {}, "cell"), "ZYX")
        labels = corrections.apply(found(TRUTH), "YX").labels[None]
        assert same_objects(labels, edited)


def test_rubbing_through_an_object_makes_two_and_rubbing_it_out_an_artifact():
    before = np.zeros((1, 9, 30), np.int32)
    before[0, 2:7, 1:16], before[0, 2:7, 20:25] = 1, 2
    after = before * (before == 1)
    after[..., 8] = 0
    patches, names = edits.as_patches(before, after, {1: "egg"}, "cell")
    assert names == ["", "egg", "egg", "artifact"]
    result = Corrections().under(patches, names, "ZYX").apply(found(before[0]), "YX")
    assert result.counts == {"cell": 0, "egg": 2}
    assert not result.labels[:, 8].any()


@pytest.mark.parametrize("shift", [0, 2])
def test_corrections_hold_when_the_model_draws_otherwise(shift):
    patches = (TRUTH == 1) + 2 * (TRUTH == 3)
    corrections = Corrections().under(patches, ["artifact", "cell"], "YX")
    result = corrections.apply(found(np.roll(TRUTH, shift, axis=1)), "YX")
    assert result.count == 7
    np.testing.assert_array_equal(result.labels == 7, TRUTH == 3)


def test_each_object_pairs_with_one_point_in_it_or_just_beside_it():
    labels = np.zeros((20, 60), np.int32)
    labels[5:15, 2:12], labels[5:15, 22:32], labels[5:15, 45:55] = 1, 2, 3
    points = np.pad([[8, 4], [12, 9], [15, 27]], ((0, 0), (2, 0)))
    agreement = compare(points, labels, "YX", measure(found(labels), Image(labels)))
    assert agreement.matched == 2
    assert (agreement.missed.tolist(), agreement.false.tolist()) == (
        [[0, 0, 12, 9]],
        [[0, 0, 9.5, 49.5]],
    )
