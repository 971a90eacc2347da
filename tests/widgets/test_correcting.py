import numpy as np
import pytest
from classifier.specimens import field
from scenes import cells

import napari_flim_mbnet as fm

SCENE = cells()
CENTRES = SCENE.centres()


def totals(user):
    """The count by the Labels layer, the points and the table."""
    outlines = user.layer("segmentation")
    return {
        len(np.unique(outlines.data)) - 1,
        len(user.layer("count").data),
        len(outlines.features),
    }


def test_delete_add_split_and_merge_outlast_later_runs(counted):
    tools = counted.panel.correct.hand.tools
    counted.go_to("Correct")
    counted.press(tools["delete"])
    assert "no object there" in counted.click((40, 40))
    counted.click(CENTRES[5])
    assert totals(counted) == {11}
    counted.press(tools["add"])
    counted.drag((34, 34), (34, 46), (46, 46), (46, 34))
    assert totals(counted) == {12}
    counted.press(tools["split"])
    y, x = CENTRES[6]
    counted.drag((y - 15, x), (y, x), (y + 15, x))
    assert totals(counted) == {13}
    counted.press(tools["merge"])
    counted.drag((y, x - 5), (y, x + 5))
    assert totals(counted) == {12}
    counted.key("u")

    before = counted.project.setup.models.get("flim")
    counted.go_to("Find")
    counted.press(counted.panel.find.mark.object_button)
    assert counted.click(CENTRES[9]) == "13 objects"
    assert counted.project.setup.models.get("flim") is not before
    labels = counted.layer("segmentation").data
    assert labels[CENTRES[5]] == 0
    assert 110 < np.sum(labels == labels[40, 40]) < 180
    assert 0 != labels[y, x - 5] != labels[y, x + 5] != 0


def test_painting_goes_on_with_the_same_object(counted):
    counted.go_to("Correct")
    counted.press(counted.panel.correct.hand.tools["paint"])
    outlines = counted.layer("segmentation")
    outlines.brush_size, (y, x) = 5, CENTRES[0]
    assert counted.drag((38, 38), (42, 42)) == "13 objects"
    outlines.selected_label = outlines.data[y, x]
    counted.drag((y, x), (y, x + 13))
    counted.drag((y, x), (y + 13, x))
    assert totals(counted) == {13}
    assert outlines.data[y, x + 13] == outlines.data[y + 13, x] == outlines.data[y, x]
    assert counted.drag((78, 78), (82, 82)) == "14 objects"
    outlines.paint_polygon([(115, 115), (115, 125), (125, 120)], 50)
    assert counted.wait() == "15 objects"
    outlines.data[:4, :4] = 99  # as a script would, without telling anyone
    assert counted.press(counted.panel.find.mark.learn_button) == "16 objects"
    counted.panel.hide()
    assert (counted.canvas.tool, outlines.mode) == ("", "pan_zoom")


def test_the_table_and_the_image_are_linked_both_ways(counted):
    counted.go_to("Measure")
    table = counted.panel.measure.show_table().table
    counted.wait()
    table.sortByColumn(
        list(table.frame).index("area_px2"), table.horizontalHeader().sortIndicatorOrder()
    )
    assert table.frame["area_px2"].is_monotonic_increasing
    counted.click(CENTRES[3])
    assert table.chosen["label"] == counted.layer("segmentation").data[CENTRES[3]]
    table.selectRow((table.currentIndex().row() + 1) % 12)
    y, x = np.rint(counted.viewer.scene.camera.center[-2:]).astype(int)
    assert counted.layer("segmentation").data[y, x] == table.chosen["label"]


def test_filters_edges_and_density(user):
    pixels = SCENE.pixels[18:-18]
    user.viewer.add_image(pixels, name="a")
    user.viewer.add_labels(SCENE.truth[18:-18], name="mine")
    user.wait()
    user.pick(user.panel.correct.hand.my_labels, "mine")
    step, truth = user.panel.measure, SCENE.truth[18:-18]
    top, bottom = (np.count_nonzero(np.unique(line)) for line in truth[[0, -1]])
    assert top * bottom > 0
    assert (
        user.choose(step.edge, "count none")
        == f"{12 - top - bottom} objects ({top + bottom} excluded)"
    )
    assert (
        user.choose(step.edge, "count top and left only")
        == f"{12 - bottom} objects ({bottom} excluded)"
    )
    user.choose(step.edge, "count all")
    user.type(step.pixel_size, "2")
    assert f"Density: {12 / (pixels.size * 4e-6):,.1f} per mm²" in step.summary.text()
    user.choose(step.thresholds.column, "area_um2")
    step.thresholds.limits[0].setText("1000,5")
    user.press(step.thresholds.keep_button)
    assert totals(user) == {np.sum(np.bincount(truth.ravel())[1:] * 4 > 1000.5)} != {12}
    assert user.press(step.thresholds.clear_button) == "12 objects"


def test_a_count_by_hand_shows_the_missed_and_the_false(counted):
    step = counted.panel.verify
    counted.go_to("Verify")
    counted.press(step.count_button)
    assert not counted.layer("segmentation").visible
    for point in [*CENTRES[2:], (40, 40)]:
        counted.click(point, wait=False)
    counted.press(step.compare_button)
    assert "missed 1 of your 11 objects, and found 2 false. Bias +9.1%" in step.conclusion.text()
    assert counted.layer("missed").data.tolist() == [[40, 40]]
    assert set(SCENE.truth[*counted.layer("false").data.astype(int).T]) == {1, 2}
    assert counted.layer("segmentation").visible


def test_verdicts_teach_a_classifier_in_rounds_that_can_be_undone(window, tmp_path):
    user = window("Review and classify")
    pixels, labels, _ = field(30)
    user.viewer.add_image(pixels, name="slide", scale=(2, 2), translate=(50, -30))
    user.wait()
    page, header = user.panel.correct.review, user.panel.header
    assert "no verdicts" in user.press(page.train_button)
    marked = fm.Markers.from_label_image(
        np.where(labels > 0, 1, 0) + 2 * (np.indices(labels.shape)[0] == 1)
    )
    fm.save_model(fm.learn([(pixels, marked)]), tmp_path / "m")
    user.do(header.load, tmp_path / "m")
    (count,) = totals(user)
    assert f"Listed {count} objects" in user.press(page.this_button)
    scores = [candidate.certainty for candidate in page.gallery.candidates]
    assert scores == sorted(scores)
    user.key("k", page.gallery)
    user.key("n", page.gallery)
    assert totals(user) == {count - 1}
    chosen = page.gallery.current
    middle = np.add(chosen.corner[2:], np.subtract(chosen.mask.shape[2:], 1) / 2)
    np.testing.assert_allclose(user.viewer.scene.camera.center[-2:], 2 * middle + [50, -30])
    on_screen = 2 * max(chosen.mask.shape) * user.viewer.scene.camera.zoom
    assert on_screen / min(user.viewer.canvas.size) == pytest.approx(0.7, abs=0.05)
    page.class_name.setEditText("spore")
    assert f"object {count - 2} · spore 1" in user.press(page.assign_button)
    assert "spore 2" in user.key("j", page.gallery)
    assert "spore 1" in user.key("u", page.gallery)

    user.do(page.export, tmp_path / "boxes.csv")
    fm.write_labels(pixels, tmp_path / "slide.tif")
    (exported,) = fm.read_labelled(tmp_path, tmp_path / "boxes.csv")
    assert sorted(exported.classes) == [
        "artifact",
        "object",
        "spore",
        *["unreviewed"] * (count - 3),
    ]

    page.form.fields["steps"].value = "10"
    before = page.gallery.candidates
    assert "Trained on 3 verdicts" in user.press(page.train_button)
    assert "too few verdicts" in page.accuracy.text()
    assert page.gallery.candidates is not before
    assert {len(user.layer("boxes").data)} == totals(user)
    user.press(page.undo_button)
    assert (user.project.setup.models.get("classifier"), totals(user)) == (None, {count - 1})


def test_activations_of_a_ready_mbnet(window):
    user = window("Count with MBnet")
    user.viewer.add_image(SCENE.pixels, name="a", scale=(2, 2))
    page = user.panel.find.mbnet
    user.wait()
    user.type(user.panel.find.target.size, "20")
    assert user.press(page.count_button) == "12 objects. by a ready model"
    user.press(page.maps_button)
    extents = [user.viewer.layers[name].extent.world[:, -2:] for name in ("a", "a activations")]
    np.testing.assert_allclose(*extents, atol=3)
