"""Saved models and ready ones count a damaged picture as they count the undamaged one."""

import io
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scenes import cells, photograph
from scipy import ndimage

import napari_flim_mbnet as fm
from napari_flim_mbnet.mbnet.examples import Example
from napari_flim_mbnet.mbnet.samples import learn_normalizer, make_sample
from napari_flim_mbnet.pipeline.predictor import Pipeline, Predictor

FIXTURES = Path(__file__).parents[1] / "fixtures"
KINDS = ["saved FLIM", "ready MBnet", "default FLIM"]


@cache
def model(kind):
    if kind == "default FLIM":
        return fm.learn([(scene(kind).pixels, scene(kind).markers())])
    return fm.load_model(FIXTURES / "format2-flim.model" if kind == "saved FLIM" else "nuclei")


@cache
def scene(kind, count=30):
    """Objects of the size that the model knows, none of them near the frame."""
    return cells(2, count, radius=10 if kind == "saved FLIM" else 14, side=7)


def count(kind, pixels):
    return fm.segment(model(kind), pixels).count


def compressed(pixels, quality=85):
    file = io.BytesIO()
    Image.fromarray((pixels / 8).astype(np.uint8)).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


PROCESSING = {
    "JPEG": compressed,
    "strong JPEG": lambda pixels: compressed(pixels, 60),
    "blur": lambda pixels: ndimage.gaussian_filter(pixels, 1),
    "blur in floats": lambda pixels: ndimage.gaussian_filter(pixels.astype(np.float32), 2),
    "median": lambda pixels: ndimage.median_filter(pixels, 3),
    "subtracted and cut off": lambda pixels: (pixels - 210.0).clip(0).astype(np.uint16),
    "subtracted": lambda pixels: pixels - np.float32(200),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("processing", PROCESSING)
@pytest.mark.parametrize("objects", [0, 1, 6])
def test_processing_adds_no_object_to_a_sparse_field(kind, processing, objects):
    assert count(kind, PROCESSING[processing](scene(kind, objects).pixels)) == objects


@pytest.mark.parametrize("quality", [60, 85])
def test_compressed_blank_glass_is_empty(quality):
    light = 228 + np.linspace(0, 6, 640)[:, None] + np.array([4, 0, 6])
    glass = light + np.random.default_rng(0).normal(0, 1, (480, 640, 3))
    file = io.BytesIO()
    Image.fromarray(glass.astype(np.uint8)).save(file, "JPEG", quality=quality)
    planes = np.moveaxis(np.array(Image.open(file)), -1, 0)
    assert np.abs(fm.load_model("blood").network_input(planes)).max() < 0.1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("value", [0, 65535])
def test_a_border_changes_no_pixel(kind, value):
    pixels = scene(kind).pixels[20:, :-25]  # objects are cut by the frame
    found = fm.segment(model(kind), np.pad(pixels, [(10, 3), (0, 150)], constant_values=value))
    expected = fm.segment(model(kind), pixels)
    np.testing.assert_array_equal(found.labels, np.pad(expected.labels, [(10, 3), (0, 150)]))


def radii(pixels):
    rows, columns = np.indices(pixels.shape)
    return np.hypot(rows - pixels.shape[0] / 2, columns - pixels.shape[1] / 2)


def surrounded(pixels, outside):
    """On more background, so that a circle cuts no object."""
    margin = len(pixels) // 4
    large = photograph(np.zeros(np.add(pixels.shape, 2 * margin)), seed=5)
    large[margin:-margin, margin:-margin] = pixels
    return outside(large, radii(large) - 0.48 * len(large)).astype(np.uint16)


def with_scale_bar(pixels):
    pixels = np.vstack([pixels, photograph(np.zeros((50, pixels.shape[1])), seed=5)])
    ink = Image.new("L", pixels.shape[::-1])
    pen, bottom = ImageDraw.Draw(ink), len(pixels) - 10
    pen.rectangle((100, bottom - 8, 220, bottom), fill=255)
    pen.text((120, bottom - 38), "50 um", fill=255, font_size=24)
    return np.where(np.asarray(ink) > 127, 1000, pixels)


def with_hot_pixels(pixels):
    pixels = pixels.copy()
    pixels[5::47, 9::53] = 65535
    return pixels


def with_missing_tile(pixels):
    return np.block(
        [[pixels[:100, :100] * 0, photograph(np.zeros((100, pixels.shape[1] - 100)))], [pixels]]
    )


def bleached(pixels):
    noise = np.random.default_rng(1).normal(0, 8, pixels.shape)
    return (200 + (pixels - 200.0) / 12 + noise).astype(np.uint16)


DAMAGES = {
    "rotation": lambda pixels: ndimage.rotate(pixels, 15, order=1),
    "missing tile": with_missing_tile,
    "eyepiece": lambda p: surrounded(
        p, lambda large, beyond: np.where(beyond > 0, large / 20, large)
    ),
    "rim": lambda p: surrounded(
        p, lambda large, beyond: large + 700 * np.exp(-((beyond / 5) ** 2))
    ),
    "scale bar": with_scale_bar,
    "hot pixels": with_hot_pixels,
    "bleaching": bleached,
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_changes_no_count(kind, damage):
    assert count(kind, DAMAGES[damage](scene(kind).pixels)) == 30


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("damage", ["rotation", "eyepiece", "wide border"])
def test_tiles_of_a_damaged_picture_equal_the_whole(kind, damage):
    change = DAMAGES.get(damage, lambda pixels: np.pad(pixels, [(333, 0), (7, 0)]))
    pixels = (
        with_hot_pixels(scene(kind).pixels)[20:, 20:]
        if damage != "eyepiece"
        else scene(kind).pixels
    )
    whole, tiled = (fm.segment(model(kind), change(pixels), tile=side) for side in (10**5, 170))
    pairs = np.unique(whole.labels.astype(np.int64) << 32 | tiled.labels)[1:]
    assert len(pairs) == whole.count == tiled.count >= 28


def test_the_published_methods_take_a_picture_as_it_is():
    paper = fm.load_model(FIXTURES / "format1-flim-paper.model")
    image = fm.Image(np.pad(cells().pixels, 10))
    assert Predictor(Pipeline(paper), image).repair is None
    assert not Predictor(Pipeline(model("saved FLIM")), image).repair.area.is_whole


def test_an_mbnet_does_not_learn_from_padding():
    pixels, truth = cells()
    examples = [Example(np.pad(pixels, width)[None], np.pad(truth, width)) for width in (0, 16)]
    normalizer = learn_normalizer(examples[1:], 20, 1)
    plain, padded = (make_sample(e, fm.MbnetSettings(), 20, 1, normalizer).maps for e in examples)
    assert (padded[0, 16:-16, 16:-16] - plain[0]).abs().max() < 0.05
    assert not padded[-1, :16].any()


def test_the_ready_model_finds_dim_cells_beside_bright_ones():
    truth = scene("ready MBnet").truth
    assert count("ready MBnet", photograph(np.where(truth % 2, 0.2, 2) * (truth > 0))) == 30


@pytest.mark.parametrize("radius", [5, 45])
def test_the_ready_model_finds_the_size_itself(radius):
    field = cells(count=12, radius=radius)
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=field.truth.shape), 3)
    pixels = photograph((field.truth > 0) * (1 + 2 * grain * (radius > 10)))
    predictor = Predictor(Pipeline(model("ready MBnet")), fm.Image(pixels))
    assert predictor.diameter == pytest.approx(2 * radius, rel=0.2)
    assert predictor.find(predictor.whole).count == field.truth.max()
    assert Predictor(predictor.pipeline, fm.Image(scene("ready MBnet").pixels)).diameter is None


def test_two_stains_in_one_picture_need_a_channel():
    pixels, truth = scene("ready MBnet")
    nuclei = (pixels // 4).astype(np.uint8) - 35
    bodies = ndimage.maximum_filter(truth > 0, 25) * (1 - 0.5 * (truth > 0))
    picture = np.dstack([0 * nuclei, (170 * bodies).astype(np.uint8), nuclei])
    with pytest.raises(fm.InputError, match="different stains in channels 2 and 3"):
        count("ready MBnet", picture)
    assert count("ready MBnet", fm.Image(picture).choose(["blue"])) == 30
    assert count("ready MBnet", np.dstack([0 * nuclei, nuclei // 2, nuclei])) == 30


def test_the_rim_of_a_real_dish_is_no_colony(data):
    folder = data / "specimens/colonies"
    image = fm.read_image(folder / "test/images/IMG_2528.png")
    truth = np.asarray(fm.read_image(folder / "test/masks/IMG_2528.png").data)
    area = Predictor(Pipeline(model("ready MBnet"), 12), image.choose([2])).repair.area
    assert area.share < 0.5
    assert len(np.unique(truth[area.overview])) >= len(np.unique(truth)) - 1
