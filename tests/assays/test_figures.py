"""Figures, saliency maps, the contact sheet and projections."""

import re
from html import unescape
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import PIL.ImageColor
import pytest
import tifffile
from assays.lab import save
from scenes import cells
from skimage.segmentation import expand_labels, find_boundaries

import napari_flim_mbnet as fm
from napari_flim_mbnet.batch.report.snapshot import CLASS_COLOURS, preview
from napari_flim_mbnet.core.lazy import ArrayWindow


def coloured(picture, index, tolerance=20):
    colour = PIL.ImageColor.getrgb(CLASS_COLOURS[index])
    return np.abs(np.asarray(picture)[..., :3] - np.array(colour)).max(axis=2) < tolerance


@pytest.fixture
def two_classes():
    scene = cells()
    found = fm.Segmentation(scene.truth, np.arange(12) % 2, np.ones(12), ("$live$", "<dead>"), 0)
    image = fm.Image(scene.pixels, pixel_size=(0.65, 0.65))
    return found, fm.measure(found, image), image


def test_a_figure_has_each_class_s_colour_and_a_true_scale_bar(tmp_path, two_classes):
    found, objects, image = two_classes
    for kind in ("png", "svg"):
        fm.export_figure(found.labels, objects, image, tmp_path / f"a.{kind}", found.class_names)
    picture = np.array(PIL.Image.open(tmp_path / "a.png"))
    zoom = len(picture) // image.shape[0]
    assert picture.shape[:2] == tuple(zoom * side for side in image.shape)
    nearest = np.kron(expand_labels(found.labels, 1), np.ones((zoom, zoom), int))
    nearest[:150, -300:] = 0  # the legend
    for index in (0, 1):
        assert set(nearest[coloured(picture, index)]) - {0} == set(range(index + 1, 13, 2))

    svg = ElementTree.parse(tmp_path / "a.svg")
    assert {text.text for text in svg.iterfind(".//{*}text")} == {"20 µm", "$live$", "<dead>"}
    corners = re.findall(r"[\d.]+", svg.find(".//*[@id='scale-bar']/{*}path").get("d"))
    share = np.ptp(np.array(corners[::2], float)) / float(svg.getroot().get("width")[:-2])
    assert share * image.shape[1] * 0.65 == pytest.approx(20, rel=1e-3)


def test_a_preview_outlines_only_the_table_s_objects(two_classes):
    found, objects, image = two_classes
    picture = preview(image, found.labels, objects[:4], found.class_names)
    inner = find_boundaries(found.labels, mode="inner")
    np.testing.assert_array_equal(coloured(picture, 1), inner & np.isin(found.labels, [2, 4]))


@pytest.mark.parametrize("tile", [None, 70])
def test_a_batch_exports_figures_and_saliency(count, tile):
    frames = np.stack([cells(seed).pixels for seed in range(2)])
    save("plane", frames[0], pixel_size=0.5)
    save("movie", frames, "TYX")
    save("stack", np.stack([frames[0]] * 3), "ZYX")
    count("--exports overlays saliency" + f" --tile {tile}" * bool(tile))
    for name, text in (("plane", "20 µm"), ("movie", "20 px"), ("stack", "z = 1")):
        found = fm.segment(
            fm.load_model("nuclei"), fm.read_image(f"images/{name}.tif"), 20, tile=tile
        )
        np.testing.assert_array_equal(tifffile.imread(f"out/saliency/{name}.tif"), found.saliency)
        assert text in Path(f"out/overlays/{name}.svg").read_text("utf-8")
        assert coloured(PIL.Image.open(f"out/overlays/{name}.png"), 0).sum() > 1000


def test_the_contact_sheet_opens_a_picture_of_every_image(count):
    names = {"a #1 & 50%": 12, "b": 0, "sub/c": 3}
    for name, objects in names.items():
        save(name, cells(count=objects).pixels)
    count()
    page = Path("out/contact_sheet.html").read_text("utf-8")
    cards = re.findall(r'<a href="([^"]+)"[^>]*><img src="\1"[^>]*><span>(.*?) <b>(\d+)', page)
    assert {unescape(name): int(objects) for _, name, objects in cards} == {
        "a #1 & 50%": 12,
        "b": 0,
        "c": 3,
    }
    for link, _, objects in cards:
        picture = np.array(PIL.Image.open(Path("out", unquote(link))), int)
        assert (picture[..., 0] - picture[..., 2] > 60).any() == (objects != "0")


@pytest.mark.parametrize("method", ["max", "mean", "min"])
def test_a_projection_is_numpy_s_in_any_window(method):
    stack = np.random.default_rng(0).integers(60_000, size=(2, 3, 4, 9, 8), dtype=np.uint16)
    lazy = fm.Image(ArrayWindow(stack, (slice(None),) * 5), "TCZYX", z_step=2).project(method)
    assert lazy.grid_axes == "TYX"
    window = lazy.frame(1).window(slice(2, 7), slice(1, 8, 3)).planes()
    np.testing.assert_allclose(window, getattr(stack, method)(axis=2)[1, :, 2:7, 1::3])
