import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import cells, stained
from scipy import ndimage

from napari_flim_mbnet.preprocessing.normalization import Normalizer

FLUORESCENT = cells().pixels[None].astype(np.float32)
BRIGHT_FIELD = np.moveaxis(stained(cells(), [(0.3, 0.6, 0.2)]).pixels, -1, 0).astype(np.float32)


@pytest.mark.parametrize(("image", "polarity"), [(FLUORESCENT, 1), (BRIGHT_FIELD, -1)])
@given(gain=st.floats(1e-3, 100), offset=st.floats(-100, 3000))
def test_gain_and_offset_cancel(image, polarity, gain, offset):
    normalizer = Normalizer.learn([image], polarity)
    changed = normalizer.normalize(np.float32(gain) * (image + np.float32(offset)))
    np.testing.assert_allclose(changed, normalizer.normalize(image), atol=2e-3)


def test_a_gradient_in_the_background_is_removed():
    normalizer = Normalizer.learn([FLUORESCENT], 1)
    slope = np.linspace(0, 300, FLUORESCENT.shape[2], dtype=np.float32)
    assert (
        np.abs(normalizer.normalize(FLUORESCENT + slope) - normalizer.normalize(FLUORESCENT)).max()
        < 0.1
    )


def test_an_empty_field_is_not_stretched():
    empty = cells(count=0).pixels[None].astype(np.float32)
    assert np.abs(Normalizer.learn([FLUORESCENT], 1).normalize(empty)).max() < 0.25


def test_a_confluent_texture_with_an_offset_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    texture = 100 * ndimage.gaussian_filter(rng.normal(size=(1, 200, 200)), 2)
    sheet = (100 + texture + rng.normal(0, 2, texture.shape)).astype(np.float32)
    normalizer = Normalizer.learn([sheet], -1)
    shifted = normalizer.normalize(sheet + 3000)
    np.testing.assert_allclose(shifted, normalizer.normalize(sheet), atol=2e-3)
