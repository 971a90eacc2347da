"""Images as people have them in napari."""

import numpy as np
import pytest
import tifffile
from scenes import cells, photograph

import napari_flim_mbnet as fm
from napari_flim_mbnet.project import results

SCENE = cells()
NOISE = photograph(np.zeros(SCENE.truth.shape), 5)


def test_scale_translation_and_units(user):
    image = user.viewer.add_image(
        SCENE.pixels, name="a", scale=(0.5, 2), translate=(30, -9), units="um"
    )
    markers = SCENE.markers()
    world = [image.data_to_world(point) for point in markers.points]
    user.viewer.add_points(world, features={"label": markers.labels}, units="um")
    assert user.press(user.panel.find.mark.learn_button) == "12 objects"
    np.testing.assert_array_equal(user.layer("markers").data, markers.points)
    for role in ("saliency", "segmentation", "count"):
        assert (*user.layer(role).data_to_world((4, 4)), user.layer(role).units) == (
            32,
            -1,
            image.units,
        )
    outlines = user.layer("segmentation")
    label = outlines.get_value(world[0], world=True)
    assert f"label: {label}" in outlines._get_properties(world[0], world=True)
    assert outlines.features["area_um2"].sum() == np.count_nonzero(outlines.data)
    image.translate = (0, 0)
    assert user.wait() == "12 objects"
    assert tuple(user.layer("segmentation").translate) == (0, 0)


def test_projections_pyramids_and_bit_depths_give_the_same_objects(counted, tmp_path):
    expected = counted.layer("segmentation").data
    forms = {
        "projection": SCENE.pixels[None],
        "pyramid": [SCENE.pixels, SCENE.pixels[::2, ::2]],
        "float": (SCENE.pixels + 1000) / 4096,
    }
    for name, data in forms.items():
        counted.viewer.layers.clear()
        counted.viewer.add_image(data, name=name)
        assert counted.wait() == "12 objects"
        assert np.mean(counted.layer("segmentation").data == expected) > 0.999
    assert counted.layer("count").features["mean_channel1_raw"].between(0.35, 0.5).all()

    counted.viewer.layers.clear()
    counted.viewer.add_image(NOISE, name="empty")
    assert counted.wait() == "0 objects"
    for suffix in (".csv", ".tif", ".zip", ".geojson"):
        assert "Saved" in counted.do(counted.panel.measure.export, tmp_path / f"empty{suffix}")


def test_several_layers_are_the_channels_of_one_image(user):
    user.viewer.add_image(np.stack([NOISE, SCENE.pixels]), channel_axis=0, name=["GFP", "DAPI"])
    user.wait()
    user.do(user.panel.find.target.choose_channels, "DAPI")
    assert user.mark(SCENE.markers()) == "12 objects"
    assert {"mean_GFP_raw", "mean_DAPI_raw"} <= set(user.layer("count").features)

    user.viewer.layers.clear()
    apart = [user.viewer.add_image(p, name=n) for n, p in (("DAPI", SCENE.pixels), ("RFP", NOISE))]
    user.wait()
    user.viewer.layers.selection = apart
    assert user.press(user.panel.find.reading.join_button) == "12 objects"
    assert "mean_RFP_raw" in user.layer("count").features


def test_one_of_45_channels_by_the_files_own_axes(user, tmp_path):
    channels = np.stack([NOISE] * 45)
    channels[30] = SCENE.pixels
    tifffile.imwrite(tmp_path / "a.tif", channels, imagej=True, metadata={"axes": "CYX"})
    user.viewer.open(tmp_path / "a.tif", plugin="napari")  # which shows them as a stack
    user.wait()
    user.do(user.panel.find.target.choose_channels, "31")
    user.viewer.dims.set_current_step(0, 30)
    assert user.mark(SCENE.markers()) == "12 objects"
    assert user.viewer.dims.nsteps[0] == 45
    for channel in (0, 44):
        assert user.layer("segmentation").get_value((channel, *SCENE.centres()[0]), world=True)


def test_a_slider_of_unknown_meaning_is_asked_about(counted):
    counted.viewer.layers.clear()
    counted.viewer.add_image(np.stack([SCENE.pixels, NOISE, cells(1, count=5).pixels]), name="s")
    assert "planes, time or channels" in counted.wait()
    reading = counted.panel.find.reading
    assert reading.box.isExpanded()
    assert counted.choose(reading.axes, "time points (TYX)") == "0 objects at time point 1"
    assert "By time point: 12, 0, 5" in counted.panel.measure.summary.text()
    counted.go_to("Correct")
    counted.press(counted.panel.correct.hand.tools["delete"])
    counted.viewer.dims.set_current_step(0, 2)
    assert counted.wait() == "5 objects at time point 2"
    assert counted.click(cells(1, count=5).centres()[0]) == "4 objects at time point 2"
    assert "By time point: 12, 0, 4" in counted.panel.measure.summary.text()


def test_a_stack_from_our_reader_is_marked_in_any_plane(user, tmp_path):
    z, y, x = np.ogrid[:15, :96, :96]
    centres = [(7, 24, 24), (7, 24, 70), (7, 70, 26), (6, 68, 72)]
    balls = sum(((2 * (z - k)) ** 2 + (y - i) ** 2 + (x - j) ** 2 < 100) for k, i, j in centres)
    sizes = {"PhysicalSizeZ": 1, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    tifffile.imwrite(tmp_path / "s.ome.tif", photograph(balls), metadata={"axes": "ZYX", **sizes})
    user.viewer.open(tmp_path / "s.ome.tif", plugin="napari-flim-mbnet")
    user.wait()
    user.viewer.dims.set_current_step(0, 7)
    points = [(24, 24), (24, 70), (70, 26), (48, 48), (5, 48), (90, 50), (24, 40)]
    markers = fm.Markers.from_points(points, ["object"] * 3 + ["background"] * 4)
    assert user.mark(markers) == "4 objects"
    np.testing.assert_allclose(
        user.layer("count").features["volume_um3"], 4 / 3 * np.pi * 125, 0.35
    )


def test_a_slide_is_counted_in_view_and_then_shown_as_a_pyramid(counted, tmp_path, monkeypatch):
    monkeypatch.setattr(results, "MOST_LIVE", 2_000_000)
    counted.do(counted.panel.header.save, tmp_path / "m")
    slide = np.full((4400, 4400), 200, np.uint16)
    slide[2000:2480, 2000:2501] = np.tile(SCENE.pixels, (3, 3))
    tifffile.imwrite(tmp_path / "slide.tif", slide, tile=(512, 512), compression="zstd")
    counted.do(counted.browser.open, tmp_path / "slide.tif")
    assert "Zoom in" in counted.do(counted.panel.header.load, tmp_path / "m")
    counted.viewer.scene.camera.zoom *= 6
    counted.viewer.screenshot(flash=False)
    assert counted.do(counted.panel.live_count.count) == "108 objects in view"
    y, x = np.add(SCENE.centres()[0], 2000)
    assert counted.layer("segmentation").get_value((y, x), world=True)
    counted.go_to("Correct")
    counted.press(counted.panel.correct.hand.tools["delete"])
    assert counted.click((y, x)) == "107 objects in view"
    counted.panel.run.run_button.click()
    counted.wait()
    labels = counted.layer("labels")
    assert labels.multiscale
    assert len(np.unique(labels.data[0][1900:2600, 1900:2600])) == 108


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif", ".csv", ".zip", ".geojson"])
def test_the_save_menu_writes_what_the_panel_does(user, tmp_path, suffix):
    user.viewer.add_image(SCENE.pixels, name="a", scale=(0.5, 0.5), units="um")
    user.viewer.add_labels(SCENE.truth * 7, name="mine", scale=(0.5, 0.5), units="um")
    user.wait()
    assert user.pick(user.panel.correct.hand.my_labels, "mine") == "12 objects"
    user.do(user.panel.measure.export, tmp_path / f"panel{suffix}")
    user.layer("segmentation").save(str(tmp_path / f"menu{suffix}"), plugin="napari-flim-mbnet")
    if suffix.endswith("tif"):
        user.viewer.layers["mine"].save(str(tmp_path / f"mine{suffix}"), plugin="napari-flim-mbnet")
        for name, factor in (("panel", 1), ("menu", 1), ("mine", 7)):
            image = fm.read_image(tmp_path / f"{name}{suffix}")
            np.testing.assert_array_equal(image.data, SCENE.truth * factor)
            assert image.pixel_size == pytest.approx((0.5, 0.5))
    else:
        assert (tmp_path / f"panel{suffix}").read_bytes() == (
            tmp_path / f"menu{suffix}"
        ).read_bytes()
