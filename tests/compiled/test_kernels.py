import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from napari_flim_mbnet.compiled.interpolation import enlarge
from napari_flim_mbnet.preprocessing.binning import shrink

SHAPES = st.tuples(st.integers(1, 5), st.integers(1, 20), st.integers(1, 70))


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@given(SHAPES, st.integers(1, 6), st.booleans())
def test_shrink_averages_blocks_in_any_layout(dtype, shape, factor, interleaved):
    planes = (noise(*shape) * 50 % 255).astype(dtype)
    expected = functional.avg_pool2d(torch.tensor(planes).double(), factor, ceil_mode=True)
    if interleaved:
        planes = np.moveaxis(np.moveaxis(planes, 0, -1).copy(), -1, 0)
    np.testing.assert_allclose(shrink(planes, factor), expected, rtol=1e-6)
    assert planes.flags.writeable


@given(SHAPES, st.integers(2, 6))
def test_enlarge_equals_torch(shape, factor):
    planes, size = noise(*shape), (shape[1] * factor - 1, shape[2] * factor)
    large = functional.interpolate(torch.tensor(planes)[None], None, factor, "bilinear")[0]
    np.testing.assert_allclose(enlarge(planes, factor, size), large[:, :-1], atol=1e-4)
