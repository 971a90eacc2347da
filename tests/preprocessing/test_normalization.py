import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import cells, stained

from napari_flim_mbnet.preprocessing.normalization import Normalizer

FLUORESCENT = cells().pixels[None].astype(np.float32)
BRIGHT_FIELD = np.moveaxis(stained(cells(), [(0.3, 0.6, 0.2)]).pixels, -1, 0).astype(np.float32)


@pytest.mark.parametrize(("image", "polarity"), [(FLUORESCENT, 1), (BRIGHT_FIELD, -1)])
@given(gain=st.floats(1e-3, 100), offset=st.floats(-100, 3000))
def test_gain_and_offset_cancel(image, polarity, gain, offset):
    exposure = Normalizer.learn([image], polarity)
    changed = exposure.level(np.float32(gain) * (image + np.float32(offset)))
    np.testing.assert_allclose(changed, exposure.level(image), atol=2e-3)


def test_a_gradient_in_the_background_is_removed():
    exposure = Normalizer.learn([FLUORESCENT], 1)
    slope = np.linspace(0, 300, FLUORESCENT.shape[2], dtype=np.float32)
    assert np.abs(exposure.level(FLUORESCENT + slope) - exposure.level(FLUORESCENT)).max() < 0.1


def test_an_empty_field_is_not_stretched():
    empty = cells(count=0).pixels[None].astype(np.float32)
    assert np.abs(Normalizer.learn([FLUORESCENT], 1).level(empty)).max() < 0.25
