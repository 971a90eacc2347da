"""From clicks to the number and the figure that a lab reports."""

import jobs
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import specimens
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from scenes import cells, stained
from scipy import ndimage
from skimage.segmentation import expand_labels

import napari_flim_mbnet as fm


def test_foci_per_nucleus_and_the_ratio_to_a_ring(user, tmp_path):
    pixels, nuclei, foci = field = specimens.translocation()
    jobs.foci_and_ratio(user, field, tmp_path / "plate")
    objects = user.canvas.result.analysis.objects
    true_labels = nuclei[*objects[["y", "x"]].round().astype(int).to_numpy().T]
    assert objects["children"].tolist() == (true_labels % 6).tolist()
    rings = expand_labels(nuclei, 6) - nuclei
    inside, around = (ndimage.mean(pixels[2], part, true_labels) for part in (nuclei, rings))
    assert objects["ratio_to_ring_NFkB"].to_numpy() == pytest.approx(inside / around, rel=0.03)
    assert user.status == f"12 objects. {foci.max()} children in 12 objects"
    assert (user.layer("rings").data > 0).sum() > (nuclei > 0).sum() / 2
    assert "µm" in user.panel.find.target.size.suffix()

    user.go_to("Correct")
    user.pick(user.panel.find.target.target, "children")
    user.press(user.panel.correct.hand.tools["delete"])
    assert user.click(jobs.middles(foci)[0]).startswith(f"{foci.max() - 1} children.")
    assert jobs.run(user) == {"well": 12}
    results = tmp_path / "plate results"
    shown = user.canvas.result.analysis
    assert len(pd.read_csv(results / "children.csv")) == len(shown.children) == foci.max() - 1
    in_batch = pd.read_csv(results / "objects.csv")
    assert in_batch["children"].tolist() == shown.objects["children"].tolist()


def test_colonies_in_a_named_circle_of_all_plates_as_cfu_per_ml(user, tmp_path):
    plates = {"a": cells(0, count=16), "b": cells(1, count=16)}
    jobs.mark_fields(user, plates, tmp_path / "plates", 1)
    user.go_to("Measure")
    step = user.panel.measure
    user.press(step.regions.tools["rectangle"])
    assert user.click((80, 80)) == "16 objects"
    assert user.layer("regions").nshapes == 0
    user.press(step.regions.tools["circle"])
    assert user.drag((80, 34), (80, 90), (80, 126)) == "4 objects (12 excluded)"
    user.do(step.regions.rename, "region 1", "dish")
    user.pick(step.regions.edit_button, "dish: use in all")
    user.type(step.factor, "250")
    user.type(step.unit, "CFU/mL")
    assert user.press(user.panel.header.next_button) == "4 objects (12 excluded)"
    covered = 100 * np.count_nonzero(user.layer("segmentation").data) / (np.pi * 46**2)
    lines = step.summary.text().splitlines()
    assert (lines[0], lines[2]) == ("1,000 CFU/mL", "dish: 4")
    assert float(lines[1].removeprefix("Covered area: ")[:-1]) == pytest.approx(covered, abs=0.7)

    (tmp_path / "sheet.csv").write_text("image,patient,factor\na,P1,10\nb,P2,100\n")
    user.panel.run.sample_sheet.setText(str(tmp_path / "sheet.csv"))
    jobs.run(user)
    assert user.panel.run.found.text().startswith("Found 2 images")
    counts = pd.read_csv(tmp_path / "plates results/counts.csv")
    assert counts[["patient", "CFU_per_mL"]].to_numpy().tolist() == [["P1", 40], ["P2", 400]]

    user.press(user.panel.header.all_button)
    sheet = user.panel.header.contact_sheet.thumbnails
    assert [sheet.item(row).text() for row in range(2)] == ["a: 4", "b: 4"]
    first = sheet.visualItemRect(sheet.item(0)).center()
    QTest.mouseClick(sheet.viewport(), Qt.MouseButton.LeftButton, pos=first)
    user.wait()
    assert user.canvas.image.name == "a"


def test_shares_of_renamed_classes_and_their_figure(user, tmp_path):
    scene = stained(cells(), [(0.3, 0.5, 0.7), (0.6, 0.5, 0.2), (0.6, 0.5, 0.2)])
    user.viewer.add_image(scene.pixels, name="a")
    page, centres = user.panel.find.mark, scene.centres()
    user.wait()
    for name, labels in (("brown", (0, 3)), ("blue", (1, 2))):
        user.type(page.class_name.lineEdit(), name)
        for label in labels:
            user.click(centres[label], wait=False)
    user.mark(scene.markers(objects=0))
    user.do(user.project.rename_class, "brown", "Ki-67")
    assert "Ki-67 33.3%" in user.panel.measure.summary.text()
    assert "already in use" in user.do(user.project.rename_class, "Ki-67", "Blue")

    outlines = user.layer("segmentation")
    colours = {
        name: {tuple(outlines.get_color(label)) for label in labels}
        for name, labels in outlines.features.groupby("class")["label"]
    }
    (first,), (second,) = colours.values()
    assert np.abs(np.subtract(first, second)).max() > 0.5
    user.do(user.panel.measure.export, tmp_path / "figure.png")
    figure = np.asarray(PIL.Image.open(tmp_path / "figure.png").convert("RGB")).reshape(-1, 3)
    for colour in (first, second):
        assert np.mean(colour[:3]) < 0.6  # dark enough for the bright image
        assert (np.abs(figure - 255 * np.array(colour[:3])).max(axis=1) < 8).sum() > 100
    assert user.layer("count").size.max() < 5

    user.pick(user.panel.find.target.channels, "red alone")
    assert user.project.setup.pipeline.model.trained_on.channels == (0,)


def test_a_growth_curve_and_tracks_through_a_division(user, tmp_path):
    frames = specimens.growing_culture()
    movie = np.stack([frame.pixels for frame in frames])
    about = {"axes": "TYX", "finterval": 600}
    tifffile.imwrite(tmp_path / "movie.tif", movie, imagej=True, metadata=about)
    user.do(user.browser.open, tmp_path / "movie.tif")
    user.viewer.dims.set_current_step(0, 0)
    assert user.mark(frames[0].markers()) == "5 objects at time point 0"
    user.go_to("Measure")
    user.press(user.panel.measure.track)
    counts = user.canvas.result.analysis.counts
    assert counts[["time_min", "count"]].to_numpy().tolist() == [[0, 5], [10, 5], [20, 6], [30, 6]]
    tracks = user.layer("tracks")
    assert (len(set(tracks.data[:, 0])), len(tracks.graph)) == (7, 2)
    assert len({tuple(parents) for parents in tracks.graph.values()}) == 1


def test_a_stack_opens_on_a_full_plane_and_its_projection_has_its_own_markers(user, tmp_path):
    scene = cells()
    stack = np.full((9, *scene.truth.shape), 190, np.uint16)
    stack[7] = scene.pixels
    tifffile.imwrite(tmp_path / "s.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    user.do(user.browser.open, tmp_path / "s.tif")
    assert user.viewer.dims.current_step[0] == 7
    user.mark(fm.Markers.from_points([scene.centres()[0]], ["object"]))
    projection = user.panel.find.target.projection
    user.choose(projection, "in its maximum projection")
    assert user.mark(scene.markers()) == "12 objects"
    assert (user.layer("segmentation").ndim, len(user.layer("markers").data)) == (2, 12)
    assert jobs.run(user) == {"s": 12}
    user.choose(projection, "in 3-D")
    assert user.layer("markers").data.tolist() == [[7, *scene.centres()[0]]]
