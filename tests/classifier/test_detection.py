import numpy as np
import pytest
from classifier.specimens import field

from napari_flim_mbnet import Segmentation, load_model, save_model, segment
from napari_flim_mbnet.classifier.boxes import boxes_of, iou, suppress
from napari_flim_mbnet.classifier.ellipses import paint_ellipses
from napari_flim_mbnet.classifier.size_prior import SizePrior


def test_each_object_gets_one_fitting_box_and_debris_none(model):
    pixels, labels, kinds = field(10)
    result = segment(model, pixels)
    overlaps = iou(boxes_of(labels)[kinds != "debris"], boxes_of(result.labels))
    assert result.counts == {"egg": 2, "spore": 2}
    assert overlaps.max(axis=1).min() > 0.7
    said = np.array(result.class_names)[result.classes[overlaps.argmax(axis=1)]]
    assert list(said) == list(kinds[kinds != "debris"])


def test_gain_offset_and_uneven_light_cancel(model):
    pixels = field(11)[0]
    expected = segment(model, pixels)
    wide = segment(model, pixels.astype(np.uint16) * 13 + 900)
    assert np.mean(wide.labels != expected.labels) < 1e-3
    shaded = segment(model, pixels * np.linspace(0.4, 1, pixels.shape[1]))
    assert shaded.counts == expected.counts
    assert iou(boxes_of(shaded.labels), boxes_of(expected.labels)).max(axis=1).min() > 0.85


@pytest.mark.parametrize(
    "pixels", [field(0, ())[0], np.zeros((70, 70)), np.full((70, 70), 7), np.ones((1, 1))]
)
def test_an_empty_field_counts_nothing(model, pixels):
    assert segment(model, pixels).count == 0


def test_verifying_drops_artifacts_and_keeps_outlines(model):
    pixels, labels, kinds = field(12)
    found = Segmentation(labels, np.zeros(6, int), np.ones(6), ("object",), labels > 0)
    result = model.verify(pixels[None], found)
    assert list(np.array(result.class_names)[result.classes]) == ["egg", "spore"] * 2
    assert np.array_equal(result.labels > 0, np.isin(labels, 1 + np.flatnonzero(kinds != "debris")))


def test_a_saved_model_finds_the_same(model, tmp_path):
    save_model(model, tmp_path / "m")
    loaded, pixels = load_model(tmp_path / "m"), field(13, ["egg", "spore"])[0]
    assert np.array_equal(segment(loaded, pixels).labels, segment(model, pixels).labels)
    assert np.array_equal(loaded.memory.patches, model.memory.patches)


def test_a_box_inside_another_survives_only_with_another_class():
    boxes, scores = np.array([[0, 0, 40, 40], [5, 5, 15, 15.0]]), np.array([0.9, 0.8])
    assert list(suppress(boxes, scores, np.array([0, 0]))) == [0]
    assert list(suppress(boxes, scores, np.array([0, 1]))) == [0, 1]


def test_painted_ellipses_have_their_boxes_even_when_nested():
    boxes = np.array([[18, 20, 30, 32], [4, 6, 44, 50.0]])
    assert np.array_equal(boxes_of(paint_ellipses(boxes, np.array([0, 0.5]), (60, 60))), boxes)


def test_size_settles_a_tie_between_classes_but_not_whether_it_is_an_object():
    prior = SizePrior(np.array([9, 36]), np.array([10, 40]), np.array([11, 44]))
    weighed = prior.weigh(np.array([[0, 0, 38, 38]]), np.array([[0.2, 0.4, 0.4]]))[0]
    assert weighed[0] == 0.2
    assert weighed[2] > 0.75
