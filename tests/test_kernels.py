import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from napari_flim_mbnet.convolution import convolve
from napari_flim_mbnet.scaling import enlarge, shrink

SHAPES = st.tuples(st.integers(1, 5), st.integers(1, 20), st.integers(1, 70))


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@given(SHAPES, st.integers(1, 9), st.sampled_from([1, 3, 5]), st.integers(1, 4), st.floats(0, 1))
def test_convolve_equals_torch(shape, count, side, dilation, leak):
    planes, kernels, biases = noise(*shape), noise(count, shape[0], side, side), noise(count)
    padded = functional.pad(torch.tensor(planes), [side // 2 * dilation] * 4, "replicate")
    sums = functional.conv2d(padded, torch.tensor(kernels), torch.tensor(biases), dilation=dilation)
    found = convolve(planes, kernels, biases, dilation, leak)
    np.testing.assert_allclose(found, functional.leaky_relu(sums, leak), atol=1e-4)


def test_a_window_is_convolved_exactly_as_the_whole():
    planes, kernels = noise(3, 30, 90), noise(6, 3, 3, 3)
    part, whole = convolve(planes[:, 4:, 7:50], kernels), convolve(planes, kernels)
    np.testing.assert_array_equal(part[:, 1:, 1:-1], whole[:, 5:, 8:49])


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
