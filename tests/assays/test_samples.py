"""Factors, sample sheets, and the comparison of conditions."""

import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from assays.lab import charts, save, table
from scenes import cells

from napari_flim_mbnet.batch.tables.design import Design
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.settings.batch import BatchSettings


@pytest.fixture
def slides(command):
    for seed, (name, count) in enumerate({"001": 12, "002": 5, "003": 0}.items()):
        save(name, cells(seed, count).pixels)


def test_eggs_per_gram(count, slides):
    count("--factor 24 --unit 'eggs per gram'")
    assert list(table("counts")["eggs_per_gram"]) == [288, 120, 0]
    stamp = Path("out/labels/001.tif").stat().st_mtime_ns
    count("--factor 1e4 --unit cells/µL")
    assert list(table("counts")["cells_per_µL"]) == [120_000, 50_000, 0]
    assert Path("out/labels/001.tif").stat().st_mtime_ns == stamp  # nothing was counted again


def test_a_sheet_gives_factors_and_joins_every_table(count, slides):
    Path("images/004.tif").write_bytes(b"damaged")
    Path("sheet.csv").write_text(
        "Plating of 3 May\nImage;Patient;Condition;Factor\n\n001.TIF;007;=1+1;2,5\n"
        "002;008;10 µM;1000\n003;008;10 µM;10\n004;009;none;1\n005;010;none;1\n",
        "utf-8",
    )
    flags = "--sample-sheet sheet.csv --unit CFU/mL --regions all=rectangle:-1,-1,200,200"
    assert "rows that fit no image: 005" in count(flags, status=1)
    assert list(table("counts")["CFU_per_mL"]) == [30, 5000, 0]
    assert table("groups").set_index("patient")["mean_CFU_per_mL"][8] == 2500
    book = openpyxl.load_workbook("out/results.xlsx")
    sheets = pd.read_excel("out/results.xlsx", None, dtype={"patient": str})
    for name in ("counts", "objects", "regions", "groups", "failures"):
        written = pd.read_csv(f"out/{name}.csv", dtype={"patient": str})
        assert written["patient"][0] == ("009" if name == "failures" else "007")
        pd.testing.assert_frame_equal(
            sheets[name].drop(columns="condition"),
            written.drop(columns="condition"),
            check_dtype=False,
        )
    assert table("objects")["condition"][0] == "'=1+1"
    cells_ = [cell for sheet in book for row in sheet for cell in row if cell.value == "=1+1"]
    assert len(cells_) > 12
    assert {cell.data_type for cell in cells_} == {"s"}


def test_a_long_table_of_objects_stays_out_of_the_workbook(count, slides):
    count("--workbook-rows 16")
    assert "17 rows are in objects.csv" in pd.read_excel("out/results.xlsx", "objects")["note"][0]


@pytest.mark.parametrize(
    ("sheet", "flags", "words"),
    [
        ("patient,factor\na,1", "", "no header with the columns image"),
        ("image,factor\n1,1\n2,1", "", "No row of sheet.csv fits any image"),
        ("image,factor\n001,1\n001,2", "", "lines 2 and 3 are both about 001"),
        ("image,factor\n001,1:100", "", "line 2: factor is '1:100'"),
        ("image,factor\n001,0", "", "must be over 0"),
        ("image,count\n001,3", "", "has a column count"),
        ("image,factor,unit\n001,1,a\n002,1,b", "", "has the units a, b"),
        ("image,patient\n001,a", "--unit CFU/mL", "needs a factor"),
        ("image,factor\n001,1", "--unit count", "name of another column"),
        ("image,digit\n001,7", "--group-by 00{digit}", "but its name says '1'"),
    ],
)
def test_a_sheet_that_does_not_fit_is_refused_before_counting(count, slides, sheet, flags, words):
    Path("sheet.csv").write_text(sheet)
    assert words in count(f"--sample-sheet sheet.csv {flags}", status=1)
    assert not Path("out").exists()


def test_an_image_without_a_row_is_named_and_has_no_concentration(count, slides):
    Path("sheet.csv").write_text("image,factor,condition\n001,2,drug\n002,,drug\n")
    error = count("--sample-sheet sheet.csv")
    assert "no row for 003" in error
    assert "no factor for 002" in error
    assert list(table("counts")["concentration"]) == pytest.approx(
        [24, np.nan, np.nan], nan_ok=True
    )
    assert list(table("groups")["condition"]) == ["drug", "(no match) 003"]


def test_the_sample_is_the_unit_of_replication_and_wells_make_a_plate_map(count):
    wells = {"B02": [12, 12, 12], "B03": [4], "G11": [2, 4], "G12": [1]}
    for well, counts in wells.items():
        for site, objects in enumerate(counts):
            save(f"plate_{well}_s{site}", cells(site, objects, radius=9 + (well < "C")).pixels)
    Path("sheet.csv").write_text("well,condition\nG11,$10$ nM\nG12,$10$ nM\nb2,$2$ nM\nB3,$2$ nM\n")
    error = count("--sample-sheet sheet.csv --compare count area_px2 girth")
    assert "girth is not compared" in error
    compared = table("conditions").set_index(["measure", "condition"])
    assert list(compared.loc["count"].index) == ["$10$ nM", "$2$ nM"]  # as in the sheet
    expected = [2, 4, 8, np.std([12, 4], ddof=1), 4]  # and not the images' mean, 10
    assert list(compared.loc["count", "$2$ nM"]) == pytest.approx(expected)
    areas = table("objects").groupby(["condition", "well"])["area_px2"].mean()
    assert compared["mean"]["area_px2", "$10$ nM"] == pytest.approx(areas["$10$ nM"].mean())

    chart = charts("conditions")["count"]
    assert "$2$ nM (n = 2)" in chart
    for layer, dots in (("images", 7), ("samples", 4)):
        assert re.search(f'id="{layer}">.*?</g>', chart, re.DOTALL)[0].count("<use") == dots
    mesh = re.search('id="QuadMesh_1">.*?</g>', charts("plate")["count"], re.DOTALL)[0]
    fills = np.reshape(re.findall("fill: (#?\\w+)", mesh), (8, 12))
    assert np.argwhere(fills != "none").tolist() == [[1, 1], [1, 2], [6, 10], [6, 11]]
    assert fills[1, 1] == "#fde725"  # the top of the scale


@pytest.mark.parametrize(
    ("by", "condition", "sample", "time"),
    [
        ("prefix", ["prefix"], None, None),
        ("{drug}_{dish}_*", ["drug"], "dish", None),
        ("{drug}_{dose}_*", ["drug", "dose"], None, None),
        ("{mouse}_{dose}_*", ["dose"], "mouse", None),
        ("{drug}_{dish}_{Hours}", ["drug"], "dish", "Hours"),
        ("{drug}_*_{time}", ["drug"], None, "time"),
    ],
)
def test_which_column_is_the_condition_the_sample_and_the_time(by, condition, sample, time):
    files = {name: ImageFile(Path(f"{name}.tif")) for name in ("a_1_0h", "a_2_24h", "b_1_24h")}
    design = Design.of(files, settings=BatchSettings(group_by=by))
    assert (design.condition, design.sample, design.time) == (condition, sample, time)
