"""Whatever stops a batch, nothing is lost, and nothing stale or half-written passes."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from itertools import count
from pathlib import Path

import pytest
import tifffile
from batch.folders import add_fields, contents, slide, stamps
from scenes import cells

import napari_flim_mbnet as fm
from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.batch import sources, tasks
from napari_flim_mbnet.batch.tables import summary
from napari_flim_mbnet.io.folders import find_images
from napari_flim_mbnet.settings.counting import CountSettings
from napari_flim_mbnet.settings.images import ImageSettings
from napari_flim_mbnet.settings.regions import Region

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

KILLED = """
import os, signal, sys
import napari_flim_mbnet as fm
from napari_flim_mbnet.settings.batch import BatchSettings

def progress(done, total, message):
    if "in parts" in message and done >= 6:
        os.kill(os.getpid(), signal.SIGKILL)

settings = BatchSettings(tile=140, workers=2)
fm.run(fm.load_model("nuclei"), *sys.argv[1:], progress, diameter=20, settings=settings)
"""


@posix
def test_a_killed_run_resumes_images_and_tiles(run, images, out, tmp_path, monkeypatch):
    for name in "bc":
        (images / f"{name}.tif").unlink()
    tifffile.imwrite(images / "slide.tif", slide())
    run(tmp_path / "clean", tile=140)
    assert subprocess.run([sys.executable, "-c", KILLED, images, out]).returncode == -9
    assert not (out / "counts.csv").exists()
    before = stamps(out / "labels")
    assert list(before) == ["a.tif"]

    worked, work = [], tasks.work_tile
    monkeypatch.setattr(tasks, "work_tile", lambda *a, **k: worked.append(1) or work(*a, **k))
    assert run(tile=140).reused == 1
    assert 0 < len(worked) <= 25 - 6
    assert stamps(out / "labels")["a.tif"] == before["a.tif"]
    assert contents(out) == contents(tmp_path / "clean")


def test_a_run_can_stop_before_any_step(run, images, out, tmp_path, monkeypatch):
    """The folder holds another run's results, of which one can be kept."""
    monkeypatch.setattr(summary, "write_report", lambda path, *_: path.write_text("report"))
    run = partial(run, contact_sheet=False)
    run(tmp_path / "earlier")
    (images / "c.tif").unlink()
    tifffile.imwrite(images / "b.tif", cells(5, count=4).pixels)
    run(tmp_path / "clean")
    earlier, clean = contents(tmp_path / "earlier"), contents(tmp_path / "clean")

    def mortal(real):
        def step(path, *more, **named):
            if not path.name.endswith(".partial") and next(steps) >= last:
                raise KeyboardInterrupt
            return real(path, *more, **named)

        return step

    for last in count():  # noqa: B007 (the steps read it)
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(tmp_path / "earlier", out)
        steps = count()
        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "touch", "write_bytes", "unlink"):
                patch.setattr(Path, name, mortal(getattr(Path, name)))
            patch.setattr(tasks.Workplace, "stop", lambda own: shutil.rmtree(own.drafts))
            try:
                run()
                break
            except KeyboardInterrupt:
                pass
        visible = {name: own for name, own in contents(out).items() if not name.startswith(".")}
        assert earlier["labels/c.tif"] in visible.values()
        visible = {name: own for name, own in visible.items() if not name.startswith("earlier")}
        assert "counts.csv" not in visible or visible in (earlier, clean)
        assert not run().set_aside
        assert contents(out, earlier=False) == clean
        assert earlier["labels/c.tif"] in contents(out / "earlier").values()
    assert last > 15


@posix
@pytest.mark.parametrize(("room", "finished"), [(12_000, 0), (20_000, 13)])
def test_a_full_disk_stops_the_run_and_it_resumes(run, images, out, tmp_path, room, finished):
    """No file can grow past `room`: a tile's objects do not fit, or only the report does not."""
    import resource

    add_fields(images, 10)
    if not finished:
        tifffile.imwrite(images / "slide.tif", slide())
    run(tmp_path / "clean")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(fm.InputError, match=r"out cannot be written: File too large\. Free"):
            run()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    clean = contents(tmp_path / "clean")
    assert not (out / "counts.csv").exists()
    assert all(clean[name] == own for name, own in contents(out).items() if name[0] != ".")
    assert run().reused >= max(finished, 1)
    assert contents(out) == clean


def test_only_what_changed_is_counted_again(run, images, out, tmp_path):
    tifffile.imwrite(images / "d.tif", cells().pixels, imagej=True, metadata={"unit": "um"})
    run()
    assert run().reused == 4
    dates = (images / "b.tif").stat()
    tifffile.imwrite(images / "b.tif", cells(5, count=4).pixels)
    os.utime(images / "b.tif", ns=(dates.st_atime_ns, dates.st_mtime_ns))
    (images / "d.tif").unlink()  # and with it the columns in micrometres
    (out / "labels/c.tif").unlink()
    batch = run()
    assert (batch.reused, list(batch.counts["count"])) == (1, [12, 4, 0])
    run(tmp_path / "clean")
    assert (batch.earlier / "labels/d.tif").exists()
    assert contents(out, earlier=False) == contents(tmp_path / "clean")


def test_results_that_lie_among_the_images_are_no_inputs(run, images):
    (images / "day2").mkdir()
    (images / "c.tif").rename(images / "day2/c.tif")
    (images / "day2/run.json").write_text('{"instrument": "scanner"}')
    run(images / "results", images / "**" / "*.tif")
    assert run(images / "results", images / "**" / "*.tif").reused == 3


def test_nothing_is_reused_under_other_conditions(run, model, images, out, monkeypatch):
    changes = {
        "diameter": 21,
        "tile": 100,
        "counting": CountSettings(edge="drop"),
        "images": find_images(images, ImageSettings(pixel_size=(0.5,))),
    }
    run()
    for last in range(len(changes)):
        assert run(**dict(list(changes.items())[: last + 1])).reused == 0
    run()
    region = Region(name="a", corners=((0, 0), (0, 80), (80, 0)))
    assert run(amendments={"a": CountAnnotations(regions=(region,))}).reused == 2
    other = model.model_copy(update={"diameter": model.diameter + 1})
    assert fm.run(other, images, out, diameter=20).reused == 0
    for module in (sources, tasks):
        monkeypatch.setattr(module, "own_version", lambda: "99")
    assert fm.run(other, images, out, diameter=20).reused == 0


def test_tiles_of_a_changed_slide_are_not_mixed_in(run, images):
    def cancel(done, total, message):
        if "in parts" in message and done >= 3:
            raise TimeoutError

    path = images / "slide.tif"
    tifffile.imwrite(path, slide())
    with pytest.raises(TimeoutError):
        run(images=path, tile=200, progress=cancel)
    tifffile.imwrite(path, slide() * 0)
    assert list(run(images=path, tile=200).counts["count"]) == [0]


def test_an_input_that_changes_during_the_run_fails(run, images, monkeypatch):
    work = tasks.work_tile

    def meddle(*arguments, **more):
        os.utime(images / "a.tif", (1, 1))
        return work(*arguments, **more)

    monkeypatch.setattr(tasks, "work_tile", meddle)
    assert "changed during the run" in run(images=images / "a.tif").failures["a"]


def test_edited_results_are_set_aside(run, out):
    run()
    clean = contents(out)
    for number in (1, 2):
        for name in ("labels/a.tif", "counts.csv"):
            (out / name).write_text(f"edit {number}")
        batch = run()
        aside = [out / f"edited/{number}/{name}" for name in ("counts.csv", "labels/a.tif")]
        assert (batch.set_aside, batch.reused) == (aside, 2)
    assert (out / "edited/1/labels/a.tif").read_text() == "edit 1"
    assert clean.items() < contents(out).items()


def test_a_folder_of_the_first_release_is_taken_over(run, out, tmp_path):
    files = ["counts.csv", "objects.csv", "failures.csv", "labels/a.tif", "labels/gone.tif"]
    (out / "labels").mkdir(parents=True)
    for name in files:
        (out / name).write_text("earlier")
    record = {"program": "napari-flim-mbnet", "version": "0.1.0", "options": {}, "files": files}
    (out / "run.json").write_text(json.dumps(record))
    assert (run().earlier / "labels/gone.tif").read_text() == "earlier"
    run(tmp_path / "clean")
    assert contents(out, earlier=False) == contents(tmp_path / "clean")


@pytest.mark.parametrize("name", ["labels/b.tif", "report.html", "run.json"])
def test_a_file_that_no_run_wrote_is_left_alone(run, out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("mine")
    before = contents(out)
    with pytest.raises(fm.InputError, match=Path(name).name):
        run()
    assert contents(out) == before


def test_a_refused_run_leaves_the_earlier_one(run, out):
    run()
    before = contents(out)
    for wrong in ({"images": out / "labels"}, {"diameter": 0}, {"group_by": "well"}):
        with pytest.raises(fm.InputError):
            run(**wrong)
        assert contents(out) == before


def test_a_second_run_at_the_same_time_is_refused(run, out, tmp_path):
    refusals = []

    def intrude(done, total, message):
        if message == "Writing the tables":
            with pytest.raises(fm.InputError, match="Another run is writing") as refusal:
                run(diameter=30)
            refusals.append(refusal)

    run(progress=intrude)
    run(tmp_path / "clean")
    assert refusals
    assert contents(out) == contents(tmp_path / "clean")
