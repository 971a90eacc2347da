import tracemalloc

import numpy as np
import pandas as pd
import pytest

from napari_flim_mbnet import InputError, Labelled
from napari_flim_mbnet.classifier.boxes import CORNERS
from napari_flim_mbnet.classifier.evaluation import score_boxes, score_classes
from napari_flim_mbnet.classifier.training.validation import folds_of
from napari_flim_mbnet.io.labels.boxes import box_table


def test_average_precision_as_worked_by_hand():
    true = box_table("a", np.array([[0, 0, 10, 10], [20, 20, 30, 30]]), ["egg"] * 2)
    boxes = np.array([[0, 0, 10, 10], [0, 0, 10, 9], [20, 20, 30, 26.2]])  # right, double, loose
    scores = score_boxes(box_table("a", boxes, ["egg"] * 3).assign(score=[0.9, 0.8, 0.7]), true)
    both, one = (51 + 50 * 2 / 3) / 101, 51 / 101
    assert scores["ap50"] == pytest.approx(both)
    assert scores["map"] == pytest.approx(0.3 * both + 0.7 * one)
    assert (scores["true_boxes"], scores["false_boxes"], scores["missed_boxes"]) == (2, 1, 0)


def test_a_box_in_another_image_or_class_is_false():
    box = np.array([[0, 0, 10, 10]])
    found = pd.concat([box_table("b", box, ["egg"]), box_table("a", box, ["spore"])])
    scores = score_boxes(found.assign(score=1), box_table("a", box, ["egg"]))
    assert (scores["ap50"], scores["false_boxes"]) == (0, 2)


def test_class_measures_as_worked_by_hand():
    table = {"true": list("eeeaa"), "said": list("eaaea"), "p_e": [0.9, 0.4, 0.2, 0.6, 0.1]}
    egg = score_classes(pd.DataFrame(table)).loc["e"]
    expected = {"precision": 1 / 2, "recall": 1 / 3, "f1": 0.4, "specificity": 1 / 2, "auc": 4 / 6}
    assert dict(egg[list(expected)]) == pytest.approx(expected)


def test_folds_keep_a_field_together_and_spread_a_rare_class():
    kinds = ["rare"] * 3 + ["common"] * 33
    pictures = [Labelled(str(i), np.empty, (k,), field=f"f{i % 9}") for i, k in enumerate(kinds)]
    folds = folds_of(pictures, 3, seed=0)
    assert (folds.reshape(4, 9) == folds[:9]).all()
    assert set(folds[:3]) == {0, 1, 2}
    with pytest.raises(InputError, match="9 field"):
        folds_of(pictures, 10, seed=0)


def test_boxes_are_matched_in_memory_that_grows_with_their_number():
    corners = 10 * np.indices((45, 45)).reshape(2, -1).T
    boxes = pd.DataFrame(np.hstack([corners, corners + 8]), columns=CORNERS)
    boxes = boxes.assign(image="a", score=1.0, **{"class": "egg"})
    tracemalloc.start()
    scores = score_boxes(boxes, boxes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores["map"] == 1
    assert peak < len(boxes) ** 2  # a table of all pairs would take many times that
