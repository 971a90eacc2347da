"""A napari user who goes their own way, and what the plugin must leave as it was."""

import subprocess
import sys

import jobs
import numpy as np
import pytest
import tifffile
from app_model.types import OperatingSystem
from napari import layers
from napari.components import ViewerModel
from napari.utils.key_bindings import coerce_keybinding
from npe2 import PluginManager
from qtpy.QtCore import QPoint, Qt
from scenes import cells

from napari_flim_mbnet.widgets.layers import tools

SCENE = cells()
_FRESH_NAPARI = """
import sys, napari, numpy
from napari._app_model import get_app_model
from qtpy.QtWidgets import QApplication

viewer = napari.Viewer(show=False)
viewer.add_image(numpy.eye(64), name="opened first")
import napari_flim_mbnet.widgets.session.session as session
session.warm_up = lambda: None
get_app_model().commands.execute_command(sys.argv[1]).result()
for _ in range(3):
    QApplication.processEvents()
print([panel.header.images.currentText() for panel in viewer.window.dock_widgets.values()])
print([layer.name for layer in viewer.layers])
"""


@pytest.mark.parametrize("entry", ["flim", "mbnet", "classifier", "measure", "nuclei"])
def test_each_menu_entry_opens_in_a_fresh_napari(qapp, entry):
    command = [sys.executable, "-c", _FRESH_NAPARI, f"napari-flim-mbnet.{entry}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    panels, layer_names = done.stdout.splitlines()[-2:]
    assert "'ihc'" in layer_names if entry == "nuclei" else panels == "['opened first']"


def test_napari_saves_labels_and_opens_folders_as_without_the_plugin(tmp_path):
    plugins = PluginManager.instance()
    plugins.discover()
    assert "napari-flim-mbnet" in plugins
    labels = np.arange(2 * 2 * 2 * 5 * 6, dtype=np.uint32).reshape(2, 2, 2, 5, 6)
    for name in ("x.tif", "x.ome.tif", "y"):
        (written,) = layers.Labels(labels).save(str(tmp_path / name))
        np.testing.assert_array_equal(tifffile.imread(written), labels)
    folder = jobs.save({"a": SCENE, "b": SCENE}, tmp_path / "folder")
    (layer,) = ViewerModel().open(folder, plugin=None)
    assert layer.data.shape == (2, *SCENE.truth.shape)


def test_cmd_z_undoes_on_macos(monkeypatch):
    monkeypatch.setattr(OperatingSystem, "is_mac", True)
    undo, redo = (keys[-1] for keys in (tools.UNDO_KEYS, tools.REDO_KEYS))
    on_mac = [str(coerce_keybinding(key)) for key in (undo, redo)]
    assert on_mac == ["Meta+Z", "Shift+Meta+Z"]


def test_plain_points_layers_on_an_image_that_napari_opened_and_the_next_day(window, tmp_path):
    user, markers = window(), SCENE.markers()
    tifffile.imwrite(tmp_path / "a.tif", SCENE.pixels)
    user.viewer.open(tmp_path / "a.tif")
    user.wait()
    user.viewer.add_points(markers.points[:4])
    user.viewer.add_points(markers.points[4:])
    page = user.panel.find.mark
    assert "which of your layers marks objects" in user.press(page.learn_button)
    user.choose(page.own_markers.choosers["objects"], "Points")
    user.choose(page.own_markers.choosers["background"], "Points [1]")
    assert user.press(page.learn_button) == "12 objects"
    control = Qt.KeyboardModifier.ControlModifier
    user.press(page.object_button)
    user.key("z", modifiers=control)
    assert len(user.layer("markers").data) == 0
    user.key("z", modifiers=control | Qt.KeyboardModifier.ShiftModifier)
    np.testing.assert_array_equal(user.layer("markers").data, markers.points)
    user.workspace.autosave.wait()

    next_day = window()
    next_day.viewer.open(tmp_path / "a.tif")
    assert next_day.wait().startswith("12 objects. Your earlier work is back")
    np.testing.assert_array_equal(next_day.layer("markers").data, markers.points)
    assert list(next_day.project.images) == ["a"]


def test_one_plain_layer_marks_objects_and_the_panel_asks_for_background(user):
    user.viewer.add_image(SCENE.pixels, name="a")
    user.viewer.add_labels(np.isin(SCENE.truth, [1, 2, 3]).astype(int))
    assert "click about eight background" in user.press(user.panel.find.mark.learn_button)
    for point in SCENE.markers(objects=0).points:
        user.click(point, wait=False)
    assert user.wait() == "12 objects"


def test_another_project_fills_the_view_and_has_no_earlier_threshold(counted, tmp_path):
    thresholds, panel = counted.panel.measure.thresholds, counted.panel
    counted.choose(thresholds.column, "mean_channel1_raw")
    assert thresholds.limits[0].text()
    buttons = [panel.tabs["Run"], panel.find.mark.object_button]
    places = [button.mapTo(panel, QPoint()) for button in buttons]
    counted.do(counted.workspace.say, "A long message. " * 20)
    assert [button.mapTo(panel, QPoint()) for button in buttons] == places

    counted.viewer.add_image(np.zeros((3000, 3000), np.uint8), name="large")
    counted.wait()
    about = {"PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1}
    tifffile.imwrite(tmp_path / "b.ome.tif", SCENE.pixels, metadata=about)
    counted.do(counted.browser.open, tmp_path / "b.ome.tif")
    assert not thresholds.limits[0].text()
    assert counted.viewer.layers.extent.units is not None
    on_screen = np.ptp(counted.viewer.layers["b"].extent.world, axis=0)
    assert max(on_screen * counted.viewer.scene.camera.zoom / counted.viewer.canvas.size) > 0.9


def test_a_training_shows_its_time_left_and_can_be_stopped_and_kept(counted, qtbot):
    trainer, footer = counted.panel.correct.hand.trainer, counted.panel.footer
    counted.go_to("Correct")
    trainer.form.fields["steps"].value = "100000"
    trainer.train_button.click()
    qtbot.waitUntil(lambda: "left" in footer.activity.text(), timeout=120_000)
    assert footer.stop_button.isVisible()
    footer.stop_button.click()
    assert "by your MBnet. Trained on 1 image" in counted.wait()
    assert 0 < len(trainer.plot.losses) < 100_000
