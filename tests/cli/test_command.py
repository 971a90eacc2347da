import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from scenes import cells, write_markers

import napari_flim_mbnet as fm
from napari_flim_mbnet.cli import main

TRAIN = "train flim images --markers markers -o m.model"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder of images, masks and markers."""
    monkeypatch.chdir(tmp_path)
    for folder in ("images", "masks", "markers"):
        Path(folder).mkdir()
    for name, scene in {"a": cells(), "b": cells(1, count=9), "c": cells(2, count=0)}.items():
        tifffile.imwrite(f"images/{name}.tif", scene.pixels)
        tifffile.imwrite(f"masks/{name}.tif", scene.truth)
    write_markers(cells().markers(), "markers/a.csv")

    def run(line, status=0):
        assert main(line.split()) == status
        out, err = capsys.readouterr()
        return err.splitlines()[-1] if status else out

    return run


def scores(text):
    return dict(line.split() for line in text.splitlines())


def test_train_run_evaluate(command):
    command(TRAIN)
    command("run m.model images -o out")
    assert Path("out/counts.csv").read_text() == "image,count\na,12\nb,9\nc,0\n"
    objects = pd.read_csv("out/objects.csv")
    assert ",".join(objects.columns[:10]) == "image,label,class,score,y,x,ymin,xmin,ymax,xmax"
    labels = tifffile.imread("out/labels/b.tif")
    assert all(
        labels[round(r.y), round(r.x)] == r.label
        for r in objects.query("image == 'b'").itertuples()
    )
    record = json.loads(Path("out/run.json").read_text())
    assert (record["settings"]["encoder"], len(record["model"]["checksum"])) == ("bofp", 64)
    found = scores(command("evaluate out --truth masks"))
    assert (found["object_f1"], found["count_error"], found["false_alarms"]) == (
        "1.0",
        "0.0",
        "0.0",
    )
    Path("true.csv").write_text("Image;Count\na.tif;10\nb;10\n")
    assert scores(command("evaluate out --truth true.csv"))["count_error"] == "0.15"


def test_the_same_seed_gives_the_same_model(command):
    models = []
    for seed in (1, 1, 2):
        command(f"{TRAIN} --decoder contour --seed {seed}")
        models.append(fm.load_model("m.model").finder.decoder.hidden_weights)
    np.testing.assert_array_equal(models[0], models[1])
    assert not np.array_equal(models[0], models[2])


def test_several_classes(command):
    markers = cells().markers()
    write_markers(
        fm.Markers.from_points(markers.points, ["x", "X", "y", "y", *markers.labels[4:]]),
        "markers/a.csv",
    )
    command(TRAIN)
    command("run m.model images/a.tif -o out")
    (row,) = pd.read_csv("out/counts.csv").itertuples()
    assert row.count_x + row.count_y == row.count
    classes = tifffile.imread("out/classes/a.tif")
    assert list(classes[*markers.points[:4].T]) == [1, 1, 2, 2]
    assert "one class" in command(f"{TRAIN} --preset paper", 1)


def test_demo(command):
    out = command("demo -o demo")
    count = pd.read_csv("demo/counts.csv")["count"][0]
    assert 80 < count < 400
    assert f"Counted {count}" in out
    assert (np.asarray(PIL.Image.open("demo/overlay.png")) == (0, 255, 0)).all(axis=2).any()


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "no markers"),
        ("5,5,cell\n", "no marker is labelled background"),
        ("5,5,background\n", "Mark some objects"),
        ("5,5,background\n900,5,cell\n", "row 900"),
    ],
)
def test_unusable_markers(command, rows, cause):
    Path("markers/a.csv").write_text("axis-0,axis-1,label\n" + rows)
    error = command(TRAIN, 1)
    assert "a.csv" in error
    assert cause in error
    assert not Path("m.model").exists()


def test_other_errors(command):
    assert "nothing.model does not exist" in command("run nothing.model images -o out", 1)
    assert "blocks cannot be" in command(f"{TRAIN} --blocks 99", 1)
    assert "nowhere matches no image" in command(TRAIN.replace("images", "nowhere"), 1)
    assert "no finished run" in command("evaluate out --truth masks", 1)
    tifffile.imwrite("markers/b.tif", np.ones((20, 30), np.uint8))
    assert "b.tif was made for an image of 30 x 20" in command(TRAIN, 1)


def test_a_damaged_image_is_no_count_of_zero(command):
    command(TRAIN)
    whole = Path("images/b.tif").read_bytes()
    Path("images/b.tif").write_bytes(whole[:500])
    assert "b.tif cannot be read" in command("run m.model images -o out", 1)
    assert list(pd.read_csv("out/counts.csv")["image"]) == ["a", "c"]
    assert list(pd.read_csv("out/failures.csv")["image"]) == ["b"]
    command("run m.model images/a.tif -o out")
    assert not Path("out/failures.csv").exists()
    assert [path.name for path in Path("out/labels").iterdir()] == ["a.tif"]
    assert [path.name for path in Path("out/earlier/1/labels").iterdir()] == ["c.tif"]


def test_other_files_are_never_overwritten(command):
    command(TRAIN)
    Path("counts.csv").write_text("mine")
    assert "counts.csv" in command("run m.model images -o .", 1)
    assert Path("counts.csv").read_text() == "mine"
    before = Path("images/a.tif").read_bytes()
    with pytest.raises(SystemExit):
        command(TRAIN.replace("m.model", "images/a.tif"))
    assert Path("images/a.tif").read_bytes() == before


def test_suggest(command):
    command(TRAIN)
    odd = cells(3, count=30, side=8, radius=4)
    tifffile.imwrite("images/d.tif", odd.pixels)
    assert command("suggest m.model images --markers markers").endswith("d.tif\n")
    tifffile.imwrite("masks/b.tif", np.roll(cells(1, count=9).truth, 15))
    assert command("suggest m.model images --masks masks").endswith("b.tif\n")


def test_search(command):
    common = "images --markers markers --masks masks -o m.model"
    grid = "--try-kernel-sizes 3 --try-kernels-per-marker 1 --try-blocks 1 2"
    header, best, other, _ = map(
        str.split, command(f"search architecture {common} {grid}").splitlines()
    )
    assert float(best[-1]) >= float(other[-1])
    assert fm.load_model("m.model").settings.blocks == int(best[header.index("blocks")])

    write_markers(cells(1, count=9).markers(), "markers/b.csv")
    trials = command(f"search images {common} --seed 1").splitlines()[1:3]
    # Nothing can beat the first image's perfect score on the empty field.
    assert [line.split() for line in trials] == [["a", "1.0", "True"], ["b", "1.0", "False"]]


def test_mbnet_from_a_teacher_then_from_masks_then_to_onnx(command):
    command(TRAIN)
    command("train mbnet images --teacher m.model --steps 150 -o net.model")
    command("train mbnet images --masks masks --from net.model --steps 20 -o net.model")
    command("run net.model images -o out")
    assert list(pd.read_csv("out/counts.csv")["count"]) == [12, 9, 0]
    command("export net.model -o net.onnx")
    assert b"logits" in Path("net.onnx").read_bytes()
    assert "only an MBnet" in command("export m.model -o net.onnx", 1)


def test_a_ready_model_runs_by_name(command):
    command("run nuclei images -o out --object-diameter 20")
    assert list(pd.read_csv("out/counts.csv")["count"]) == [12, 9, 0]


def test_a_batch_takes_its_settings_as_flags_and_says_what_it_kept(command, capsys):
    line = "run nuclei images -o out --object-diameter 20 --workers 2 --tile 64"
    line += " --exports rois geojson --group-by folder --keep y>80 --edge drop"
    assert "in 3 image(s). See" in command(line)
    assert 0 < pd.read_csv("out/groups.csv")["total_count"][0] < 21
    assert Path("out/rois/a.zip").exists()
    Path("out/labels/a.tif").write_text("edited")
    assert main(line.split()) == 0
    out, err = capsys.readouterr()
    assert "2 of them in an earlier run" in out
    assert f"It is now {Path('out/edited/1/labels/a.tif')}" in err
    assert "exports cannot be 'pdf'" in command(f"{line} --exports pdf", 1)


def test_a_local_batch_imports_neither_torch_nor_distributed(command):
    script = "import sys; from napari_flim_mbnet.cli import main; main(sys.argv[1:]); "
    script += "print({'torch', 'distributed'} & set(sys.modules))"
    line = [sys.executable, "-c", script, "run", "nuclei", "images", "-o", "out"]
    assert subprocess.check_output(line, text=True).endswith("counts.csv\nset()\n")
