"""The tutorial's jobs on real images."""

import shlex
from pathlib import Path

import jobs
import numpy as np
import pytest
import tifffile
from qtpy.QtGui import QGuiApplication
from scenes import Scene

import napari_flim_mbnet as fm
from napari_flim_mbnet.cli import main
from napari_flim_mbnet.io.images import read_labels


def real(folder, part):
    masks = {path.stem: path for path in (folder / "masks").iterdir()}
    paths = sorted((folder / "images").iterdir())[part]
    return {p.stem: Scene(fm.read_image(p).data, read_labels(masks[p.stem])) for p in paths}


def test_eggs_per_field_and_the_command_that_does_the_same(user, data, tmp_path):
    fields = real(data / "schisto/train", slice(4, 14))
    counts = jobs.eggs(user, fields, tmp_path / "stool, März")
    assert sum(abs(counts[name] - int(scene.truth.max())) for name, scene in fields.items()) <= 2
    drawn = [image.count_annotations(user.project.setup) for image in user.project.present]
    assert sum(bool(annotations.corrections.classes) for annotations in drawn) > 2

    first = Path(user.panel.run.out.text())
    user.panel.run.out.setText(str(tmp_path / "again"))
    user.press(user.panel.run.copy_button)
    program, *arguments = shlex.split(QGuiApplication.clipboard().text())
    assert (program, main(arguments)) == ("flim-mbnet", 0)
    assert (first / "objects.csv").read_text() == (tmp_path / "again/objects.csv").read_text()
    shown = tifffile.imread(first / f"labels/{user.project.current}.tif")
    np.testing.assert_array_equal(shown, user.layer("segmentation").data)


def test_the_positive_share_inside_a_region(user, data, tmp_path):
    (scene,) = real(data / "nuclei/train", slice(1, 2)).values()
    low, high = jobs.positive_share(user, scene, tmp_path / "plate")
    middles = np.array(jobs.middles(scene.truth))
    inside = scene.truth[*middles[((middles > low) & (middles < high)).all(axis=1)].T]
    (counts,) = user.canvas.result.analysis.counts.to_dict("records")
    assert counts["count"] == pytest.approx(len(inside), rel=0.12)
    assert counts["positive_percent"] == pytest.approx(100 * np.mean(inside % 3 == 1), abs=5)
    assert counts["area_mm2"] == pytest.approx(np.prod(high - low) * 0.65**2 / 1e6, rel=0.02)
    assert f"({counts['positive_percent']:.1f}%)" in user.panel.measure.summary.text()


def test_correct_the_ready_mbnet_retrain_and_run(user, data, tmp_path):
    fields = real(data / "blood/test", slice(6))
    user.panel.correct.hand.trainer.form.fields["steps"].value = "40"
    made, counts = jobs.blood(user, fields, tmp_path / "blood")
    assert len(made) == 10
    assert len(user.panel.correct.hand.trainer.plot.losses) == 40
    trained, ready = user.project.setup.models.get("mbnet"), fm.load_model("blood")
    assert not np.array_equal(trained.weights["output.weight"], ready.weights["output.weight"])
    assert list(counts) == list(fields)
    user.choose(user.panel.find.mbnet.ready, "nuclei")
    user.press(user.panel.find.mbnet.count_button)
    assert user.project.setup.models["mbnet"] is trained
    for name, point, there in made:
        assert bool(tifffile.imread(tmp_path / f"blood results/labels/{name}.tif")[point]) == there


def test_quit_move_the_files_and_carry_on(window, data, tmp_path):
    fields, first = real(data / "schisto/train", slice(4, 9)), window()
    jobs.mark_fields(first, fields, tmp_path / "stool", 2)
    jobs.review(first, fields, 2)
    status, labels = first.wait(), first.layer("segmentation").data
    setup = first.project.setup
    notes = {
        name: image.annotations_for(setup).model_dump()
        for name, image in first.project.images.items()
    }
    moved = jobs.move_house(first, tmp_path / "stool", tmp_path / "a colleague's")

    second = window()
    assert second.do(second.browser.open, moved) == status
    np.testing.assert_array_equal(second.layer("segmentation").data, labels)
    assert {
        n: image.annotations_for(setup).model_dump() for n, image in second.project.images.items()
    } == notes
    last = list(fields)[2]
    second.do(second.browser.show, last)
    jobs.mark(second, fields[last])
    assert "learned from 4 images" in second.wait()  # one of them has only verdicts
    assert list(jobs.run(second)) == list(fields)
