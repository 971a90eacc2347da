import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from py_sod_metrics import WeightedFmeasure

from napari_flim_mbnet import metrics
from napari_flim_mbnet.metrics import Tally

label_images = arrays(np.int32, (5, 6), elements=st.sampled_from([0, 1, 2, 70_000]))


def test_pixel_measures_match_their_formulas():
    tally = metrics.tally_pixels(np.array([1, 1, 1, 1, 0, 0]), np.array([9, 9, 0, 0, 9, 0]))
    assert (tally.precision, tally.recall, tally.iou) == (1 / 2, 2 / 3, 2 / 5)
    assert tally.f1 == pytest.approx(4 / 7)
    assert tally.f_beta() == pytest.approx(1.3 * (1 / 2) * (2 / 3) / (0.3 / 2 + 2 / 3))


@pytest.mark.parametrize(("found", "true", "score"), [(0, 0, 1), (3, 0, 0), (0, 3, 0)])
def test_empty_results_and_truths(found, true, score):
    tally = Tally(0, found, true)
    assert {tally.precision, tally.recall, tally.iou, tally.f1, tally.f_beta()} == {score}
    assert metrics.weighted_f(np.pad([[bool(found)]], 5), np.pad([[true]], 5)) == pytest.approx(
        score
    )


@given(label_images, label_images)
def test_objects_match_over_half_iou(found, truth):
    ours, theirs = ([image == i for i in np.unique(image) if i] for image in (found, truth))
    hits = sum((a & b).sum() / (a | b).sum() > 0.5 for a in ours for b in theirs)
    assert metrics.tally_objects(found, truth) == (hits, len(ours), len(theirs))


def test_count_errors_do_not_cancel():
    assert metrics.count_error([Tally(0, 12, 10), Tally(0, 8, 10)]) == 0.2


def test_count_agreement():
    found = metrics.count_agreement([11, 22, 33, 44, 55, 66], [10, 20, 30, 40, 50, 60])
    assert found == pytest.approx((0.1, 0, 1, 2 / 2**6))


def test_curve_and_mae():
    saliency, truth = np.array([[1, 0.6, 0.2, 0]]), np.array([[1, 1, 0, 0]])
    expected = [
        metrics.tally_pixels(np.rint(saliency * 255) >= t, truth).f_beta() for t in range(1, 256)
    ]
    assert metrics.f_beta_curve(saliency, truth) == pytest.approx(expected)
    assert metrics.mean_absolute_error(saliency, truth) == pytest.approx(0.15)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_weighted_f_equals_pysodmetrics():
    truth = np.zeros((40, 50), bool)
    truth[8:20, :30] = True
    saliency = np.clip(
        np.roll(truth, 3, 0) + np.random.default_rng(0).normal(0, 0.2, truth.shape), 0, 1
    )
    expected = WeightedFmeasure(beta=2).cal_wfm(saliency, truth)
    assert metrics.weighted_f(saliency, truth) == pytest.approx(expected)
