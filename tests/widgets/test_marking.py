import threading

import numpy as np
import pytest
import tifffile
from napari.utils.shortcuts import default_shortcuts
from qtpy.QtWidgets import QAbstractButton, QLineEdit, QScrollArea
from scenes import cells
from superqt import QCollapsible
from user import User

import napari_flim_mbnet as fm
from napari_flim_mbnet.cli import main
from napari_flim_mbnet.project import results
from napari_flim_mbnet.widgets.controls import gallery
from napari_flim_mbnet.widgets.layers import tools

SCENE = cells()


@pytest.mark.parametrize("encoder", ["bofp", "cluster"])
def test_window_command_and_api_give_identical_labels(counted, tmp_path, encoder):
    counted.layer("markers").save(str(tmp_path / "a.csv"))
    counted.panel.find.mark.form.fields["encoder"].value = encoder
    counted.do(counted.panel.measure.export, tmp_path / "window.tiff")

    image, model = str(tmp_path / "images/a.tif"), str(tmp_path / "m")
    (tmp_path / "images").mkdir()
    tifffile.imwrite(image, SCENE.pixels)
    assert not main(
        ["train", "flim", image, "--markers", str(tmp_path), "-o", model, "--encoder", encoder]
    )
    assert not main(["run", model, image, "-o", str(tmp_path / "out")])

    learned = fm.learn([(SCENE.pixels, SCENE.markers())], fm.FlimSettings(encoder=encoder))
    expected = fm.segment(learned, SCENE.pixels).labels
    np.testing.assert_array_equal(counted.layer("segmentation").data, expected)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "window.tiff"), expected)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out/labels/a.tif"), expected)


def test_the_sample_is_counted_at_once_and_panels_share_the_model(user):
    user.viewer.open_sample("napari-flim-mbnet", "nuclei")
    count = fm.segment(fm.learn([fm.sample()]), fm.sample()[0]).count
    assert user.wait() == f"{count} objects"
    user.click((250, 250))
    assert len(user.layer("markers").data) == len(fm.sample()[1]) + 1
    user.key("u")
    user.press(user.panel.tabs["Find"])
    assert [layer.name for layer in user.viewer.layers if "markers" in layer.name] == [
        "ihc markers"
    ]
    other = User(user.viewer, "Measure and export")
    assert (other.wait(), other.panel.step) == (f"{count} objects", "Measure")


def test_the_first_click_carries_on_from_a_count_without_clicks(user):
    user.viewer.add_image(SCENE.pixels, name="a")
    page, victim = user.panel.find.mark, SCENE.centres()[8]
    assert user.press(page.start_button) == "12 objects. by a ready model"
    assert not page.start_button.isVisible()
    user.key("n")
    assert user.click(victim) == "11 objects"
    assert user.layer("segmentation").data[victim] == 0
    assert user.key("u").startswith("12 objects. by a ready model")


def test_keys_switch_the_marker_and_undo_removes_the_last(counted):
    bound = {str(key) for keys in default_shortcuts.values() for key in keys}
    assert "E" in bound
    assert not bound & {tools.OBJECT_KEY, tools.BACKGROUND_KEY, "U", *gallery.KEYS}
    before, victim = list(counted.viewer.layers), SCENE.centres()[8]
    counted.key("k")
    counted.click(SCENE.centres()[7])
    counted.key("n")
    counted.click(victim)
    assert list(counted.layer("markers").features["label"][-2:]) == ["object", "background"]
    assert counted.layer("segmentation").data[victim] == 0
    assert counted.key("u") == "12 objects. The last marker is undone."
    assert len(counted.layer("markers").data) == 13
    assert list(counted.viewer.layers) == before
    assert counted.viewer.layers.selection.active is counted.layer("markers")


def test_strokes_of_a_named_class(user):
    user.viewer.add_image(SCENE.pixels, name="a", scale=(3, 3))
    page = user.panel.find.mark
    page.class_name.setEditText("egg")
    user.choose(page.marking_tool, "strokes")
    user.press(page.object_button)
    for y, x in SCENE.centres()[:3]:
        user.drag((y, x - 2), (y, x + 2))
    user.press(page.background_button)
    assert user.drag((40, 10), (40, 80), (40, 150)) == "12 objects"
    assert user.project.setup.models.get("flim").class_names == ("egg",)


def test_a_folder_keeps_each_images_markers_and_suggests_the_next(user, tmp_path):
    scenes = {"a": SCENE, "b": cells(1, count=9), "c": cells(2, count=5)}
    for name, scene in scenes.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", scene.pixels)
    user.do(user.browser.open, tmp_path)
    user.mark(SCENE.markers())
    assert user.press(user.panel.header.next_button) == "9 objects"
    assert len(user.layer("markers").data) == 0
    assert user.mark(scenes["b"].markers(2)) == "9 objects. learned from 2 images"
    assert "5 objects. learned from 2 images. Mark this one" in user.press(
        user.panel.find.mark.suggest_button
    )
    user.choose(user.panel.header.images, "● a")
    np.testing.assert_array_equal(user.layer("markers").data, SCENE.markers().points)
    assert len(user.viewer.layers) == 5


def test_see_why(counted):
    buttons = counted.panel.find.mark.explanations.buttons
    for button in buttons.values():
        counted.press(button)
    assert counted.layer("saliency").visible
    assert (
        counted.layer("block 4").data.shape
        == counted.layer("unsure").data.shape
        == SCENE.truth.shape
    )
    points = counted.layer("feature points")
    on_cells = SCENE.truth[*points.data.astype(int).T] > 0
    assert on_cells[points.features["label"] == "object"].mean() > 0.6
    for button in buttons.values():
        counted.press(button)
    assert len(counted.viewer.layers) == 5


def test_errors_are_sentences(user, tmp_path):
    page = user.panel.find.mark
    assert "No image" in user.press(page.learn_button)
    user.viewer.add_image(SCENE.pixels, name="a")
    assert "Mark some objects" in user.press(page.learn_button)
    assert "does not exist" in user.do(user.panel.header.load, tmp_path / "m")
    user.press(page.object_button)
    user.click((5, 5))
    assert "Background" in user.panel.hint.text()
    assert "Now click about eight background places" in user.press(page.learn_button)
    assert page.background_button.isChecked()
    page.form.fields["blocks"].value = "many"
    assert "blocks cannot be 'many'" in user.press(page.learn_button)
    (tmp_path / "broken.png").write_bytes(b"no picture")
    assert "broken.png cannot be read" in user.do(user.browser.open, tmp_path / "broken.png")


@pytest.fixture
def gate(monkeypatch):
    """Holds each count of a whole image until it is opened."""
    gate, predict_image = threading.Event(), results.predict_image
    gate.threads = []

    def held(*arguments):
        gate.threads.append(threading.current_thread())
        gate.wait(60)
        return predict_image(*arguments)

    monkeypatch.setattr(results, "predict_image", held)
    yield gate
    gate.set()


def test_the_window_answers_while_a_run_is_held_and_drops_stale_ones(counted, gate, qtbot):
    victim = SCENE.centres()[8]
    counted.click(victim, wait=False)
    qtbot.waitUntil(lambda: bool(gate.threads), timeout=60_000)
    counted.panel.footer.cancel_button.click()
    assert counted.wait() == "12 objects. Cancelled."
    counted.panel.header.undo_button.click()
    shown = []
    counted.workspace.changed.connect(lambda: shown.append(counted.canvas.result))
    gate.set()
    assert counted.wait() == "12 objects. The last marker is undone."
    assert {len(result.analysis.objects) for result in shown} == {12}
    assert threading.main_thread() not in gate.threads


def test_layers_may_be_deleted_renamed_and_moved_during_a_run(counted, gate, qtbot):
    layers = counted.viewer.layers
    counted.click((2, 2), wait=False)
    qtbot.waitUntil(lambda: bool(gate.threads), timeout=60_000)
    layers["a"].name, layers["a count"].name = "b", "mine"
    layers.remove("a markers")
    layers.remove("a segmentation")
    layers.move(0, len(layers))
    gate.set()
    assert counted.wait() == "12 objects"
    assert layers["a segmentation"].data.max() == len(layers["mine"].data) == 12
    counted.press(counted.panel.find.mark.object_button)
    assert len(layers["a markers"].data) == 13
    counted.click(SCENE.centres()[9], wait=False)
    layers.clear()
    assert "a was closed" in counted.wait()
    assert not layers
    assert counted.choose(counted.panel.header.images, "● a") == "12 objects"


def test_what_is_in_view_comes_first_and_equals_the_final_result(counted):
    large = np.tile(cells(4, side=8, count=60).pixels, (4, 4))
    counted.viewer.layers.clear()
    counted.viewer.add_image(large, name="large")
    counted.wait()
    counted.viewer.scene.camera.zoom *= 8
    counted.viewer.screenshot(flash=False)  # napari learns what is in view when it draws
    seen = []
    counted.workspace.changed.connect(lambda: seen.append(counted.canvas.result))
    counted.do(counted.project.use_model, fm.learn([(SCENE.pixels, SCENE.markers(5))]))
    first, last = next(r for r in seen if not r.prediction.is_whole).analysis, seen[-1].analysis
    assert 0 < len(first.objects) < len(last.objects) / 10
    columns = ["y", "x", "area_px2"]
    assert len(first.objects[columns].merge(last.objects[columns])) == len(first.objects)


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_every_step_fits_a_laptop(counted, theme):
    counted.viewer.theme, panel = theme, counted.panel
    pages = [("Find", panel.find.mark), ("Find", panel.find.mbnet), ("Correct", panel.correct.hand)]
    pages += [("Correct", panel.correct.review), ("Measure", None), ("Verify", None), ("Run", None)]
    for title, page in pages:
        counted.go_to(title)
        if page:
            counted.press(panel.steps[title].tabs[page])
        area = next(
            area for area in panel.findChildren(QScrollArea) if area.widget() is panel.steps[title]
        )
        assert area.verticalScrollBar().maximum() == area.horizontalScrollBar().maximum() == 0, (
            title
        )
        assert 0 < panel.hint.heightForWidth(panel.hint.width()) <= panel.hint.height(), title
    assert counted.viewer.window.geometry()[2:] == (1366, 768)
    assert panel.width() <= 400
    for box in panel.findChildren(QCollapsible):
        box.expand(animate=False)
    assert all(step.minimumSizeHint().width() < panel.width() for step in panel.steps.values())
    folds = [box.toggleButton() for box in panel.findChildren(QCollapsible)]
    buttons = [b for b in panel.findChildren(QAbstractButton) if b.text() and b not in folds]
    assert all(button.toolTip() for button in buttons)
    assert all(field.toolTip() for field in panel.find.mark.form.findChildren(QLineEdit))
