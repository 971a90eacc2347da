"""What a batch writes."""

import json
import sys
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest
import tifffile
from batch.folders import add_fields, contents, slide
from scenes import cells
from threadpoolctl import threadpool_info, threadpool_limits

import napari_flim_mbnet as fm
from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.batch import tasks
from napari_flim_mbnet.io.images import read_labels
from napari_flim_mbnet.io.tables import read_table
from napari_flim_mbnet.pipeline.predictor import Predictor
from napari_flim_mbnet.settings.counting import CountSettings
from napari_flim_mbnet.settings.regions import Region


def add_movie(images):
    frames = [cells(seed, count=count).pixels for seed, count in enumerate((5, 0, 7))]
    scale = {"resolution": (2, 2), "metadata": {"axes": "TYX", "unit": "um"}}
    tifffile.imwrite(images / "movie.tif", np.stack(frames), imagej=True, **scale)


@pytest.mark.parametrize(("tile", "others"), [(None, 0), (150, 0), (150, 4)])
def test_labels_and_table_are_those_of_segment(run, model, images, out, tile, others):
    tifffile.imwrite(images / "slide.tif", slide())
    add_movie(images)
    stack = np.stack([cells().pixels] * 3)
    tifffile.imwrite(images / "stack.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    add_fields(images, others)  # with enough images, one worker takes all of an image's tiles
    counts, failures = run(tile=tile, workers=4)
    assert not failures
    assert list(counts.columns[:3]) == ["image", "count", "t"]
    assert list(counts.query("image == 'movie'")["count"]) == [5, 0, 7]
    assert list(counts.query("image in ('c', 'slide', 'stack')")["count"]) == [0, 160, 12]
    objects = pd.read_csv(out / "objects.csv")
    for name in ("a", "slide", "movie", "stack"):
        image = fm.read_image(images / f"{name}.tif")
        found = fm.segment(model, image, 20, tile=tile)
        np.testing.assert_array_equal(read_labels(out / f"labels/{name}.tif"), found.labels)
        written = objects[objects["image"] == name].drop(columns="image").dropna(axis=1)
        expected = fm.measure(found, image)
        pd.testing.assert_frame_equal(
            written.reset_index(drop=True), expected, check_like=True, check_dtype=False, rtol=1e-6
        )


def test_the_number_of_workers_changes_nothing(run, images, tmp_path):
    tifffile.imwrite(images / "slide.tif", slide())
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        for workers in (1, 5):
            run(tmp_path / f"{workers}", workers=workers, tile=200)
        assert threadpool_info()[: len(before)] == before
    assert contents(tmp_path / "1") == contents(tmp_path / "5")


def test_an_image_is_surveyed_once_for_all_its_tiles(run, model, images, monkeypatch):
    tifffile.imwrite(images / "slide.tif", slide())
    calls, statistics = [], type(model).statistics
    monkeypatch.setattr(
        type(model), "statistics", lambda *a, **k: calls.append(1) or statistics(*a, **k)
    )
    run(images=images / "slide.tif", tile=150)
    assert len(calls) == 1


@pytest.mark.parametrize("tile", [None, 60])
def test_rules_and_regions_drop_objects_and_keep_the_others_ids(run, model, out, tile):
    left = Region(name="=left", corners=((0, 0), (0, 80), (160, 80), (160, 0)))
    counting = CountSettings(keep=("y>40",), positive=("y>80",))
    counts, _ = run(
        counting=counting, amendments={"a": CountAnnotations(regions=(left,))}, tile=tile
    )
    found = fm.segment(model, cells().pixels, 20, tile=tile)
    kept = fm.measure(found, fm.Image(cells().pixels)).query("y > 40 and x < 80")
    assert 1 < len(kept) < 12
    labels = tifffile.imread(out / "labels/a.tif")
    np.testing.assert_array_equal(labels, found.labels * np.isin(found.labels, kept["label"]))
    assert list(pd.read_csv(out / "objects.csv").query("image == 'a'")["label"]) == [*kept["label"]]
    (row,) = read_table(out / "regions.csv", ["image"]).to_dict("records")
    assert (row["image"], row["region"], row["count"]) == ("a", "=left", f"{len(kept)}")
    assert (counts["count"][0], counts["positive"][0]) == (len(kept), (kept["y"] > 80).sum())


def test_corrections_may_add_a_class(run, out):
    truth = cells().truth
    corrections = Corrections().under(truth * (truth < 3), ["artifact", '5%, "odd"'], "YX")
    counts, _ = run(amendments={"a": CountAnnotations(corrections=corrections)})
    assert counts.iloc[:, :4].to_numpy().tolist() == [
        ["a", 11, 10, 1],
        ["b", 9, 9, 0],
        ["c", 0, 0, 0],
    ]
    assert json.loads((out / "run.json").read_text())["classes"] == ["object", '5%, "odd"']
    np.testing.assert_array_equal(tifffile.imread(out / "classes/a.tif") == 2, truth == 2)
    assert pd.read_csv(out / "objects.csv")["class"].value_counts()['5%, "odd"'] == 1


def test_exports_and_groups(run, images, out):
    tifffile.imwrite(images / "slide_1.tif", slide())
    exports = ("ome-tiff", "ome-zarr", "rois", "geojson")
    run(exports=exports, group_by="folder", tile=300)
    labels = tifffile.imread(out / "labels/slide_1.tif")
    np.testing.assert_array_equal(read_labels(out / "ome-tiff/slide_1.ome.tif"), labels)
    np.testing.assert_array_equal(read_labels(out / "ome-zarr/slide_1.ome.zarr"), labels)
    assert len(zipfile.ZipFile(out / "rois/slide_1.zip").namelist()) == 160
    for feature in json.loads((out / "geojson/slide_1.geojson").read_text())["features"]:
        x, y = np.mean(feature["geometry"]["coordinates"][0], axis=0).astype(int)
        assert str(labels[y, x]) == feature["properties"]["name"]
    assert list(pd.read_csv(out / "groups.csv")["total_count"]) == [181]
    assert "slide_1" in (out / "report.html").read_text()
    assert run(exports=exports, tile=300).reused == 4
    run()
    left = {"labels", "counts.csv", "objects.csv", "report.html", "run.json"}
    left |= {"previews", "contact_sheet.html", "results.xlsx", "coverage.csv"}
    assert {path.name for path in out.iterdir()} - {"checks.csv", "earlier"} == left


def test_odd_names_stay_text_and_never_share_a_file(run, images, out):
    (images / "sub").mkdir()
    for name in ("sub/a.tif", "=é, 100%d.tif"):
        tifffile.imwrite(images / name, cells(4, count=3).pixels)
    counts, _ = run(images=images / "**" / "*.tif")
    found = dict(zip(counts["image"], counts["count"], strict=True))
    assert found == {"=é, 100%d": 3, "a.tif": 12, "b": 9, "c": 0, "sub/a.tif": 3}
    assert '\n"\'=é, 100%d",1,' in (out / "objects.csv").read_text("utf-8")
    assert tifffile.imread(out / "labels/sub/a.tif.tif").max() == 3


def test_more_than_65535_objects(run, images, out, monkeypatch):
    def grid(field, window, progress):
        labels = np.arange(1, 1 + len(window[0]) * len(window[1]), dtype=np.int32)
        classes, scores = np.zeros(len(labels), int), np.ones(len(labels))
        labels = labels.reshape(len(window[0]), -1)
        return fm.Segmentation(labels, classes, scores, ("object",), labels)

    monkeypatch.setattr(Predictor, "find", grid)
    tifffile.imwrite(images / "long.tif", np.zeros((2, 34_000), np.uint8))
    counts, _ = run(images=images / "long.tif")
    last = pd.read_csv(out / "objects.csv").iloc[-1]
    assert (counts["count"][0], last["label"], last["x"]) == (68_000, 68_000, 33_999)
    assert len(np.unique(tifffile.imread(out / "labels/long.tif"))) == 68_000


@pytest.mark.parametrize("tile", [None, 60])
def test_any_exception_fails_only_its_image(run, out, monkeypatch, tile):
    work = tasks.work_tile

    def faulty(field, window, **more):
        if field.image.name.endswith("b.tif") and window[0].start == 0:
            raise MemoryError
        return work(field, window, **more)

    monkeypatch.setattr(tasks, "work_tile", faulty)
    counts, failures = run(tile=tile, workers=2)
    assert list(counts["image"]) == ["a", "c"]
    assert "b.tif could not be counted (MemoryError)" in failures["b"]
    assert list(pd.read_csv(out / "failures.csv")["image"]) == ["b"]
    assert not (out / "labels/b.tif").exists()
    monkeypatch.undo()
    assert run(tile=tile).reused == 2
    assert not (out / "failures.csv").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_unusable_names_and_links_fail_alone(run, images):
    (images / "loop.tif").symlink_to("loop.tif")
    (images / "\udcfe.tif").touch()
    (images / f"{'x' * 250}.tif").hardlink_to(images / "a.tif")
    counts, failures = run(exports=("ome-tiff",))
    assert (list(counts["image"]), set(failures)) == (["a", "b", "c"], {"loop", "?", "x" * 250})


def test_a_batch_in_which_everything_fails_still_has_its_tables(run, images, out):
    (images / "c.tif").unlink()  # it is empty, so no rule applies to it
    counts, failures = run(counting=CountSettings(keep=("girth>3",)), group_by="folder")
    assert (len(counts), len(failures)) == (0, 2)
    assert (out / "counts.csv").read_text() == "image,count\n"


def test_an_unlike_image_is_listed(run, out, monkeypatch):
    monkeypatch.setattr(
        Predictor, "domain_shift", lambda f: "focus" * f.image.name.endswith("b.tif")
    )
    assert run().unlike == run().unlike == {"b": "focus"}
    assert pd.read_csv(out / "checks.csv").iloc[:, :2].to_numpy().tolist() == [["b", "focus"]]


def test_cancelling_reaches_a_running_task_and_leaves_no_thread(run, out, monkeypatch):
    started, threads, callers = threading.Event(), set(threading.enumerate()), set()

    def endless(field, window, progress):
        started.set()
        while not threading.Event().wait(0.01):
            progress(0, 1, "")

    def cancel(*_):
        callers.add(threading.current_thread())
        if started.is_set():
            raise TimeoutError

    monkeypatch.setattr(Predictor, "find", endless)
    with pytest.raises(TimeoutError):
        run(progress=cancel)
    assert set(threading.enumerate()) <= threads
    assert callers == {threading.current_thread()}
    assert not (out / "counts.csv").exists()


def test_stacks_and_time_lapses_are_scored(run, images, out, tmp_path):
    add_movie(images)
    stack = np.stack([cells().pixels] * 3)
    tifffile.imwrite(images / "stack.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    (tmp_path / "masks").mkdir()
    frames = [cells(seed, count=count).truth for seed, count in enumerate((5, 0, 7))]
    for name, planes in {"movie": frames, "stack": [cells().truth] * 3}.items():
        tifffile.imwrite(tmp_path / f"masks/{name}.tif", np.stack(planes), photometric="minisblack")
    run()
    scores, unscored = fm.evaluate(out, tmp_path / "masks")
    assert (scores["images"], scores["object_f1"], unscored) == (4, 1, ["a", "b", "c"])

    truth = tmp_path / "true.csv"
    truth.write_text("image,t,count\nmovie,0,5\nmovie,2,3\nstack,,12\n")
    assert fm.evaluate(out, truth).scores["count_error"] == 4 / 20
    for text, cause in (("t,count\nmovie,3,5", "Count t from 0"), ("count\nmovie,5", "time-lapse")):
        truth.write_text(f"image,{text}\n")
        with pytest.raises(fm.InputError, match=cause):
            fm.evaluate(out, truth)


def test_tiles_wait_for_room_however_many_cores_there_are(run, images, monkeypatch):
    busy, most, find = [], [], Predictor.find

    def watched(field, window, progress):
        busy.append(len(window[0]) * len(window[1]) / 200**2)
        most.append(sum(busy))
        threading.Event().wait(0.03)
        found = find(field, window, progress)
        busy.remove(len(window[0]) * len(window[1]) / 200**2)
        return found

    halo = Predictor.halo.fget
    monkeypatch.setattr(Predictor, "halo", property(lambda own: halo(own)._replace(side=200)))
    monkeypatch.setattr(Predictor, "find", watched)
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    tifffile.imwrite(images / "slide.tif", slide())
    assert list(run(images=images / "slide.tif", tile=130).counts["count"]) == [160]
    assert 2 < max(most) <= 3.6
