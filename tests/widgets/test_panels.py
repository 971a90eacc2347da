import threading

import numpy as np
import pytest
import tifffile
from qtpy.QtWidgets import QScrollArea
from scenes import cells

import napari_flim_mbnet as fm
from napari_flim_mbnet.cli import main
from napari_flim_mbnet.widgets.flim import FlimWidget
from napari_flim_mbnet.widgets.mbnet import MbnetWidget

SCENE = cells()


@pytest.fixture
def viewer(make_napari_viewer):
    return make_napari_viewer()


@pytest.fixture
def press(qtbot):
    """Press a button or call an action, wait for its job, and return the status line."""

    def press(panel, action, *arguments):
        getattr(action, "click", action)(*arguments)
        qtbot.waitUntil(lambda: not panel.worker.busy, timeout=120_000)
        return panel.status.text()

    return press


@pytest.fixture
def panel(viewer):
    panel = FlimWidget(viewer)
    viewer.window.add_dock_widget(panel)
    return panel


@pytest.fixture
def mbnet(viewer):
    panel = MbnetWidget(viewer)
    viewer.window.add_dock_widget(panel)
    return panel


def mark(panel, scene=SCENE):
    """Click as a user would: make the layer, then choose a label before each click."""
    panel.points_button.click()
    markers = scene.markers()
    for point, label in zip(markers.points, markers.labels, strict=True):
        (panel.mark_background if label == "background" else panel.mark_object).click()
        layer = panel.markers.chooser.value
        layer.add(np.pad(point, (layer.ndim - 2, 0)))
    return layer


@pytest.mark.parametrize("encoder", ["bofp", "cluster"])
def test_window_command_and_api_give_identical_labels(viewer, panel, press, tmp_path, encoder):
    viewer.add_image(SCENE.pixels, name="a")
    mark(panel).save(str(tmp_path / "a.csv"))
    panel.form.fields["encoder"].value = encoder
    assert press(panel, panel.run_button) == "Count: 12 in a"
    panel.export(tmp_path / "window.tiff")

    image, model = str(tmp_path / "images/a.tif"), str(tmp_path / "m")
    (tmp_path / "images").mkdir()
    tifffile.imwrite(image, SCENE.pixels)
    assert not main(
        ["train", "flim", image, "--markers", str(tmp_path), "-o", model, "--encoder", encoder]
    )
    assert not main(["run", model, image, "-o", str(tmp_path / "out")])

    learned = fm.learn([(SCENE.pixels, SCENE.markers())], fm.FlimSettings(encoder=encoder))
    expected = fm.segment(learned, SCENE.pixels).labels
    np.testing.assert_array_equal(viewer.layers["a segmentation"].data, expected)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "window.tiff"), expected)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out/labels/a.tif"), expected)


def test_the_sample_opens_ready_to_count(viewer, press):
    viewer.open_sample("napari-flim-mbnet", "nuclei")
    _, panel = viewer.window.add_plugin_dock_widget("napari-flim-mbnet", "Count from markers")
    count = fm.segment(fm.learn([fm.sample()]), fm.sample()[0]).count
    assert press(panel, panel.run_button) == f"Count: {count} in ihc"


def test_scale_translation_and_units(viewer, panel, press):
    image = viewer.add_image(SCENE.pixels, name="a", scale=(0.5, 2), translate=(30, -9), units="um")
    markers = SCENE.markers()
    world = [image.data_to_world(point) for point in markers.points]
    viewer.add_points(world, features={"label": markers.labels}, units="um")
    assert press(panel, panel.run_button) == "Count: 12 in a"
    for role in ("saliency", "segmentation", "count"):
        layer = viewer.layers[f"a {role}"]
        assert (*layer.data_to_world((4, 4)), layer.units) == (32, -1, image.units)
    outlines = viewer.layers["a segmentation"]
    label = outlines.get_value(world[0], world=True)
    assert f"label: {label}" in outlines._get_properties(world[0], world=True)
    assert outlines.features["area_um2"].sum() == np.count_nonzero(outlines.data)


@pytest.mark.parametrize("data", [SCENE.pixels[None], [SCENE.pixels, SCENE.pixels[::2, ::2]]])
def test_projections_and_multiscale_layers(viewer, panel, press, data):
    viewer.add_image(data, name="a")
    mark(panel)
    assert press(panel, panel.run_button) == "Count: 12 in a"


def test_strokes_of_a_named_class(viewer, panel, press):
    viewer.add_image(SCENE.pixels, name="a", scale=(3, 3))
    panel.class_name.setCurrentText("egg")
    panel.labels_button.click()
    layer = viewer.layers["a markers"]
    for point in SCENE.centres()[:3]:
        layer.paint(point, layer.selected_label)
    panel.mark_background.click()
    for x in range(10, 150):
        layer.paint((40, x), layer.selected_label)
    assert press(panel, panel.run_button) == "Count: 12 in a"
    assert panel.model.class_names == ("egg",)


def test_a_second_run_updates_in_place_and_keeps_edits(viewer, panel, press):
    viewer.add_image(SCENE.pixels, name="a")
    markers = mark(panel)
    press(panel, panel.run_button)
    before = list(viewer.layers)
    markers.add(SCENE.centres()[8])
    press(panel, panel.run_button)
    assert list(viewer.layers) == before
    assert viewer.layers.selection.active is markers
    assert viewer.layers["a segmentation"].data[SCENE.centres()[8]] == 0
    assert len(viewer.layers["a count"].data) == viewer.layers["a segmentation"].data.max()
    viewer.layers["a segmentation"].paint((40, 40), 99)
    press(panel, panel.run_button)
    assert viewer.layers["a edited segmentation"].data[40, 40] == 99


def test_each_image_keeps_its_markers(viewer, panel, press):
    first, second = (
        viewer.add_image(SCENE.pixels, name="a"),
        viewer.add_image(cells(1, count=9).pixels, name="b"),
    )
    panel.image.value = first
    own = mark(panel)
    panel.image.value = second
    assert panel.markers.chooser.value is None
    assert press(panel, panel.run_button) == "Count: 9 in b"
    mark(panel, cells(1, count=9))
    assert press(panel, panel.run_button) == "Count: 9 in b, learned from 2 images"
    panel.image.value = first
    assert panel.markers.chooser.value is own


def test_save_load_apply_blocks_and_suggestion(viewer, panel, press, tmp_path):
    viewer.add_image(SCENE.pixels, name="a")
    mark(panel)
    press(panel, panel.run_button)
    panel.save(tmp_path / "m")
    viewer.layers.clear()
    panel.model = None
    press(panel, panel.load, tmp_path / "m")
    tifffile.imwrite(tmp_path / "b.tif", cells(1, count=9).pixels)
    assert "Mark b next" in press(panel, panel.suggest, tmp_path)
    assert press(panel, panel.apply_button) == "Count: 9 in b"
    press(panel, panel.blocks_button)
    assert viewer.layers["b block 4"].data.shape == SCENE.pixels.shape


def test_errors_are_sentences(viewer, panel, press, tmp_path):
    assert "no image" in press(panel, panel.run_button)
    viewer.add_image(SCENE.pixels, name="a")
    assert "no markers" in press(panel, panel.run_button)
    assert "no model" in press(panel, panel.apply_button)
    assert "does not exist" in press(panel, panel.load, tmp_path / "m")
    panel.points_button.click()
    viewer.layers["a markers"].add((5, 5))
    assert "background too" in press(panel, panel.run_button)
    panel.form.fields["blocks"].value = "many"
    assert "blocks cannot be 'many'" in press(panel, panel.run_button)


def test_jobs_run_off_the_main_thread_and_can_be_cancelled(viewer, panel, press, qtbot):
    viewer.add_image(SCENE.pixels, name="a")
    model, threads, release = fm.learn([(SCENE.pixels, SCENE.markers())]), [], threading.Event()

    def slow(progress):
        threads.append(threading.current_thread())
        release.wait(60)
        return model

    panel.count(slow)
    qtbot.waitUntil(lambda: bool(threads))
    panel.cancel_button.click()
    release.set()
    press(panel, panel.worker.start, lambda _: None, lambda _: None)  # waits for the first job
    assert threads != [threading.main_thread()]
    assert (panel.model, len(viewer.layers)) == (None, 1)
    panel.count(slow)
    assert "was closed" in press(panel, viewer.layers.clear)


def test_the_panels_fit_their_width(panel, mbnet):
    for own in (panel, mbnet):
        own.form.folded.expand(animate=False)
        assert own.findChild(QScrollArea).widget().minimumSizeHint().width() < own.minimumWidth()


def test_ready_mbnet_corrections_retraining_and_activations(viewer, mbnet, press):
    viewer.add_image(SCENE.pixels, name="a", scale=(2, 2))
    mbnet.diameter.setValue(20)
    assert press(mbnet, mbnet.ready_button) == "Count: 12 in a"
    outlines = viewer.layers["a segmentation"]
    outlines.fill(SCENE.centres()[0], 0)
    assert mbnet.masks.chooser.value is outlines
    ready = mbnet.model
    mbnet.retrain.setChecked(True)
    mbnet.form.fields["steps"].value = "12"
    assert "trained on 1 image" in press(mbnet, mbnet.train_button)
    assert len(mbnet.plot.losses) == 12
    assert not mbnet.plot.grab().isNull()
    assert mbnet.model is not ready
    assert mbnet.masks.chooser.value.name == "a edited segmentation"
    press(mbnet, mbnet.maps_button)
    extents = [viewer.layers[name].extent.world[:, -2:] for name in ("a", "a activations")]
    np.testing.assert_allclose(*extents, atol=3)
