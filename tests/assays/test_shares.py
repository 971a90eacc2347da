"""Shares of classes, regions and the covered share."""

from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from assays.lab import charts, save, table
from scenes import cells, stained, write_markers
from skimage import draw

import napari_flim_mbnet as fm
from napari_flim_mbnet.analysis.count_annotations import CountAnnotations

BROWN, BLUE = (0.35, 0.6, 0.8), (0.6, 0.5, 0.15)


def test_a_ki67_index_per_image_and_per_group(command):
    taught = stained(cells(), [BROWN, BLUE])
    PIL.Image.fromarray(taught.pixels).save("taught.png")
    markers = taught.markers(objects=8)
    labels = ["positive", "negative"] * 4 + ["background"] * 8
    Path("markers").mkdir()
    write_markers(fm.Markers.from_points(markers.points, labels), "markers/taught.csv")
    command("train flim taught.png --markers markers -o ki67.model")
    fields = {
        "low_1": (12, [BROWN, BLUE, BLUE, BLUE]),
        "low_2": (4, [BROWN, BLUE]),
        "high_1": (12, [BROWN, BROWN, BLUE]),
        "high_2": (0, [BROWN]),
    }
    for seed, (name, (count, colours)) in enumerate(fields.items(), 1):
        PIL.Image.fromarray(stained(cells(seed, count), colours).pixels).save(f"images/{name}.png")
    command("run ki67.model images -o out --group-by prefix")
    shares = table("counts").set_index("image")["percent_positive"][list(fields)]
    assert list(shares) == pytest.approx([25, 50, 200 / 3, np.nan], nan_ok=True)
    pooled = table("groups").set_index("prefix")["percent_positive"]
    assert pooled.to_dict() == pytest.approx({"low": 100 * 5 / 16, "high": 200 / 3})
    assert "high (n = 1)" in charts("conditions")["percent_positive"]


@pytest.mark.parametrize("flags", ["", "--tile 60"])
def test_colonies_in_a_dish_that_holds_for_all_images(count, flags):
    scenes = {"a": cells(), "b": cells(1, count=16)}
    inside = {}
    for name, scene in scenes.items():
        save(name, scene.pixels, pixel_size=10)
        inside[name] = sum(np.hypot(y - 80, x - 80) < 73 for y, x in scene.centres())
    count(f"--regions dish=circle:80,80,73 corner=rectangle:0,0,40,40 {flags}")
    by_region = table("regions").set_index(["region", "image"])
    assert by_region["count"]["dish"].to_dict() == inside != {"a": 12, "b": 16}
    assert by_region["area_mm2"]["dish", "a"] == pytest.approx(np.pi * 0.73**2, rel=1e-4)
    assert by_region["count"]["corner", "b"] == 1
    assert table("counts")["count"][1] == inside["b"] + 1 == 13
    assert set(table("objects")["region"]) == {"dish", "corner"}


@pytest.mark.parametrize("text", ["dish", "circle:1,2", "a=circle:1,2,-3", "polygon:1,2,3,x,5,6"])
def test_a_region_that_cannot_be_read_names_the_forms(count, text):
    save("a", cells().pixels)
    assert "NAME=circle:ROW,COLUMN,RADIUS" in count(f"--regions {text}", status=1)


def test_an_image_s_own_region_replaces_the_shared_one_of_its_name():
    scene, dish = cells(count=16), fm.Region.circle("the dish", (80, 80), 73)
    found = fm.segment(fm.load_model("nuclei"), scene.pixels, 20)
    counting = fm.CountSettings(regions=[str(dish)])
    assert counting.regions == (dish,)
    moved = [fm.Region.circle("the dish", (40, 40), 35)]
    assert list(fm.analyse(found, scene.pixels, counting, moved).regions["count"]) == [4]


def test_a_region_s_count_is_not_averaged_with_whole_fields(command):
    for number in range(3):
        save(f"drug_{number}", cells(number, count=16).pixels, pixel_size=1)
    half = fm.Region(name="half", corners=[(0, 0), (0, 80), (159, 80), (159, 0)])
    fm.run(
        *(fm.load_model("nuclei"), "images", "out"),
        diameter=20,
        settings=fm.BatchSettings(group_by="prefix"),
        amendments={"drug_0": CountAnnotations(regions=[half])},
    )
    groups = table("groups")[["region", "images", "mean_count"]]
    assert groups.to_numpy().tolist() == [["whole image", 2, 16], ["half", 1, 8]]
    compared = table("conditions").set_index(["measure", "condition"])
    assert compared["mean"]["count"].to_dict() == {"drug · half": 8, "drug · whole image": 16}
    assert compared["samples"]["density_per_mm2"].to_dict() == {"drug": 3}
    assert "Mean ± SD" not in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize("layout", ["plane", "tiles", "stack"])
def test_the_covered_share_takes_in_the_objects_that_an_edge_rule_leaves_out(count, layout):
    scene = cells(count=16)
    pixels, truth = scene.pixels[20:], scene.truth[20:]
    save("a", np.stack([pixels] * (3 if layout == "stack" else 1)), "ZYX", 2)
    count(
        {"plane": "--edge drop", "tiles": "--edge drop --tile 60", "stack": "--edge half"}[layout]
    )
    assert table("counts")["count"][0] == (0 if layout == "stack" else 12)  # all reach its end
    (covered,) = table("coverage")["covered_percent"]
    assert covered == pytest.approx(100 * (truth > 0).mean(), rel=0.08)
    assert covered > 105 * (tifffile.imread("out/labels/a.tif") > 0).mean()


def test_a_wound_s_area_inside_a_region_that_cuts_the_sheets():
    sheets = np.zeros((100, 200), np.int32)
    sheets[:, :70], sheets[:, 120:] = 1, 2
    found = fm.Segmentation(sheets, np.zeros(2, int), np.ones(2), ("cells",), sheets)
    image = fm.Image(sheets, pixel_size=(10, 10))
    whole = fm.analyse(found, image).counts.iloc[0]
    assert (whole["covered_percent"], whole["uncovered_mm2"]) == pytest.approx((75, 0.5))
    circle = np.zeros(sheets.shape, bool)
    circle[draw.disk((50.2, 100.3), 40)] = True
    counts = fm.analyse(found, image, regions=[fm.Region.circle("c", (50.2, 100.3), 40)]).counts
    assert counts["uncovered_px2"][0] == pytest.approx((circle & (sheets == 0)).sum(), abs=1)
    assert counts["covered_px2"][0] == pytest.approx((circle & (sheets > 0)).sum(), abs=1)


@pytest.mark.parametrize("edge", ["count", "half", "drop"])
def test_a_black_border_is_in_no_area_and_is_the_frame(count, edge):
    pixels = cells(count=16).pixels[20:-20]
    save("bare", pixels, pixel_size=1)
    save("bordered", np.pad(pixels, 40), pixel_size=1)
    count(f"--edge {edge}")
    both = table("counts").merge(table("coverage")).set_index("image")
    bare, bordered = both.loc["bare"], both.loc["bordered"]
    assert bare["count"] == {"count": 16, "half": 12, "drop": 8}[edge]
    pd.testing.assert_series_equal(bordered, bare, check_names=False)
    net = table("objects").groupby("image")["net_mean_channel1_raw"].mean()
    assert net["bordered"] == pytest.approx(net["bare"], rel=0.02)
