"""Foci per nucleus, and the ratio of nucleus to cytoplasm."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from assays.lab import in_raster_order, save, table, true_labels
from scenes import Scene, cells, photograph, write_markers
from skimage import draw
from skimage.segmentation import expand_labels

import napari_flim_mbnet as fm
from napari_flim_mbnet.core.segmentation import Parts

OFFSETS = [(-9, 0), (9, 0), (0, 9), (0, -9), (0, 0)]


def foci_field(seed):
    """Nucleus n holds n % 6 spots of 3 pixels across, and three more spots lie in no nucleus."""
    nuclei = cells(seed, count=8, radius=20, side=3)
    spots = np.zeros_like(nuclei.truth)
    places = [(3, 80), (80, 80), (160, 160)]
    for label, centre in enumerate(nuclei.centres(), 1):
        places += [np.add(centre, offset) for offset in OFFSETS[: label % 6]]
    for label, place in enumerate(places[::-1], 1):
        spots[draw.disk(tuple(place), 1.6)] = label
    stain = photograph(2.0 * (spots > 0) + 0.15 * (nuclei.truth > 0), seed + 1)
    return nuclei, Scene(stain, spots)


@pytest.fixture(scope="module")
def foci_model(tmp_path_factory):
    nuclei, spots = foci_field(0)
    markers = spots.markers(objects=6, label="focus")
    between = [np.add(centre, (6, 6)) for centre in nuclei.centres()[:4]]
    labels = [*markers.labels, *["background"] * 4]
    markers = fm.Markers.from_points([*markers.points, *between], labels)
    image = fm.Image(np.stack([nuclei.pixels, spots.pixels]), "CYX").choose([2])
    path = tmp_path_factory.mktemp("foci") / "foci.model"
    fm.save_model(fm.learn([(image, markers)]), path)
    return path


@pytest.mark.parametrize("layout", ["plane", "tiles", "stack", "projection"])
def test_foci_per_nucleus(command, foci_model, layout):
    nuclei, spots = foci_field(1)
    pixels, truth, axes = np.stack([nuclei.pixels, spots.pixels]), nuclei.truth, "CYX"
    if layout in ("stack", "projection"):
        pixels, axes = np.stack([pixels] * 3), "ZCYX"
        truth = np.stack([truth] * 3) if layout == "stack" else truth
    save("a", pixels, axes)
    flags = {"tiles": "--tile 90", "projection": "--projection max"}.get(layout, "")
    command(
        f"run nuclei images -o out --channels 1 --object-diameter 40 --children {foci_model} "
        f"--positive children>=4 {flags}"
    )
    objects, children, (counts,) = table("objects"), table("children"), table("counts").itertuples()
    assert list(objects["children"]) == list(true_labels(objects, truth) % 6)
    assert (counts.count, counts.children, counts.positive) == (8, 18, 2)
    assert counts.children_per_object == 18 / 8
    assert set(children) == {*objects, "parent"} - {"children", "positive"}
    assert list(true_labels(children, tifffile.imread("out/labels/a.tif"))) == [*children["parent"]]
    assert list(true_labels(children, tifffile.imread("out/children/a.tif"))) == [
        *children["label"]
    ]


def test_the_api_gives_the_batch_s_children_and_a_rerun_keeps_them(command, foci_model):
    nuclei, spots = foci_field(1)
    image = fm.read_image(save("a", np.stack([nuclei.pixels, spots.pixels]), "CYX"))
    line = f"run nuclei images -o out --channels 1 --object-diameter 40 --children {foci_model}"
    command(f"{line} --keep y<160")
    Path("sheet.csv").write_text("image,dose\na,2 Gy\n")
    command(f"{line} --keep y<160 --sample-sheet sheet.csv")
    found = fm.segment(fm.load_model("nuclei"), image.choose([1]), 40)
    inner = fm.segment(fm.load_model(foci_model), image)
    done = fm.analyse(found, image, fm.CountSettings(keep=["y<160"]), children=inner)
    written = table("children")
    assert 0 < len(written) < 18
    assert set(written.pop("dose")) == {"2 Gy"}
    pd.testing.assert_frame_equal(
        written.drop(columns="image"), done.children, check_like=True, check_dtype=False
    )


def translocation(scene, width):
    """A reporter that is 1, 2 or 3 times as bright in the nucleus as around it, over 200."""
    ratios = np.append(0, np.arange(scene.truth.max()) % 3 + 1)
    reporter = np.where(scene.truth, 300 * ratios[scene.truth], 300)
    return (200 + reporter * (expand_labels(scene.truth, width) > 0)).astype(np.uint16), ratios


@pytest.mark.parametrize("depth", [1, 3])
def test_a_ring_stands_for_the_cytoplasm(count, depth):
    scene = cells()
    reporter, ratios = translocation(scene, 7)
    save("a", np.stack([[scene.pixels, reporter]] * depth), "ZCYX")
    count("--channels 1 --channel-names DAPI GFP --ring 5")
    objects = table("objects")
    expected = ratios[true_labels(objects[["y", "x"]], scene.truth)]
    np.testing.assert_allclose(objects["ring_mean_GFP_raw"], 500, rtol=0.1)
    np.testing.assert_allclose(objects["net_ratio_to_ring_GFP"], expected, rtol=0.15)
    np.testing.assert_allclose(objects["ratio_to_ring_GFP"], (2 + 3 * expected) / 5, rtol=0.15)


def test_rings_in_tiles_are_those_of_the_whole_where_neighbours_press_on_them(count):
    save("a", cells(count=22, side=5, pairs=True).pixels)
    count("--ring 25")
    whole = in_raster_order(table("objects")).drop(columns="label")
    count("--ring 25 --tile 70")
    pd.testing.assert_frame_equal(in_raster_order(table("objects")).drop(columns="label"), whole)


def test_the_ratios_of_parts():
    labels, parts = np.zeros((2, 40, 40), np.uint8)
    labels[2:12, 2:12], labels[20:30, 20:30] = 1, 2
    parts[labels > 0], parts[4:9, 4:8] = 2, 1  # the second cell has no nucleus
    names = "nucleus", "cytoplasm"
    found = fm.Segmentation(labels, np.ones(2, int), np.ones(2), names, labels)
    found = replace(found, parts=Parts(parts, names, ((1, 0),)))
    done = fm.analyse(found, np.array([100, 700, 300])[parts])
    prefix = "ratio_nucleus_to_cytoplasm_"
    ratios = done.objects[[f"{prefix}size", f"{prefix}channel1", f"net_{prefix}channel1"]]
    np.testing.assert_allclose(ratios, [[20 / 80, 7 / 3, 3], [0, np.nan, np.nan]])
    assert list(done.counts.iloc[0, :3]) == [2, 1, 2]


def test_a_cell_with_parts_counts_once(command):
    def field(seed):
        bodies = cells(seed, count=6, side=3, radius=22)
        nuclei = np.zeros(bodies.truth.shape, bool)
        for centre in bodies.centres():
            nuclei[draw.disk(centre, 10)] = True
        channels = photograph(nuclei, seed), photograph(0.5 * (bodies.truth > 0) + nuclei, seed + 9)
        return np.stack(channels), bodies, nuclei

    pixels, bodies, _ = field(0)
    save("taught", pixels, "CYX", pixel_size=0.5)
    points = [np.add(centre, step) for centre in bodies.centres()[:4] for step in (0, (14, 0))]
    labels = ["nucleus", "cytoplasm"] * 4 + ["background"] * 8
    Path("markers").mkdir()
    markers = fm.Markers.from_points([*points, *bodies.markers(0).points], labels)
    write_markers(markers, "markers/taught.csv")
    command("train flim images --markers markers -o cells.model --decoder contour")
    pixels, bodies, nuclei = field(1)
    path = save("other", pixels, "CYX", pixel_size=0.5)

    for out, tile in (("whole", None), ("tiled", 90)):
        command(f"run cells.model {path} -o {out}" + (f" --tile {tile}" if tile else ""))
        (counts,), objects = table("counts", out).itertuples(), table("objects", out)
        assert (counts.count, counts.count_nucleus, len(objects)) == (6, 6, 6)
        assert counts.density_per_mm2 == pytest.approx(6 / (nuclei.size * 0.25e-6))
        areas = np.bincount(bodies.truth.ravel())[true_labels(objects, bodies.truth)]
        core = nuclei.sum() / 6
        sizes = objects["nucleus_area_px2"] / objects["cytoplasm_area_px2"]
        np.testing.assert_allclose(sizes, core / (areas - core), rtol=0.25)
        means = objects[["nucleus_mean_channel2_raw", "cytoplasm_mean_channel2_raw"]]
        np.testing.assert_allclose(means, [[200 + 900, 200 + 300]] * 6, rtol=0.1)
        found = fm.segment(fm.load_model("cells.model"), fm.read_image(path), tile=tile)
        assert found.count == 6
        np.testing.assert_array_equal(tifffile.imread(f"{out}/classes/other.tif"), found.class_map)
