"""A run destroys nothing, and every input ends as a count, a failure or a file passed over."""

import codecs
import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from batch.folders import contents
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scenes import cells

import napari_flim_mbnet as fm
from napari_flim_mbnet.cli import main
from napari_flim_mbnet.io import atomic
from napari_flim_mbnet.io.results import file_checksum

PLACES = st.tuples(st.sampled_from(["", "day1", "day2", "day2/µ"]), st.sampled_from("abc"))
FOLDERS = st.dictionaries(
    PLACES, st.sampled_from(["image", "image", "damaged", "masked", "note"]), min_size=2, max_size=5
)
RUNS = st.fixed_dictionaries(
    {
        "folder": st.sampled_from(["", "", "day1", "day2"]),
        "diameter": st.sampled_from([20, 30]),
        "channels": st.sampled_from([(), (), ("7",)]),
        "cancel_after": st.sampled_from([None, None, 1]),
    }
)


def fill(root, folder):
    pixels = cells().pixels[:96, :96]
    for number, ((parent, name), kind) in enumerate(folder.items()):
        (root / parent).mkdir(parents=True, exist_ok=True)
        path = root / parent / f"{name}.tif"
        if kind == "note":
            path.with_suffix(".txt").write_text("Stained on Monday.")
        elif kind == "damaged":
            path.write_bytes(b"II*\0 cut short")
        else:  # no two have the same labels
            tifffile.imwrite(path, pixels[: 96 - number])
        if kind == "masked":
            tifffile.imwrite(path.with_name(f"{name}_masks.tif"), cells().truth[: 96 - number, :96])


def rows_of(table, name):
    lines = table.read_text("utf-8-sig").splitlines()
    return tuple(line for line in lines if line.startswith(f"{name},"))


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(folder=FOLDERS, runs=st.lists(RUNS, min_size=2, max_size=4))
def test_random_folders_and_reruns(model, tmp_path_factory, folder, runs):
    root, out = tmp_path_factory.mktemp("images"), tmp_path_factory.mktemp("out")
    fill(root, folder)
    inputs, finished = contents(root), {}
    for asked in runs:
        source = root / asked["folder"]
        if not any(source.rglob("?.tif")):
            continue
        images = fm.find_images(source, fm.ImageSettings(channels=asked["channels"]))

        def progress(done, total, message, after=asked["cancel_after"], names=tuple(images)):
            if after and done >= after and message in names:
                raise TimeoutError

        try:
            result = fm.run(model, images, out, progress, diameter=asked["diameter"])
        except TimeoutError:
            # What a cancelled run has counted anew is not known here, so it replaces nothing.
            result = None
        if result:
            counted, failed = set(result.counts["image"]), set(result.failures)
            assert not counted & failed
            named = {path for name in counted | failed for path in images[name].paths}
            assert named | set(images.passed_over) == {p for p in source.rglob("*") if p.is_file()}
            if failed:
                assert set(pd.read_csv(out / "failures.csv")["image"]) == failed
            if counted and images.passed_over:
                listed = pd.read_csv(out / "passed_over.csv")["file"]
                assert set(map(Path, listed)) == set(images.passed_over)
            if counted:
                assert set(pd.read_csv(out / "counts.csv")["image"]) == counted
            for name in counted:
                labels = (out / f"labels/{name}.tif").read_bytes()
                tables = [rows_of(out / table, name) for table in ("counts.csv", "objects.csv")]
                finished[images[name].path] = name, labels, tables

        kept = contents(out).values()
        for name, labels, tables in finished.values():
            assert labels in kept
            for table, rows in zip(("counts.csv", "objects.csv"), tables, strict=True):
                assert rows in [rows_of(path, name) for path in out.rglob(table)]
    assert contents(root) == inputs


def test_a_run_that_counts_nothing_leaves_the_earlier_results_in_place(run, images, out):
    run()
    before = contents(out)
    mistyped = fm.find_images(images, fm.ImageSettings(channels=("7",)))
    for _ in range(2):
        result = run(images=mistyped)
        assert (len(result.counts), len(result.failures), result.earlier) == (0, 3, out)
        assert contents(out).items() - before.items() == {
            ("failures.csv", (out / "failures.csv").read_bytes())
        }
    assert run().reused == 3
    assert contents(out) == before


def test_earlier_results_stay_until_a_run_replaces_them(run, images, out):
    run()
    before = contents(out)
    assert run(diameter=30).earlier is None
    run()
    assert run(images=images / "a.tif").earlier == out / "earlier/1"
    kept = contents(out / "earlier/1")
    assert all(kept[name] == before[name] for name in ("labels/b.tif", "counts.csv", "objects.csv"))
    assert run().earlier is None
    assert contents(out) == before


def test_images_of_the_same_names_from_another_folder_replace_nothing(run, images, out, tmp_path):
    run()
    shutil.copytree(images, tmp_path / "plate2")
    assert len(list(run(images=tmp_path / "plate2").earlier.glob("labels/*"))) == 3


@pytest.mark.parametrize("name", ["notes.txt", "labels/b.tif"])
def test_earlier_results_that_someone_worked_on_are_never_removed(run, images, out, name):
    run()
    earlier = run(images=images / "a.tif").earlier
    (earlier / name).write_text("mine")
    run()
    assert (earlier / name).read_text() == "mine"


def hold_open(monkeypatch, name, times):
    """As Windows treats a file that Excel or an antivirus has open."""
    refusals, replace = iter(range(times)), Path.replace

    def refusing(path, target):
        if name in (path.name, Path(target).name) and next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "It is being used by another process")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(atomic, "_WAITS", (0, 0, 0))


@pytest.mark.parametrize("name", ["counts.csv", "objects.csv"])
def test_a_table_that_is_open_in_excel_is_named_and_nothing_moves(run, out, monkeypatch, name):
    run()
    before = contents(out)
    hold_open(monkeypatch, name, 100)
    with pytest.raises(fm.InputError, match=rf"{name} is open in another program"):
        run(diameter=30)
    assert {n: own for n, own in contents(out).items() if not n.startswith(".")} == before


@pytest.mark.skipif(os.name != "nt", reason="only Windows holds open files in place")
def test_a_table_that_really_is_open(run, out):
    run()
    before = contents(out)
    with (out / "objects.csv").open(), pytest.raises(fm.InputError, match=r"objects\.csv is open"):
        run(diameter=30)
    assert contents(out).items() >= before.items()
    assert run(diameter=30).earlier is None


def test_a_file_that_is_held_for_a_moment_is_waited_for(run, monkeypatch):
    run()
    hold_open(monkeypatch, "objects.csv", 2)
    assert len(run(diameter=30).counts) == 3


@pytest.mark.parametrize("code", ["ENOLCK", "ENOTSUP", "ENOSYS"])
def test_a_share_without_locks(run, out, monkeypatch, code):
    fcntl = pytest.importorskip("fcntl")

    def unsupported(*_):
        raise OSError(getattr(errno, code), "No locks here")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    (out / ".flim-mbnet-unfinished").mkdir(parents=True)
    (out / ".flim-mbnet-unfinished/lock").write_text("4242\nanother-node\n")
    assert list(run().counts["count"]) == [12, 9, 0]


def test_a_file_browser_edits_no_result(tmp_path):
    (tmp_path / "0").mkdir()
    before = file_checksum(tmp_path)
    for name in (".DS_Store", "0/.DS_Store", "0/._0", "Thumbs.db"):
        (tmp_path / name).write_text("view")
    assert file_checksum(tmp_path) == before
    (tmp_path / ".zattrs").write_text("{}")
    assert file_checksum(tmp_path) != before


def test_tables_tell_excel_their_encoding_only_where_it_matters(run, images, out):
    run()
    assert (out / "objects.csv").read_bytes().startswith(b"image,")
    (images / "a.tif").rename(images / "10µM.tif")
    for reused in (2, 3):
        assert run().reused == reused
        for name in ("counts.csv", "objects.csv"):
            assert (out / name).read_bytes().startswith(codecs.BOM_UTF8 + b"image,")
            assert "10µM" in set(pd.read_csv(out / name)["image"])


def test_the_command_says_what_it_found_on_any_code_page(images, out, tmp_path, monkeypatch):
    (images / "Ω notes.txt").write_text("Stained on Monday.")
    with (tmp_path / "log").open("w", encoding="cp1252") as log:
        monkeypatch.setattr("sys.stderr", log)
        assert main(["run", "nuclei", str(images), "-o", str(out)]) == 0
    said = (tmp_path / "log").read_text("utf-8")
    assert said.count("Found 3 images of 1 channel. Passed over 1 ") == 1
    assert "Ω notes.txt" in said


def test_images_without_a_row_in_a_box_table_are_not_scored(run, out, tmp_path):
    run()
    boxes = pd.read_csv(out / "objects.csv").query("image == 'a'")
    boxes = boxes[["image", "class", "xmin", "ymin", "xmax", "ymax"]]
    boxes.loc[-1] = ["c", "artifact", 0, 0, 9, 9]
    boxes.to_csv(tmp_path / "boxes.csv", index=False)
    scores, unscored = fm.evaluate(out, tmp_path / "boxes.csv")
    assert unscored == ["b"]
    assert [scores[name] for name in ("ap50", "count_error", "false_alarms")] == [1, 0, 0]
    assert np.isclose(scores["images"], 2)
