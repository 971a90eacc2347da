"""What was not imaged is found, and nothing else is."""

import io
import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageDraw
from scenes import cells, photograph, stained
from scipy import ndimage
from skimage import draw

from napari_flim_mbnet.core.lazy import LazyArray
from napari_flim_mbnet.preprocessing.imaged_area import find_imaged_area
from napari_flim_mbnet.preprocessing.repair import Repair

SCENE = cells(count=40, side=8)
SHAPE = SCENE.truth.shape
ROWS, COLUMNS = np.indices(SHAPE)
RADII = np.hypot(ROWS - 160, COLUMNS - 163)
PICTURES = {
    "fluorescence": (SCENE.pixels[None] // 5).astype(np.uint8),
    "bright field": np.moveaxis(stained(SCENE, [(0.3, 0.6, 0.2)]).pixels, -1, 0) - 30,
}


def padded(planes, value, widths=((10, 10), (10, 10))):
    imaged = np.pad(np.ones(SHAPE, bool), widths)
    return np.pad(planes, [(0, 0), *widths], constant_values=value), imaged


def compressed(planes, imaged):
    file = io.BytesIO()
    Image.fromarray(np.moveaxis(planes, 0, -1).squeeze()).save(file, "JPEG", quality=85)
    return np.moveaxis(np.atleast_3d(Image.open(file)), -1, 0), imaged


def rotated(planes):
    imaged = ndimage.rotate(np.ones(SHAPE), 12, order=0) > 0
    return ndimage.rotate(planes, 12, (1, 2), order=1), imaged


def blanked(planes, imaged):
    return planes * imaged, imaged


def through_eyepiece(planes):
    light = np.clip((150 - RADII) / 4 + 0.5, 0, 1)
    surround = np.random.default_rng(0).normal(6, 1.5, planes.shape)
    return (light * planes + (1 - light) * surround).astype(np.uint8), light > 0.5


def in_dish(planes):
    rim = np.exp(-(((RADII - 148) / 3) ** 2))
    return (planes * (1 - rim) + 255 * rim).astype(np.uint8), RADII < 145


def with_scale_bar(planes):
    ink = Image.new("L", SHAPE[::-1])
    pen = ImageDraw.Draw(ink)
    pen.rectangle((200, 300, 300, 305), fill=255)
    pen.text((220, 272), "50 um", fill=255, font_size=20)
    share = np.asarray(ink) / 255
    colour = 255 if np.median(planes) < 128 else 0
    return (planes * (1 - share) + colour * share).astype(np.uint8), share < 0.5


DAMAGES = {
    "black border": lambda planes: padded(planes, 0),
    "white border": lambda planes: padded(planes, 255),
    "one side": lambda planes: padded(planes, 0, ((0, 0), (0, 3))),
    "wide border": lambda planes: padded(planes, 0, ((150, 150), (150, 150))),
    "compressed border": lambda planes: compressed(*padded(planes, 0, ((20, 20), (20, 20)))),
    "rotated": rotated,
    "missing tile": lambda p: blanked(p, (abs(ROWS - 160) > 50) | (abs(COLUMNS - 160) > 50)),
    "seams": lambda planes: blanked(planes, (abs(ROWS - 160) > 1) & (abs(COLUMNS - 160) > 1)),
    "eyepiece": through_eyepiece,
    "rim of a dish": in_dish,
    "scale bar": with_scale_bar,
}


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize("damage", DAMAGES)
def test_what_was_not_imaged_is_left_out(damage, picture):
    planes, imaged = DAMAGES[damage](PICTURES[picture])
    area = find_imaged_area(planes)
    assert area.overview[~imaged].mean() < 0.02
    assert area.share == pytest.approx(imaged.mean(), rel=0.07)


def bubble():
    planes = PICTURES["bright field"].copy()
    radii = np.hypot(ROWS - 130, COLUMNS - 60)
    planes[:, radii < 130] = 210
    planes[:, abs(radii - 130) < 4] = 20
    return planes


def saturated_rods():
    signal = np.zeros(SHAPE)
    for row in (60, 200):
        signal[draw.ellipse(row, 150, 4, 50)] = 1
    return photograph(signal).clip(0, 600)[None]


SPECIMENS = {
    **PICTURES,
    "background cut off at black": (SCENE.pixels[None] - 230.0).clip(0),
    "background cut off at white": PICTURES["bright field"].clip(0, 185),
    "saturated objects": SCENE.pixels[None].clip(0, 400),
    "saturated rods": saturated_rods(),
    "a drawing": (SCENE.truth[None] > 0).astype(np.uint8),
    "an air bubble": bubble(),
}


@pytest.mark.parametrize("specimen", SPECIMENS)
def test_a_specimen_is_not_taken_for_damage(specimen):
    assert find_imaged_area(SPECIMENS[specimen]).is_whole


@pytest.mark.parametrize("background", [0, 1])
def test_one_large_object_is_no_field_of_view(background):
    planes = (photograph(RADII < 130) * ((RADII < 130) | background))[None]
    assert not find_imaged_area(planes).is_whole
    assert find_imaged_area(planes, object_size=260).is_whole


@cache
def repaired(damage):
    planes = DAMAGES[damage](PICTURES["fluorescence"])[0]
    filled = Repair.of(planes).filled(planes)
    return filled, filled[:]


@pytest.mark.parametrize("damage", ["rotated", "eyepiece", "missing tile", "scale bar"])
@given(top=st.integers(0, 300), left=st.integers(0, 300), side=st.integers(1, 90))
def test_a_repaired_window_equals_that_of_the_whole(damage, top, left, side):
    filled, whole = repaired(damage)
    window = np.s_[:, top : top + side, left : left + side]
    np.testing.assert_array_equal(filled[window], whole[window])


@given(
    arrays(
        st.sampled_from(["u1", "i2", "u2"]),
        array_shapes(min_dims=2, max_dims=2, max_side=70).map(lambda shape: (1, *shape)),
    )
)
def test_any_pixels_can_be_repaired(planes):
    filled = Repair.of(planes).filled(planes)[:]
    assert (filled.shape, filled.dtype) == (planes.shape, planes.dtype)


class Mosaic(LazyArray):
    """A slide that lacks the first of its three by three tiles, and counts what is read of it."""

    shape, dtype, pixels_read = (1, 30_000, 30_000), np.dtype(np.uint16), 0

    def read(self, window):
        rows, columns = np.array(window[1])[:, None], np.array(window[2])
        self.pixels_read += rows.size * columns.size
        pixels = SCENE.pixels[rows % SHAPE[0], columns % SHAPE[1]]
        return (pixels * ((rows >= 10_000) | (columns >= 10_000)))[None]


def test_the_gaps_of_a_slide_are_found_from_a_sample():
    area = find_imaged_area(slide := Mosaic())
    assert slide.pixels_read < slide.size / 80
    assert len(pickle.dumps(area)) < 5000
    assert area.share == pytest.approx(8 / 9, abs=0.01)
    corner = area.mask(slide, range(9_997, 10_020), range(9_990, 10_020))
    assert not corner[:3, :10].any()
    assert np.count_nonzero(~corner) == 30


@pytest.mark.parametrize("name", ["schisto", "nuclei", "specimens/tcell_membrane"])
def test_real_fields_are_imaged_throughout(data, name):
    for path in (data / name / "test/images").iterdir():
        planes = np.moveaxis(np.atleast_3d(Image.open(path)), -1, 0)
        assert find_imaged_area(planes).is_whole, path.name
