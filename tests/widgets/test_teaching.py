import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from scenes import cells, photograph
from scipy import ndimage

import napari_flim_mbnet as fm
from napari_flim_mbnet import metrics
from napari_flim_mbnet.flim.tuning import guard
from napari_flim_mbnet.project.storage import load_project
from napari_flim_mbnet.widgets.session import tuning

SCENE = cells()
CENTRES = SCENE.centres()
SHIFT = Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def mark(user):
    def mark(scene):
        user.viewer.add_image(scene.pixels, name="a")
        user.wait()
        user.project.configure(learning=fm.FlimSettings(object_diameter=20))
        user.mark(scene.markers())
        return user.go_to("Correct")

    return mark


def test_a_delete_teaches_at_once_and_one_click_adds_an_outline(user, mark):
    assert mark(SCENE) == "12 objects"
    tools, (y, x) = user.panel.correct.hand.tools, CENTRES[7]
    user.press(tools["delete"])
    user.click((y, x))
    assert np.bincount(user.project.setup.models["flim"].kernel_labels).tolist() == [9, 4]
    user.press(tools["add"])
    assert "Add one" in user.click((y, x), keys=SHIFT)
    user.click((y, x))

    def added():
        labels = user.layer("segmentation").data
        return (labels == labels[y, x]) & (labels > 0)

    assert metrics.tally_pixels(added(), SCENE.truth == 8).iou > 0.7
    assert "hold Shift" in user.click((y, x))
    user.click((y, x + 15), keys=SHIFT)
    assert added()[y, x : x + 16].all()
    user.click((y, x - 6), keys=SHIFT)
    assert not added()[y, x - 6]
    assert added()[y, x + 15]


def test_a_better_network_takes_over_without_a_button(user, mark, monkeypatch, tmp_path):
    monkeypatch.setattr(guard, "_STEPS", (40, 40))
    scene = cells(count=14, radius=11)
    mark(scene._replace(pixels=photograph(ndimage.distance_transform_edt(scene.truth) > 7)))
    hand = user.panel.correct.hand
    assert "cannot be trusted yet" in hand.quality.text()
    user.viewer.add_labels(scene.truth, name="mine")
    user.wait()
    monkeypatch.setattr(tuning, "PAUSE", 0)
    user.pick(hand.my_labels, "mine")
    assert "A better model has taken over" in user.wait()
    assert "tuned on your outlines" in hand.quality.text()
    assert hand.checked_button.isChecked()
    monkeypatch.setattr(tuning, "PAUSE", 10**8)
    assert "14 objects" in user.press(hand.checked_button)
    assert not hand.checked_button.isChecked()
    user.press(hand.checked_button)
    user.workspace.save_as(tmp_path / "a.flimproj")
    user.workspace.autosave.wait()
    saved = load_project(tmp_path / "a.flimproj")
    assert saved.setup.models["flim"].weights.tuned
    assert saved.images["a"].count_annotations(saved.setup).corrections.complete


def test_the_gallery_offers_near_misses_and_judges_many_at_once(user, mark):
    dimmed = np.where(SCENE.truth > 4, 0.7 ** (SCENE.truth - 4), SCENE.truth > 0)
    mark(SCENE._replace(pixels=photograph(dimmed)))
    page = user.panel.correct.review
    user.press(user.panel.correct.tabs[page])

    def count_at(percent):
        page.balance.slider.setValue(percent)
        QTest.qWait(200)
        user.wait()
        return len(user.layer("count").data)

    lenient, strict = count_at(1), count_at(99)
    assert lenient > strict
    user.press(page.this_button)
    user.choose(page.filter, "left out")
    missed = len(page.gallery.candidates)
    assert missed >= lenient - strict
    assert "missed?" in page.gallery.model().index(0).data()
    page.gallery.selectAll()
    assert "no class 2" in user.key("2", page.gallery)
    user.key("1", page.gallery)
    assert {candidate.verdict for candidate in page.gallery.candidates} == {"object"}
    assert len(user.layer("count").data) >= strict + missed
    assert user.project.setup.models["flim"].threshold == 0.99
    user.do(user.project.undo)
    assert len(user.layer("count").data) == strict


def test_one_button_distils_and_shows_the_agreement(user, mark):
    mark(SCENE)
    trainer = user.panel.correct.hand.trainer
    trainer.form.fields["steps"].value = "3"
    assert "and its teacher 12." in user.press(trainer.distil_button)
    assert user.project.setup.finder == "mbnet"
