import numpy as np
import pytest
from mbnet.disks import disks, object_f1

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.models import load_model
from napari_flim_mbnet.mbnet.batches import TARGETS, crops
from napari_flim_mbnet.mbnet.samples import learn_normalizer, make_sample
from napari_flim_mbnet.mbnet.training import train_mbnet
from napari_flim_mbnet.metrics import tally_objects
from napari_flim_mbnet.settings.mbnet import MbnetSettings


def quick(**changes):
    return MbnetSettings(**{"steps": 120, "crop_size": 40} | changes)


def same(first, second):
    return [np.array_equal(first.weights[name], second.weights[name]) for name in first.weights]


def test_binary_masks_of_large_dark_coloured_cells_teach_splitting():
    looks = {"radius": 24, "channels": 3, "dark": True}
    examples = [disks(seed, **looks) for seed in (0, 1)]
    model = train_mbnet([e._replace(mask=e.mask > 0) for e in examples], quick(seed=1))
    assert (model.factor, model.exposure.polarity) == (2, -1)
    assert object_f1(model, **looks) > 0.9


def test_unpainted_objects_are_not_learned_as_background():
    painted = [e._replace(mask=e.mask * (e.mask <= 3)) for e in map(disks, range(3))]
    assert object_f1(train_mbnet(painted, quick(partly_labelled=True, seed=2))) > 0.9
    assert object_f1(train_mbnet(painted, quick(seed=2))) < 0.9


def test_wrong_labels_outside_the_known_pixels_do_no_harm():
    examples = []
    for example in map(disks, range(3)):
        known = np.indices(example.mask.shape)[0] < 45
        mask = np.where(known, example.mask, 0)
        examples.append(example._replace(mask=mask, known=known))
    assert object_f1(train_mbnet(examples, quick(seed=3))) > 0.9


def test_crops_keep_images_and_targets_aligned():
    example, settings = disks(0), quick(stain_range=0, batch_size=32)
    sample = make_sample(example, settings, 18, 1, learn_normalizer([example], 18, 1))
    batch = next(crops([sample], settings, np.random.default_rng(0)))
    assert np.corrcoef(batch[:, 0].ravel(), batch[:, -TARGETS].ravel())[0, 1] > 0.95


def test_the_seed_decides_the_model():
    first, again, other = (train_mbnet([disks(0)], quick(steps=3, seed=s)) for s in (0, 0, 1))
    assert all(same(first, again))
    assert not any(same(first, other))


def test_each_step_reports_progress_and_a_loss_and_grey_comes_first():
    reports, losses = [], []
    settings = quick(steps=3, grey_first=True)
    train_mbnet([disks(0, channels=3)], settings, None, lambda *r: reports.append(r), losses.append)
    assert [report[:2] for report in reports[-6:]] == [(step, 6) for step in range(1, 7)]
    assert ["grey" in report[2] for report in reports[-6:]] == [True] * 3 + [False] * 3
    colour = []
    train_mbnet([disks(0, channels=3)], quick(steps=3), on_loss=colour.append)
    assert len(losses) == 6
    assert losses[:3] != colour


def test_a_callback_cancels_by_raising():
    losses = []

    def cancel(done, total, message):
        if done == 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train_mbnet([disks(0)], progress=cancel, on_loss=losses.append)
    assert len(losses) == 2


@pytest.mark.parametrize("frozen", [0, 0.5])
def test_retraining_starts_from_the_weights_and_keeps_frozen_layers(mbnet_model, frozen):
    model = train_mbnet([disks(5)], quick(steps=2, frozen=frozen), mbnet_model)
    kept = same(model, mbnet_model)
    assert (kept[0], kept[-1]) == (bool(frozen), False)
    assert object_f1(model) > 0.9


def test_deleting_a_few_look_alikes_teaches_a_ready_model_to_leave_out_others():
    def speckled(seed):
        field = disks(seed, 14)
        debris = np.isin(field.mask, (1, 4, 7))
        grain = np.random.default_rng(seed).normal(0, 20, debris.shape) * debris
        return field._replace(planes=field.planes + grain, mask=field.mask * ~debris)

    ready, other = load_model("nuclei"), speckled(100)
    model = train_mbnet([speckled(0)], quick(), ready)
    before, after = (m.segment(other.planes).labels for m in (ready, model))
    assert tally_objects(before, other.mask).found == 12
    assert tally_objects(after, other.mask).f1 == object_f1(model, radius=14) == 1


def test_caution_draws_the_weights_back_unless_the_start_was_wrong(mbnet_model):
    def moved(example, caution):
        model = train_mbnet([example], quick(steps=3, caution=caution), mbnet_model)
        return np.abs(model.weights["output.weight"] - mbnet_model.weights["output.weight"]).sum()

    assert moved(disks(5), 0.5) == pytest.approx(moved(disks(5), 0) / 2, rel=0.05)
    unlike = disks(5)._replace(mask=np.roll(disks(5).mask, 22, axis=(0, 1)))
    assert moved(unlike, 0.5) == pytest.approx(moved(unlike, 0), rel=0.05)


def test_retraining_on_a_few_images_is_short_unless_steps_are_given():
    usual = MbnetSettings()
    assert usual.steps_for(2, True) < usual.steps_for(2, False) / 5
    assert usual.steps_for(200, True) == usual.steps_for(2, False)
    assert MbnetSettings(steps=4000).steps_for(2, True) == 4000


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_grey_model_starts_a_colour_one_that_sees_the_same(preset):
    brief = {"epochs": 1, **({"input_size": 32} if preset == "paper" else {})}
    grey = train_mbnet([disks(0)], MbnetSettings.preset(preset, **brief))
    still = MbnetSettings.preset(preset, learning_rate=1e-9, **brief)
    colour = train_mbnet([disks(0, channels=3)], still, grey)
    outputs = [model.activation_maps(disks(1).planes)["output"] for model in (grey, colour)]
    assert colour.channels == 3
    np.testing.assert_allclose(*outputs, atol=1e-3)


def test_many_channels_and_an_image_smaller_than_a_crop():
    example = disks(0, channels=7)
    small = example._replace(planes=example.planes[:, :30, :90], mask=example.mask[:30, :90])
    assert train_mbnet([small], MbnetSettings(steps=2)).segment(small.planes).labels.shape == (
        30,
        90,
    )


GOOD = disks(0)


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([], "no image"),
        ([GOOD._replace(mask=GOOD.mask * 0)], "no object"),
        ([GOOD._replace(known=GOOD.mask == 0)], "no object"),
        ([GOOD._replace(mask=GOOD.mask * 0 + 1)], "no background"),
        ([GOOD._replace(mask=GOOD.mask[1:])], "field 0.*its own size"),
        ([GOOD._replace(mask=GOOD.mask / 7)], "fractions"),
        ([GOOD._replace(mask=-GOOD.mask)], "negative"),
        ([GOOD._replace(planes=GOOD.planes * np.nan)], "field 0.*NaN"),
        ([GOOD._replace(planes=GOOD.planes[0])], "field 0.*axes"),
        ([GOOD._replace(planes=GOOD.planes * 0)], "one value"),
        ([GOOD, disks(1, channels=2)], "field 0.*same channels"),
    ],
)
def test_unusable_examples_are_named(examples, message):
    with pytest.raises(InputError, match=message):
        train_mbnet(examples, quick(steps=1))


def test_unusable_starts_are_refused(mbnet_model):
    with pytest.raises(InputError, match="start from"):
        train_mbnet([GOOD], quick(frozen=0.5))
    with pytest.raises(InputError, match="preset"):
        train_mbnet([GOOD], MbnetSettings.preset("paper"), mbnet_model)
    with pytest.raises(InputError, match="2 channels"):
        train_mbnet([disks(0, channels=2)], quick(), mbnet_model)
