import numpy as np
import pytest
from classifier.specimens import field
from napari.utils.shortcuts import default_shortcuts

from napari_flim_mbnet import read_labelled, save_model, segment, write_labels
from napari_flim_mbnet.widgets import classifier
from napari_flim_mbnet.widgets.gallery import KEYS


@pytest.fixture
def panel(make_napari_viewer, qtbot, tmp_path, monkeypatch):
    monkeypatch.setattr(classifier, "verdict_folder", lambda: tmp_path / "verdicts")
    viewer = make_napari_viewer()
    pixels, labels, _ = field(30)
    viewer.add_image(pixels, name="slide", scale=(2, 2), translate=(50, -30))
    viewer.add_labels(labels, name="found", scale=(2, 2), translate=(50, -30))
    panel = classifier.ClassifierWidget(viewer)
    qtbot.addWidget(panel)
    return panel


def press(qtbot, button):
    button.click()
    panel = button.window()
    qtbot.waitUntil(lambda: not panel.worker.busy, timeout=120_000)


def counted(viewer):
    layers = viewer.layers
    counts = {len(layers[f"slide {role}"].data) for role in ("count", "boxes")}
    return counts | {layers["slide segmentation"].data.max()}


def test_no_key_is_one_of_naparis():
    bound = {str(key) for keys in default_shortcuts.values() for key in keys}
    assert "E" in bound
    assert not bound & set(KEYS)


def test_verdicts_change_the_layers_and_outlast_the_panel(panel, qtbot, tmp_path):
    viewer = panel.viewer
    press(qtbot, panel.review_button)
    assert counted(viewer) == {6}
    qtbot.keyClicks(panel.gallery, "kn")
    assert counted(viewer) == {5}
    box = panel.gallery.review.boxes[panel.gallery.current]
    assert np.allclose(viewer.scene.camera.center[-2:], box[:2] + box[2:] - 1 + [50, -30])
    panel.class_name.setCurrentText("spore")
    press(qtbot, panel.assign_button)
    assert "object 4, spore 1" in panel.status.text()
    qtbot.keyClicks(panel.gallery, "j")
    assert "object 3, spore 2" in panel.status.text()
    qtbot.keyClicks(panel.gallery, "u")
    assert panel.minimumSizeHint().width() <= 350

    for name in ("slide segmentation", "slide count", "slide boxes"):
        viewer.layers.remove(name)
    second = classifier.ClassifierWidget(viewer)
    qtbot.addWidget(second)
    press(qtbot, second.review_button)
    assert list(second.gallery.review.given()) == ["object", "artifact", "spore", "", "", ""]
    assert second.gallery.current == 3

    second.export(str(tmp_path / "boxes.csv"))
    write_labels(field(30)[0], tmp_path / "slide.tif")
    (exported,) = read_labelled(tmp_path, tmp_path / "boxes.csv")
    assert sorted(exported.classes) == ["artifact", "object", "spore", *["unreviewed"] * 3]


def test_a_worse_round_is_told_and_can_be_undone(panel, qtbot, model, tmp_path):
    press(qtbot, panel.train_button)
    assert "no verdicts" in panel.status.text()
    save_model(model, tmp_path / "c.model")
    panel.load(str(tmp_path / "c.model"))
    qtbot.waitUntil(lambda: not panel.worker.busy, timeout=120_000)
    press(qtbot, panel.review_button)
    review = panel.gallery.review
    assert counted(panel.viewer) == {4}
    assert review.scores[panel.gallery.current] == review.scores.min()

    panel.class_name.setCurrentText("thing")
    for _ in range(6):
        press(qtbot, panel.assign_button)
    panel.form.show_values(model.settings.model_copy(update={"steps": 40, "rehearse": False}))
    press(qtbot, panel.train_button)
    assert "made things worse" in panel.status.text()
    press(qtbot, panel.undo_button)
    assert (len(panel.model.rounds), len(panel.gallery.review.verdicts)) == (1, 6)


def test_a_verdict_never_overwrites_an_edit(panel, qtbot):
    press(qtbot, panel.review_button)
    panel.viewer.layers["slide segmentation"].data[:4, :4] = 9
    qtbot.keyClicks(panel.gallery, "k")
    qtbot.waitUntil(lambda: not panel.worker.busy, timeout=120_000)
    assert counted(panel.viewer) == {7}
    assert len(panel.gallery.review.verdicts) == 1


def test_a_search_gives_the_objects_and_scores_of_a_run(panel, qtbot, model):
    panel.model = model
    press(qtbot, panel.apply_button)
    layer, expected = panel.viewer.layers["slide segmentation"], segment(model, field(30)[0])
    assert np.array_equal(layer.data, expected.labels)
    assert np.allclose(layer.features["score"], expected.scores, atol=1e-4)
