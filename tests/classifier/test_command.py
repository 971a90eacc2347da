import json

import pandas as pd
import PIL.Image
import pytest
from classifier.specimens import boxed, field

from napari_flim_mbnet import InputError, evaluate, load_model, read_labelled, save_model
from napari_flim_mbnet.classifier.boxes import boxes_of
from napari_flim_mbnet.cli import main
from napari_flim_mbnet.io.labels.boxes import box_table

BRIEF = "--steps 2 --batch-size 8 --hard-mining 0"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, model):
    """Two fields, `001` and `002`, their boxes, and the model."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fields").mkdir()
    tables = []
    for seed in (1, 2):
        PIL.Image.fromarray(field(seed)[0]).save(f"fields/00{seed}.png")
        tables.append(box_table(f"00{seed}", boxed(seed).boxes, boxed(seed).classes))
    pd.concat(tables).to_csv("boxes.csv", index=False)
    save_model(model, "c.model")


def command(line):
    return main(line.split())


def test_a_run_is_scored_against_boxes():
    assert command("run c.model fields -o out") == 0
    assert list(pd.read_csv("out/counts.csv").iloc[0]) == [1, 4, 2, 2, 50, 50]
    scores = evaluate("out", "boxes.csv").scores
    assert (scores["ap50"], scores["false_boxes"], scores["count_error"]) == (1, 0, 0)
    assert scores["map"] > 0.5


def test_a_classifier_checks_another_models_objects(tmp_path):
    assert command(f"train classifier fields --boxes boxes.csv -o any.model {BRIEF}") == 0
    assert command("run c.model fields/001.png -o out --classifier any.model") == 0
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert record["classifier"]["checksum"] != record["model"]["checksum"]


def test_a_folder_per_class_trains_and_each_picture_gets_one_class(tmp_path, capsys):
    rows = []
    for seed in range(3):
        pixels, labels, kinds = field(seed)
        for i, (kind, box) in enumerate(zip(kinds, boxes_of(labels).astype(int), strict=True)):
            kind = kind.replace("debris", "artifact")
            (tmp_path / "kinds" / kind).mkdir(parents=True, exist_ok=True)
            crop = pixels[box[0] - 3 : box[2] + 3, box[1] - 3 : box[3] + 3]
            PIL.Image.fromarray(crop).save(f"kinds/{kind}/slide{seed}_{i}.png")
            rows.append((f"slide{seed}_{i}", kind))
    pd.DataFrame(rows, columns=["image", "class"]).to_csv("classes.csv")
    assert command("train classifier kinds -o p.model --steps 80 --batch-size 16") == 0
    assert command("run p.model kinds/*/*.png -o out") == 0
    assert evaluate("out", "classes.csv").scores["accuracy"] == 1

    assert command(f"train classifier kinds -o p.model {BRIEF} --folds 3 --report report") == 0
    assert "specificity" in capsys.readouterr().out
    held = pd.read_csv("report/validation_predictions.csv")
    assert list(held.groupby(held["image"].str[-12:-6])["fold"].nunique()) == [1, 1, 1]
    assert pd.read_csv("report/validation_roc.csv")["class"].nunique() == 3


def test_a_worse_round_is_told_and_never_replaces_its_start(tmp_path, capsys):
    table = pd.read_csv("boxes.csv")
    table.assign(**{"class": "thing"}).to_csv("wrong.csv")
    line = "train classifier fields --boxes wrong.csv --from c.model --steps 40 --no-rehearse"
    before = (tmp_path / "c.model").read_bytes()
    assert command(f"{line} --no-mine -o c.model") == 1
    assert (tmp_path / "c.model").read_bytes() == before
    assert "made things worse" in capsys.readouterr().err.splitlines()[-1]
    assert command(f"{line} --no-mine -o d.model") == 0
    assert "made things worse" in capsys.readouterr().err.splitlines()[-1]
    assert load_model("d.model").settings.batch_size == load_model("c.model").settings.batch_size


def test_a_box_table_reads_alike_from_a_spreadsheet(tmp_path):
    table = pd.read_csv("boxes.csv")  # which drops the names' zeros
    table.loc[99] = [1, "egg", 5, 5, 5, 9]
    table.iloc[::-1, ::-1].rename(columns=str.upper).to_csv(
        "saved.csv", sep=";", decimal=",", encoding="utf-8-sig", index=False
    )
    notes = []
    saved = read_labelled("fields", "saved.csv", notes.append)
    for ours, theirs in zip(saved, read_labelled("fields", "boxes.csv"), strict=True):
        assert (ours.classes, ours.boxes.tolist()) == (theirs.classes, theirs.boxes.tolist())
    assert len(notes) == 1
    assert "no area" in notes[0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("001,egg,9,1,2,5", "line 2: a box needs"),
        ("001,,1,1,5,5", "line 2: a box needs"),
        ("001,egg,x,1,5,5", "line 2: xmin"),
        ("other,egg,1,1,5,5", "lists none"),
    ],
)
def test_a_bad_box_names_its_line(tmp_path, row, message):
    (tmp_path / "bad.csv").write_text(f"image,class,xmin,ymin,xmax,ymax\n{row}\n")
    with pytest.raises(InputError, match=f"bad.csv.*{message}"):
        read_labelled("fields", "bad.csv")


def test_fields_without_boxes_are_refused(capsys):
    assert command("train classifier fields -o m") == 1
    assert "fields has no sub-folders" in capsys.readouterr().err
