from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scenes import cells, photograph
from scipy import ndimage

import napari_flim_mbnet as fm
from napari_flim_mbnet import metrics
from napari_flim_mbnet.cli import main
from napari_flim_mbnet.core.lazy import LazyArray
from napari_flim_mbnet.core.rle import to_runs
from napari_flim_mbnet.flim.network.geometry import FLOW_ACROSS, FLOW_DOWN, HEIGHT, IDENTITY, KNOWN
from napari_flim_mbnet.flim.network.weights import pretrained_weights
from napari_flim_mbnet.flim.tuning import descent, guard
from napari_flim_mbnet.flim.tuning.batches import Batches

SCENE = cells(count=20, side=5)


def with_narrow_outlines(seed):
    """Each object glows 6 pixels past its outline, where nothing shows that it ends."""
    scene = cells(seed, count=14, radius=11)
    glow = ndimage.distance_transform_edt(scene.truth == 0) <= 6
    return scene._replace(pixels=photograph(glow, seed))


def f1(model, scene):
    return metrics.tally_objects(fm.segment(model, scene.pixels).labels, scene.truth).f1


def steps(monkeypatch, count):
    monkeypatch.setattr(guard, "_STEPS", (count, count))


def examples_for(evidence, monkeypatch):
    """What the network would be trained on."""
    seen = []

    def stop(start, examples, *_):
        seen.extend(examples)
        raise CancelledError

    monkeypatch.setattr(descent, "descend", stop)
    with pytest.raises(CancelledError):
        fm.tune(evidence)
    return seen


@pytest.fixture(scope="module")
def narrow():
    scene = with_narrow_outlines(0)
    evidence = [fm.Evidence.from_mask(scene.pixels, scene.truth)]
    with pytest.MonkeyPatch.context() as monkeypatch:
        steps(monkeypatch, 40)
        return evidence, fm.tune(evidence)


@pytest.fixture(scope="module")
def model():
    return fm.learn([(SCENE.pixels, SCENE.markers())], fm.FlimSettings(object_diameter=20))


def test_tuning_teaches_what_no_click_can(narrow, tmp_path):
    evidence, tuning = narrow
    other = with_narrow_outlines(1)
    assert f1(fm.learn(evidence), other) < 0.5
    fm.save_model(tuning.model, tmp_path / "tuned.model")
    assert f1(fm.load_model(tmp_path / "tuned.model"), other) > 0.9
    assert 0 < tuning.quality.true < 7
    assert "cannot be trusted yet" in str(tuning.quality)


def test_later_clicks_keep_the_tuned_network(narrow):
    other = with_narrow_outlines(2)
    later = fm.learn([(other.pixels, other.markers())], start=narrow[1].model)
    assert f1(later, with_narrow_outlines(1)) > 0.9


def test_the_same_evidence_gives_the_same_weights(monkeypatch):
    start, evidence = pretrained_weights(), [fm.Evidence.from_mask(SCENE.pixels, SCENE.truth)]
    descend = descent.descend
    digests = [
        descend(start, examples_for(evidence, monkeypatch), 2, 0.5, seed, lambda *_: None).digest
        for seed in (0, 0, 1)
    ]
    assert digests[0] == digests[1] != digests[2]


def test_a_worse_network_never_takes_over(narrow, monkeypatch):
    steps(monkeypatch, 2)
    monkeypatch.setattr(descent, "_RATE", 2.0)
    ruined = fm.tune([fm.Evidence.from_mask(SCENE.pixels, SCENE.truth)])
    assert not ruined.model.weights.tuned
    assert "untuned" in ruined.outcome
    assert ruined.quality.true == 20  # each fold was held out once
    assert ruined.quality.is_good
    evidence, earlier = narrow
    assert fm.tune(evidence, rival=earlier.model).model.weights is earlier.model.weights


def test_a_fifth_is_held_out_and_unlabelled_objects_are_no_background(monkeypatch):
    half = SCENE.truth * (SCENE.truth <= 10)
    evidence = fm.Evidence.from_mask(SCENE.pixels, half, partly_labelled=True)
    (example,) = examples_for([evidence], monkeypatch)
    zoom = np.divide(example.interest.shape, half.shape)
    middles = (np.array(SCENE.centres()) * zoom).astype(int)
    weights, identities = example.geometry[[KNOWN, IDENTITY]][:, *middles.T]
    assert set(weights[:10]) == {0, 1}
    assert 1 <= (weights[:10] == 0).sum() <= 4
    assert weights[10:].max() < 1
    assert identities[10:][weights[10:] > 0].all()


def test_a_turned_crop_still_flows_uphill(monkeypatch):
    examples = examples_for([fm.Evidence.from_mask(SCENE.pixels, SCENE.truth)], monkeypatch)
    for crop in Batches(examples, 0).draw().geometry.numpy():
        inside = crop[IDENTITY] > 0
        slope = np.array(np.gradient(crop[HEIGHT] * inside))[:, inside]
        along = (slope * crop[FLOW_DOWN : FLOW_ACROSS + 1, inside]).sum()
        assert along > 0.8 * np.hypot(*slope).sum()


def test_corrections_become_kernels_and_give_the_size():
    scene = cells(radius=20)
    outlines = fm.Corrections().under(scene.truth, ["cell"] * 11 + ["artifact"], "YX")
    learned = fm.learn([fm.Evidence(scene.pixels, corrections=outlines)])
    assert learned.class_names == ("cell",)
    assert sorted(learned.kernel_labels) == [0] + [1] * 11
    assert learned.thickness == pytest.approx(38, rel=0.12)
    assert learned.settings == fm.FlimSettings()


def test_a_slide_is_read_only_near_its_outlines(monkeypatch):
    class Slide(LazyArray):
        shape, dtype, pixels_read = (60_000, 60_000), SCENE.pixels.dtype, 0

        def read(self, window):
            Slide.pixels_read += len(window[0]) * len(window[1])
            spans = (np.array(s) % n for s, n in zip(window, SCENE.pixels.shape, strict=True))
            return SCENE.pixels[np.ix_(*spans)]

    runs = to_runs(SCENE.truth, corner=(0, 0, *(100 * np.array(SCENE.truth.shape))))
    outlines = fm.Corrections(runs=runs, classes=("cell",) * 20)
    examples = examples_for(
        [fm.Evidence(fm.Image(Slide(), "YX"), corrections=outlines)], monkeypatch
    )
    assert 1 <= len(examples) <= 4
    assert Slide.pixels_read < 0.03 * 60_000**2


def test_a_stack_teaches_through_the_planes_of_its_objects(monkeypatch):
    mask = np.stack([0 * SCENE.truth, SCENE.truth, 0 * SCENE.truth])
    stack = fm.Image(np.stack([SCENE.pixels] * 3), "ZYX")
    (example,) = examples_for([fm.Evidence.from_mask(stack, mask)], monkeypatch)
    assert len(np.unique(example.geometry[IDENTITY])) == 21


def test_a_checked_image_keeps_its_objects_under_any_model(model):
    found = fm.segment(model, SCENE.pixels)
    first = replace(found, labels=(found.labels == 1).astype(np.int32), classes=found.classes[:1])
    checked = fm.Corrections().completed(first, "YX")
    result = fm.segment(model, SCENE.pixels, corrections=checked)
    assert (result.count, result.doubt) == (1, 0)
    assert not fm.segment(model, SCENE.pixels, corrections=checked.without(1)).count


def test_a_lower_threshold_finds_what_was_missed():
    dimmed = np.where(SCENE.truth > 8, 0.6 ** (SCENE.truth - 8), SCENE.truth > 0)
    pixels = photograph(dimmed)
    settings = fm.FlimSettings(object_diameter=20, threshold=0.9)
    strict = fm.learn([(pixels, SCENE.markers())], settings)
    found, missed = (
        fm.segment(own, pixels) for own in (strict, strict.model_copy(update={"threshold": 0}))
    )
    assert found.scores.min() >= 0.9 > missed.scores.min()
    hits = [metrics.tally_objects(own.labels, SCENE.truth).hits for own in (found, missed)]
    assert hits[0] < hits[1]


def test_one_click_outlines_an_object_and_further_ones_mend_it(model):
    def outlined(inside, outside=()):
        mask = np.zeros(SCENE.truth.shape, bool)
        mask[fm.outline(model, SCENE.pixels, inside, outside)] = True
        return mask

    middle = np.array(SCENE.centres()[9])
    whole = outlined([middle])
    assert metrics.tally_pixels(whole, SCENE.truth == 10).iou > 0.75
    near, far = np.add(middle, (0, 6)), np.add(middle, (0, 14))
    cut = outlined([middle - (0, 3)], [near])
    assert whole[*near] and not cut[*near]
    assert 0.3 < cut.sum() / whole.sum() < 0.9
    grown = outlined([middle, far])
    assert grown[middle[0], middle[1] : far[1] + 1].all() and not whole[*far]


def test_the_command_takes_masks(tmp_path, monkeypatch, capsys):
    steps(monkeypatch, 1)
    for folder, pixels in (("images", SCENE.pixels), ("masks", SCENE.truth * (SCENE.truth < 11))):
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / "a.tif", pixels)
    monkeypatch.chdir(tmp_path)
    command = ["train", "flim", "images", "-o", "my.model"]
    assert main(command)
    assert "Give --markers, --masks, or both" in capsys.readouterr().err
    assert not main([*command, "--masks", "masks", "--partly-labelled"])
    assert "that it did not learn from" in capsys.readouterr().out
    assert f1(fm.load_model("my.model"), SCENE) > 0.9


@pytest.mark.parametrize(
    ("mask", "words"),
    [(SCENE.truth[1:], "has the shape"), (SCENE.truth / 7, "no label image")],
)
def test_a_mask_that_does_not_fit_is_refused(mask, words):
    with pytest.raises(fm.InputError, match=words):
        fm.Evidence.from_mask(SCENE.pixels, mask)
