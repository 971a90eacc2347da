from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_flim_mbnet.batch.tables.groups import UNMATCHED, group_of
from napari_flim_mbnet.batch.tables.totals import summarise
from napari_flim_mbnet.core.errors import InputError


def grouped(by, *files):
    table = group_of({Path(file).stem: Path("plate", file) for file in files}, by)
    return table.drop(columns="image").to_dict("list")


def test_folders():
    found = grouped("folder", "drug/day1/a.tif", "drug/day2/b.tif", "none/c.tif", "loose.tif")
    assert found == {"folder": ["drug/day1", "drug/day2", "none", UNMATCHED + "loose"]}
    assert grouped("Folder", "a.tif", "b.tif") == {"folder": ["plate", "plate"]}


@pytest.mark.parametrize(
    ("name", "well"),
    [
        ("IXMtest_A02_s1_w1051DAA7C-7042-435F-99F0-1E847D9B42CB", "A02"),
        ("H2B_B3_c1", "B03"),
        ("WellP24_f01", "P24"),
        ("scan_c07", "C07"),
        ("plate_D10f00d0", "D10"),
        ("A25_Q01_A00_CD34_c1", UNMATCHED + "A25_Q01_A00_CD34_c1"),
    ],
)
def test_wells(name, well):
    assert grouped("well", f"{name}.tif", "H12.tif") == {"well": [well, "H12"]}


def test_prefixes():
    names = ["wild type (2)", "dose_0.5_01", "ctrl_a", "ctrl12", "0017", "alone"]
    groups = ["wild type", "dose_0.5", "ctrl", "ctrl", UNMATCHED + "0017", UNMATCHED + "alone"]
    assert grouped("prefix", *(f"{name}.png" for name in names)) == {"prefix": groups}


def test_patterns():
    files = "x/drug_m1_f_2.tif", "y/none_m2_1.TIF", "y/notes.tif"
    missed = UNMATCHED + "notes"
    expected = {"condition": ["drug", "none", missed], "sample": ["m1", "m2", missed]}
    assert grouped("{condition}_{sample}_*", *files) == expected
    assert grouped("{condition}_{sample}_*.tif", *files) == expected
    assert grouped("{day}/{condition}_*", *files)["day"] == ["x", "y", missed]
    assert grouped("({dose} nM)*", "(0.5 nM) a.tif") == {"dose": ["0.5"]}


def test_images_that_share_a_stem_are_grouped_by_it():
    paths = {f"{day}/ctrl_1.ome.tif": Path(day, "ctrl_1.ome.tif") for day in ("B01", "B02")}
    assert list(group_of(paths, "{kind}_1")["kind"]) == ["ctrl", "ctrl"]
    assert list(group_of(paths, "folder")["folder"]) == ["B01", "B02"]


def test_a_scene_may_name_the_well():
    names = "plate_s1_B4", "day2/plate.czi_s2_C11"
    assert list(group_of(dict.fromkeys(names, Path("plate.czi")), "well")["well"]) == ["B04", "C11"]


@pytest.mark.parametrize(
    ("by", "words"),
    [
        ("sample", "no way to group"),
        ("{a_*", "no way to group"),
        ("{}_*", "no way to group"),
        ("{a}-*", "fits none"),
        ("{a}{b}", "where one part ends"),
        ("{a}*", "where one part ends"),
        ("{a}_{a}", "another column"),
        ("{count}_*", "another column"),
        ("well", "P1, A01 could be the well"),
    ],
)
def test_rules_that_cannot_work_are_refused(by, words):
    with pytest.raises(InputError, match=words):
        grouped(by, "P1_A01.tif")


GROUPS = pd.DataFrame({"image": list("abcde"), "well": ["B1", "B1", "B1", "B1", "A1"]})


def test_shares_and_densities_are_pooled_and_failures_are_no_zeros():
    counts = pd.DataFrame(
        {
            "image": list("abc"),
            "count": [10, 90, 20],
            "count_egg": [1, 2, 3],
            "positive": [10, 9, 5],
        }
    ).assign(area_mm2=[1, 3, np.nan], positive_percent=[100, 10, 25], well="B1")
    full, failed = summarise(counts, GROUPS).to_dict("records")
    assert (full["well"], full["images"], full["failed"]) == ("B1", 3, 1)
    assert (full["total_count"], full["mean_count"], full["total_count_egg"]) == (120, 40, 6)
    assert full["sd_count"] == pytest.approx(np.std([10, 90, 20], ddof=1))
    assert (full["positive_percent"], full["density_per_mm2"], full["area_mm2"]) == (20, 25, 4)
    assert (failed["well"], failed["images"], failed["failed"]) == ("A1", 0, 1)
    assert pd.isna(failed["total_count"])


def test_time_points_stay_apart():
    counts = pd.DataFrame({"image": list("aabbc"), "t": [0, 1, 0, 1, None], "count": range(5)})
    table = summarise(counts, GROUPS)[:2]
    assert table[["t", "images", "total_count"]].to_numpy().tolist() == [[0, 3, 6], [1, 2, 4]]


def test_every_image_failed():
    table = summarise(pd.DataFrame(columns=["image", "count"]), GROUPS)
    assert table[["images", "failed"]].to_numpy().tolist() == [[0, 4], [0, 1]]
