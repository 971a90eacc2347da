from io import BytesIO

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scenes import cells, photograph, stained
from scipy import ndimage
from skimage import data as samples

from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import LazyArray
from napari_flim_mbnet.io.folders import find_images
from napari_flim_mbnet.io.models import load_model
from napari_flim_mbnet.pipeline.predictor import Pipeline, Predictor
from napari_flim_mbnet.preprocessing.domain_shift import difference, profile

PURPLE = (0.4, 0.7, 0.2)


def glowing(seed=9, count=60, radius=10):
    return cells(seed, count, radius, side=100 // radius).pixels[None]


def coloured(seed=9, count=60, colour=PURPLE):
    return np.moveaxis(stained(cells(seed, count, side=10), [colour]).pixels, -1, 0)


def compressed(planes):
    PIL.Image.fromarray(np.moveaxis(planes, 0, -1)).save(file := BytesIO(), "jpeg", quality=70)
    return np.moveaxis(np.array(PIL.Image.open(file)), -1, 0)


def noise(deviation):
    return np.random.default_rng(0).normal(0, deviation, glowing().shape)


@pytest.fixture(scope="module")
def looks():
    return {
        len(make()): [profile(make(seed, 40 + 10 * seed)) for seed in range(3)]
        for make in (glowing, coloured)
    }


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: 2000 - glowing(), "brighter background"),
        (lambda: ndimage.gaussian_filter(glowing(), (0, 4, 4)) + noise(4), "out of focus"),
        (lambda: glowing() + noise(120), "much noisier"),
        (lambda: glowing(count=90).clip(0, 500), "saturated"),
        (lambda: glowing(count=600, radius=3), "lower magnification"),
        (lambda: glowing(count=7, radius=33), "higher magnification"),
        (lambda: coloured(colour=(0.2, 0.45, 0.7)), "other colours"),
    ],
)
def test_a_difference_is_named(looks, make, words):
    planes = make()
    assert words in difference(looks[len(planes)], profile(planes))


@pytest.mark.parametrize(
    "make",
    [
        glowing,
        *(lambda count=count: glowing(count=count) for count in (0, 1, 3, 8, 100)),
        *(lambda count=count: compressed(coloured(count=count)) for count in (0, 1, 3, 60)),
        lambda: glowing(count=0) * np.linspace(0.6, 1, 407),
        lambda: compressed((coloured(count=0) * np.linspace(0.6, 1, 407)).astype(np.uint8)),
        lambda: (glowing() // 4).astype(np.uint8),
        lambda: glowing().clip(200) - 200,
    ],
)
def test_ordinary_fields_pass_however_empty(looks, make):
    planes = make()
    assert difference(looks[len(planes)], profile(planes)) == ""


def test_dust_on_the_usual_background_is_an_empty_field(looks):
    dust = np.moveaxis(stained(cells(0, 300, 3, 33), [(0.1, 0.1, 0.1)]).pixels, -1, 0)
    assert difference(looks[3], profile(dust)) == ""
    assert "other colours" in difference(looks[3], profile(5.0 * dust - 900))


@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (257, 0), (3, 30_000), (1, -500)])
def test_gain_and_offset_cancel(gain, offset):
    planes = coloured()
    assert profile(planes)[:-2] == pytest.approx(
        profile(planes * float(gain) + offset)[:-2], abs=0.01
    )


@given(st.sampled_from([(1, 1, 1), (3, 2, 500), (1, 64, 64), (3, 70, 99), (5, 80, 64)]), st.data())
def test_any_image_has_a_finite_look(shape, source):
    kind = source.draw(st.sampled_from([np.uint8, np.int16, np.uint32]))
    assert np.isfinite(profile(source.draw(arrays(kind, shape)))).all()


def test_looks_of_another_length_never_flag(looks):
    assert difference([(0.5,), ()], profile(glowing())) == difference(looks[1], (0.5,)) == ""
    assert difference([(0.5,), *looks[1]], profile(2000 - glowing()))


def test_little_of_a_slide_is_read():
    class Slide(LazyArray):
        shape, dtype, pixels = (1, 60_000, 60_000), np.dtype(np.uint16), 0

        def read(self, window):
            self.pixels += np.prod([len(part) for part in window])
            return photograph(np.eye(len(window[1]), len(window[2])))[None]

    assert profile(slide := Slide())
    assert slide.pixels < 1_000_000


@pytest.mark.parametrize("name", ["nuclei", "blood"])
def test_ready_models_know_tissue_for_something_else(name):
    assert Predictor(
        Pipeline(load_model(name)), Image(samples.immunohistochemistry())
    ).domain_shift()


@pytest.mark.parametrize("name", ["nuclei", "blood"])
def test_ready_models_know_their_own_kind(data, name):
    pipeline, files = Pipeline(load_model(name)), find_images(data / name / "test" / "images")
    assert not any(
        Predictor(pipeline, file.read()).domain_shift() for file in list(files.values())[::3]
    )
