import numpy as np
import pytest
import torch
from classifier.specimens import boxed, field

from napari_flim_mbnet import ClassifierSettings, InputError, label_boxes, train_classifier
from napari_flim_mbnet.classifier.boxes import boxes_of
from napari_flim_mbnet.classifier.network import ClassifierNetwork
from napari_flim_mbnet.classifier.training.augmentations import PAPER_FILTERS, augment, plain
from napari_flim_mbnet.classifier.training.descent import ORIGINALS, Descent
from napari_flim_mbnet.classifier.training.initial_weights import fit_initial_weights
from napari_flim_mbnet.classifier.training.round_data import prepare
from napari_flim_mbnet.classifier.training.validation import predict
from napari_flim_mbnet.classifier.windows import network_input
from napari_flim_mbnet.core.progress import silent
from napari_flim_mbnet.io.container import checksum

BRIEF = ClassifierSettings(steps=3, batch_size=8, hard_mining=0, mine=False)


def later(model, **changes):
    return model.settings.model_copy(update={"steps": 120, "hard_mining": 0} | changes)


def test_a_round_adds_a_class_and_forgets_only_without_rehearsal(model):
    pixels, labels, _ = field(20, ["debris"] * 4)
    new = [label_boxes(pixels, "cross", boxes_of(labels))]
    before = checksum(model)
    grown = train_classifier(new, later(model), model)
    pixels, labels, kinds = field(21)
    said = predict(grown, [label_boxes(pixels, kinds, boxes_of(labels))])
    assert list(said["said"]) == ["egg", "spore", "cross"] * 2
    assert checksum(model) == before
    forgetful = train_classifier(new, later(model, rehearse=False, steps=60), model)
    assert forgetful.rounds[-1].worse
    assert forgetful.rounds[-1].after < grown.rounds[-1].after


def test_a_new_verdict_replaces_the_remembered_one(model):
    again = train_classifier([boxed(0, spore="egg")], later(model, steps=2), model)
    assert again.rounds[-1].relabelled == 2
    assert list(np.bincount(again.memory.labels)[1:]) == [8, 4]


def test_the_seed_alone_decides_the_model():
    sums = [
        checksum(train_classifier([boxed(0)], BRIEF.model_copy(update={"mine": True})))
        for _ in range(2)
    ]
    assert sums[0] == sums[1]


def test_progress_cancels():
    def cancel(done, total, message):
        if message == "Training" and done == 1:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        train_classifier([boxed(0)], BRIEF, progress=cancel)


def test_no_artifact_is_mined_from_an_unreviewed_object():
    settings = ClassifierSettings()
    lesson = prepare([boxed(0, spore="unreviewed")], settings, None, silent)
    assert (lesson.class_names, len(lesson.examples)) == (("egg",), 2)
    assert len(lesson.grounds[0].taken) == 4


def test_the_tilt_of_a_boxed_egg_is_that_of_its_pixels():
    labels = field(3, ["egg"] * 6)[1]
    lesson = prepare([boxed(3, ["egg"] * 6)], ClassifierSettings(), None, silent)
    true = [np.corrcoef(np.nonzero(labels == label))[0, 1] for label in range(1, 7)]
    assert np.allclose(lesson.examples.ellipses[:, 2], true, atol=0.15)


@pytest.mark.parametrize(
    ("labelled", "message"),
    [
        ([boxed(0, egg="Artifact", spore="artifacts")], "no example of an object"),
        ([label_boxes(np.eye(9), "egg", [20, 20, 30, 30])], "covers none"),
        ([boxed(0), label_boxes(np.eye(27).reshape(9, 27, 3), "egg")], "3 channel"),
    ],
)
def test_unusable_examples_are_named(labelled, message):
    with pytest.raises(InputError, match=message):
        train_classifier(labelled, BRIEF)


def test_a_later_round_cannot_change_the_network(model):
    with pytest.raises(InputError, match="network compact"):
        train_classifier([boxed(0)], ClassifierSettings.preset("paper"), model)


def test_the_paper_network_has_the_published_layers():
    network = ClassifierNetwork(ClassifierSettings.preset("paper"), 3, 1)
    widths = [len(w) for name, w in network.weights().items() if name.endswith("bias")]
    assert widths == [64] * 3 + [32] * 3 + [8] * 3 + [256, 64, 16, 2]
    assert network.class_loss(torch.zeros(1, 2), torch.tensor([1])) == 0.25


def test_the_paper_network_learns_within_a_few_steps():
    settings = ClassifierSettings.preset("paper", epochs=8, mine=False)
    pixels, labels, _ = field(0, ["egg", "debris"] * 2)
    labelled = label_boxes(pixels, ["egg", "artifact"] * 2, boxes_of(labels))
    examples = prepare([labelled], settings, None, silent).examples
    inputs = network_input(plain(examples.patches), settings)
    torch.manual_seed(0)
    network, rng = ClassifierNetwork(settings, 1, 1), np.random.default_rng(0)
    fit_initial_weights(network, inputs, rng)
    Descent(network, settings, rng).make_passes(examples, [ORIGINALS], silent)
    loss = network.class_loss(network(inputs).classes, torch.from_numpy(examples.labels))
    assert loss < 0.1  # it is 0.25 at chance


def test_the_paper_trains_a_round_for_each_augmentation():
    settings = ClassifierSettings.preset("paper", epochs=1, mine=False)
    rounds = train_classifier([label_boxes(field(0)[0], "egg")], settings).rounds
    assert [r.name.split("(")[1][:-1] for r in rounds] == [ORIGINALS, *PAPER_FILTERS]
    assert [r.before is None for r in rounds] == [True] + [False] * 5


@pytest.mark.parametrize(("stop_loss", "passes"), [(0.001, 3), (0.9, 1)])
def test_the_paper_stops_at_a_low_loss(stop_loss, passes):
    settings = ClassifierSettings.preset("paper", epochs=3, stop_loss=stop_loss)
    examples = prepare([label_boxes(field(0)[0], "egg")], settings, None, silent).examples
    descent, seen = (
        Descent(ClassifierNetwork(settings, 1, 1), settings, np.random.default_rng(0)),
        [],
    )
    descent.make_passes(examples, [ORIGINALS], lambda done, *_: seen.append(done))
    assert len(seen) == passes


def test_the_filters_smooth_or_roughen():
    patches = np.random.default_rng(0).integers(100, 140, (1, 1, 56, 56), np.uint8)
    rough = {n: augment(patches, n, np.random.default_rng(1)).std() for n in PAPER_FILTERS}
    assert sorted(rough, key=rough.get) == [
        "Gaussian blur", "mean filter", "rotation", "Gaussian noise", "sharpening",
    ]  # fmt: skip
