import os
import shutil
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from mutants import mutants
from scenes import cells

import napari_flim_mbnet as fm
from napari_flim_mbnet.analysis.annotations import Annotations
from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.cli import main
from napari_flim_mbnet.core.rle import to_runs
from napari_flim_mbnet.project.file_format import read_project_file
from napari_flim_mbnet.project.images import ImageArray, ProjectImage
from napari_flim_mbnet.project.preview import LivePreview
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.project.setup import Setup
from napari_flim_mbnet.project.storage import contents_of, load_project, open_project, save_project
from napari_flim_mbnet.settings.regions import Region

SCENE = cells()


def annotations():
    markers, strokes = SCENE.markers(), np.zeros(SCENE.truth.shape, int)
    strokes[40, 10:30] = 2
    clicks = np.pad(markers.points, ((0, 0), (2, 0))).astype(np.int32)
    region = Region(name="all", corners=[(-1, -1), (-1, 200), (200, 200), (200, -1)])
    corrections = Corrections().under(SCENE.truth == 9, ["artifact"], "YX")
    return Annotations(
        clicks=clicks,
        click_labels=markers.labels.tolist(),
        strokes=to_runs(strokes),
        amendments=CountAnnotations(corrections=corrections, regions=[region]),
        hand_count=clicks[:4],
    )


@pytest.fixture
def project(tmp_path):
    """Of two images, of which one has notes. It has yet to learn from them."""
    (tmp_path / "images").mkdir()
    tifffile.imwrite(tmp_path / "images/a.tif", SCENE.pixels)
    tifffile.imwrite(tmp_path / "images/b.tif", cells(1, count=9).pixels)
    work, path = open_project(tmp_path / "images")
    work.images["a"].read(work.setup.reading)
    work.images["a"].annotations = {"objects": annotations()}
    work.replace_setup(Setup(class_names=["cell"], stale=True))
    save_project(work, path)
    return path


def test_the_command_runs_a_project_and_corrects_only_its_own_pictures(project, tmp_path):
    def counts(images, *flags):
        assert not main(["run", str(project), str(images), "-o", str(tmp_path / "out"), *flags])
        return pd.read_csv(tmp_path / "out/counts.csv")["count"].tolist()

    assert counts(project.parent) == [11, 9]
    assert counts(project.parent, "--keep", "area_px2>1e6") == [0, 0]
    (tmp_path / "other").mkdir()
    tifffile.imwrite(tmp_path / "other/a.tif", cells(2, count=16).pixels)
    assert counts(tmp_path / "other") == [16]


def test_corrections_stay_with_their_file_among_equal_pictures(project, tmp_path):
    shutil.copy(project.parent / "a.tif", (tmp_path / "a.tif"))
    counts, _ = fm.run_project(project, tmp_path / "**/a.tif", tmp_path / "out")
    assert dict(counts[["image", "count"]].to_numpy()) == {"a.tif": 12, "images/a.tif": 11}


def test_training_never_replaces_a_project(project, capsys):
    with pytest.raises(SystemExit):
        main(["train", "flim", "images", "--markers", "clicks", "-o", str(project)])
    assert "is no model" in capsys.readouterr().err
    with pytest.raises(fm.InputError, match="holds no model"):
        fm.load_model(project)


@pytest.mark.parametrize("where", ["beside", "below", "left behind"])
def test_a_project_finds_its_images(project, tmp_path, where):
    (tmp_path / "new").mkdir()
    moved = shutil.move(project, tmp_path / "new/p.flimproj")
    if where != "left behind":
        for image in list(project.parent.iterdir()):
            target = tmp_path / "new" / ("data" if where == "below" else "") / image.name
            target.parent.mkdir(exist_ok=True)
            image.rename(target)
    work = load_project(moved)
    assert (list(work.images), work.missing) == (["a", "b"], [])
    assert work.images["a"].annotations["objects"].model_dump() == annotations().model_dump()


def test_annotations_never_go_to_another_picture_and_are_never_dropped(project):
    tifffile.imwrite(project.parent / "a.tif", cells(5).pixels)
    work, _ = open_project(project.parent)
    assert not work.images["a"].is_annotated
    save_project(work, project)
    tifffile.imwrite(project.parent / "a.tif", SCENE.pixels)
    assert (
        open_project(project.parent)[0].images["a"].annotations["objects"].model_dump()
        == annotations().model_dump()
    )


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGKILL")
def test_a_forced_quit_during_a_save_leaves_the_earlier_file(project):
    before = project.read_bytes()
    script = (
        "import os, sys, pathlib; from napari_flim_mbnet.project.file_format import *;"
        "path = pathlib.Path(sys.argv[1]); os.fsync = lambda _: os.kill(os.getpid(), 9);"
        "write_project_file(read_project_file(path).model_copy(update={'current': 'b'}), path)"
    )
    assert subprocess.run([sys.executable, "-c", script, project], env=os.environ).returncode == -9
    assert project.read_bytes() == before


@given(data=st.data())
def test_damaged_bytes_are_refused_or_harmless(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("fuzz") / "p.flimproj"
    image = ProjectImage("a", ImageArray(SCENE.pixels, "YX"), {"objects": annotations()})
    image.read(fm.ImageSettings())
    save_project(Project(images={"a": image}), path)
    whole, damaged = read_project_file(path), bytearray(path.read_bytes())
    place = data.draw(st.integers(0, 3000))
    damaged[place : place + data.draw(st.sampled_from([1, 10**6]))] = data.draw(
        st.binary(max_size=2)
    )
    path.write_bytes(damaged)
    with suppress(fm.InputError):
        assert read_project_file(path).model_dump() == whole.model_dump()


def test_a_faulty_writers_project_is_refused_or_works(project):
    work, refused, worked = load_project(project), 0, 0
    work.add(ProjectImage("c", ImageArray(SCENE.pixels, "YX"), {"objects": annotations()})).read(
        work.setup.reading
    )
    for images in ({"a": work.images["a"]}, {"c": work.images["c"]}):
        record = contents_of(Project(work.setups, images, work.source), project.parent)
        for name, packed in mutants(record, "project"):
            if name.startswith("setup.learning"):  # the models' fuzzing covers those
                continue
            project.write_bytes(packed())
            try:
                opened = load_project(project)
                setup = opened.setup
                for image in opened.marked():
                    pixels = image.read(setup.reading)
                    image.annotations_for(setup).markers(pixels, setup.class_names).by_plane(pixels)
                    list(LivePreview().count(opened.setups, image))
                worked += 1
            except fm.InputError:
                refused += 1
            except Exception as error:
                pytest.fail(f"{name}: {error!r}")
    assert min(refused, worked) > 50
