"""The HTML report: what it says, and how a real browser shows it."""

import os
import re
import shutil
from base64 import b64decode
from html import unescape
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from scenes import cells, stained

from napari_flim_mbnet.batch.report.methods import RunDescription
from napari_flim_mbnet.batch.report.overlays import overlay
from napari_flim_mbnet.batch.report.page import Findings, write_report
from napari_flim_mbnet.batch.tables.comparison import compare
from napari_flim_mbnet.batch.tables.design import Design
from napari_flim_mbnet.batch.tables.totals import summarise
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import LazyArray
from napari_flim_mbnet.io.container import checksum
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.io.models import load_model
from napari_flim_mbnet.pipeline.predictor import Pipeline
from napari_flim_mbnet.settings.batch import BatchSettings
from napari_flim_mbnet.settings.counting import CountSettings

SCENE = cells()
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def report(tmp_path):
    """Writes a report on counts by name. Every name stands for the same image."""
    folder = tmp_path / "my secret study"
    folder.mkdir()
    tifffile.imwrite(folder / "image.tif", SCENE.pixels)
    tifffile.imwrite(folder / "labels.tif", SCENE.truth)

    def write(counts, doubt=0.0, unlike="", by="", **changes):
        if isinstance(counts, dict):
            counts = pd.DataFrame(counts.items(), columns=["image", "count"])
        names = list(counts["image"].unique())
        files = {n: ImageFile(folder / "image.tif") for n in (*names, *changes.get("failures", ()))}
        counting, settings = changes.get("counting", CountSettings()), BatchSettings(group_by=by)
        design = Design.of(files, counting, settings)
        pipeline = changes.get("pipeline", Pipeline(load_model("nuclei")))
        run = RunDescription(
            files,
            pipeline,
            None,
            counting,
            design,
            changes.get("corrected", ()),
            changes.get("checked", ()),
        )
        found = Findings(
            counts,
            pd.DataFrame({"image": names, "doubt": doubt, "unlike": unlike}),
            changes.get("failures", {}),
            summarise(counts, design.groups.reset_index()) if by else None,
            compare(counts, design, ["count"], {}) if by and names else (),
        )
        results = SimpleNamespace(labels=lambda name: folder / "labels.tif", path=folder)
        write_report(write.path, run, found, results)
        return write.path.read_text("utf-8")

    write.folder, write.path = folder, folder / "report.html"
    return write


def words(page, section):
    part = re.search(f'id="{section}">(.*?)</(section|header)>', page, re.DOTALL)[1]
    return " ".join(unescape(re.sub("<.*?>", " ", part)).split())


def flagged(page):
    return re.findall('<li class="(?:warning|failure)"><b>(.*?)</b>', page)


def test_the_images_that_need_a_look_come_first_with_their_reasons(report):
    counts = {f"i{n}": 100 + n for n in range(10)} | {"i2": 3}
    doubts, unlike = [0.05] * 9 + [0.4], ["", "out of focus"] + [""] * 8
    page = report(counts, doubts, unlike, failures={"bad": "It is cut short."})
    assert flagged(page) == ["bad", "i1", "i2", "i9"]
    for reason in ("cut short", "out of focus", "3, is far below", "about 22 missed or false"):
        assert reason in words(page, "concerns")
    assert re.findall('alt="([^"]+)"', page)[:3] == ["i1", "i2", "i9"]


def test_images_rank_by_expected_errors_and_checked_ones_are_left_out(report):
    counts = {f"i{n}": 100 + 4 * n for n in range(10)}
    doubts = [0.5, 0.52] + [0.2] * 7 + [0.45]
    assert flagged(report(counts, doubts)) == ["i9", "i1"]
    assert flagged(report(counts, doubts, ["blur"] + [""] * 9, checked=["i0", "i9"])) == [
        "i1",
        "i8",
    ]


def test_chance_and_a_treatment_are_no_outliers(report):
    assert not flagged(report({f"i{n}": count for n, count in enumerate([0] * 12 + [1, 2, 3])}))
    counts = {f"none_{n}": 100 + n for n in range(12)} | {f"drug_{n}": 9 + n for n in range(6)}
    assert len(flagged(report(counts))) == 6
    assert not flagged(report(counts, by="prefix"))


def test_methods_give_the_real_settings(report):
    model = load_model("blood")
    counting = CountSettings(edge="drop", keep=("area_px2>=50",), positive=("mean_GFP_raw>300",))
    changes = {"pipeline": Pipeline(model, 80), "counting": counting, "corrected": ["a"]}
    text = words(report({"a": 1, "b": 2}, failures={"c": "Empty."}, **changes), "methods")
    for fact in (
        "counted in 2 images", checksum(model), "steps = 5000", "set to 80 pixels",
        "frame were left out", "Only objects with area_px2>=50", "mean_GFP_raw>300 were called",
        "In 1 image, objects were corrected", "1 image more could not", "Extreme-Lightweight",
        "ready model blood, trained on the images of [2]", "Depto et al.",
    ):  # fmt: skip
        assert fact in text
    assert "FLIM" not in text


def test_methods_of_the_paper_preset_with_a_classifier(report, request):
    fixtures = request.config.rootpath / "tests" / "fixtures"
    finder, checker = (
        load_model(fixtures / f"format1-{kind}.model") for kind in ("flim-paper", "classifier")
    )
    text = words(report({"a": 1}, pipeline=Pipeline(finder, classifier=checker)), "methods")
    for fact in (
        "the preset paper",
        "mean-based adaptive decoder",
        "classifier based on [2]",
        checksum(checker),
    ):
        assert fact in text


def test_no_folder_is_named(report):
    (report.folder / "labels.tif").unlink()
    message = f"{report.folder / 'image.tif'} needs 'C:\\Users\\me\\b.raw' and /home/me/c.raw, 1/2."
    page = report({"a": 1}, failures={"bad": message})
    assert "image.tif needs 'b.raw' and c.raw, 1/2." in words(page, "concerns")
    assert "No picture. labels.tif" in words(page, "overlays")
    assert "secret" not in page


def test_no_images(report):
    assert "no images" in words(report({}), "concerns")
    page = report({}, failures={"a_1": "Empty."}, by="prefix")
    assert flagged(page) == ["a_1"]
    assert "a 0 1" in words(page, "groups")


def test_ten_thousand_images_give_a_small_page(report):
    page = report({f"g{n % 400}_{n}": n % 7 for n in range(10_000)}, 0.9, by="prefix")
    assert "Objects 29,994" in words(page, "summary")
    assert "Another 9,000 rows are in counts.csv" in words(page, "counts")
    assert "50 most pressing of 2,856" in words(page, "concerns")
    assert len(page) < 1_000_000


def test_a_time_lapse_is_not_summed_over_time(report):
    counts = pd.DataFrame({"image": "a", "t": range(3), "count": [10, 20, 60]})
    page = report(counts)
    assert words(page, "summary") == "Per frame, mean ± SD 30 ± 26.5 Median 20 Range 10 to 60"


def decoded(address):
    return np.array(PIL.Image.open(BytesIO(b64decode(address.partition(",")[2]))))


@pytest.mark.parametrize("axes", ["YX", "YXS", "CYX", "ZYX", "TZCYX"])
def test_outlines_lie_on_the_objects(axes):
    if axes == "YXS":
        pixels, labels = stained(SCENE, [(0.6, 0.7, 0.3)]).pixels, SCENE.truth
    else:
        pixels = np.zeros((4,) * (len(axes) - 2) + SCENE.truth.shape, np.float32)
        labels = np.zeros(Image(pixels, axes).grid, int)
        pixels[(1,) * (pixels.ndim - 2)], labels[(1,) * (labels.ndim - 2)] = SCENE
    image = Image(pixels, axes)
    shown = overlay(image, Image(labels, image.grid_axes))
    lines, picture = decoded(shown.outlines) > 0, np.atleast_3d(decoded(shown.picture)).mean(axis=2)
    assert set(SCENE.truth[lines]) == set(range(1, 13))
    assert abs(np.corrcoef(picture.ravel(), SCENE.truth.ravel() > 0)[0, 1]) > 0.9
    assert shown.part == {"ZYX": "z = 1", "TZCYX": "t = 1, z = 1"}.get(axes, "")


def test_of_many_channels_the_chosen_one_is_shown():
    pixels = np.zeros((*SCENE.truth.shape, 45), np.uint16)
    pixels[..., 40] = SCENE.pixels
    picture = decoded(overlay(Image(pixels, "YXS").choose([41]), Image(SCENE.truth)).picture)
    assert picture[SCENE.truth > 0].mean() > 5 * picture[SCENE.truth == 0].mean()


class Slide(LazyArray):
    """One square object, far from the middle. It counts the pixels that reads span."""

    def __init__(self, scale=1):
        self.shape, self.dtype = (40_000 // scale,) * 2, np.dtype(np.uint8)
        self.scale, self.spanned = scale, 0

    def read(self, window):
        self.spanned += np.prod([part.stop - part.start for part in window])
        rows, columns = (abs(np.array(part) * self.scale - 35_000) < 100 for part in window)
        return np.outer(rows, columns).astype(np.uint8)


def test_of_a_slide_only_a_detail_with_objects_is_read():
    pixels, labels = Slide(), Slide()
    shown = overlay(Image(pixels), Image(labels, levels=(Slide(64),)))
    assert decoded(shown.outlines).any()
    assert shown.part.startswith("detail from x 34,")
    assert pixels.spanned + labels.spanned < 6_000_000


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("the browser test needs chromium and chromedriver on the PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = [
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
        "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    ]  # fmt: skip
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # it refuses to start as root otherwise
    for flag in (*flags, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as window:
        yield window


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_in_a_browser(report, browser, width, scheme):
    names = [f"{MARKUP}_1", *(f"{'long' * 20}_{n}" for n in range(8))]
    counts = pd.DataFrame({"image": names, "count": range(9), f"count_{MARKUP}": 1})
    counting = CountSettings(keep=(f"{MARKUP}>1",))
    report(counts, unlike=MARKUP, by="prefix", failures={"\udcff": MARKUP}, counting=counting)
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    feature = {"name": "prefers-color-scheme", "value": scheme}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
    browser.get(report.path.as_uri())

    def ask(expression):
        return browser.execute_script(f"return {expression}")

    def each(selector, value):
        return ask(f"[...document.querySelectorAll('{selector}')].map(e => {value})")

    assert browser.get_log("browser") == []  # a blocked request would be logged
    assert ask("document.documentElement.scrollWidth") <= width
    assert set(each(".cards img", "e.naturalWidth")) == {SCENE.truth.shape[1]}
    assert all(MARKUP in text for text in each("section:not(#distribution)", "e.innerText"))
    boxes = each(".cards img", "JSON.stringify(e.getBoundingClientRect())")
    assert min(each(".plots img", "e.naturalWidth")) > 300
    assert boxes[::2] == boxes[1::2]
    assert min(each("rect", "e.getBBox().height")) > 50
    red = int(re.search(r"\d+", ask("getComputedStyle(document.body).backgroundColor"))[0])
    assert (red > 128) == (scheme == "light")
    assert all(each(".outlines", "e.checkVisibility()"))
    browser.find_element("css selector", "#overlays input").click()
    assert not any(each(".outlines", "e.checkVisibility()"))
