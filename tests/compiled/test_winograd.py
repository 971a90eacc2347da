"""The convolution of wide layers gives what torch gives."""

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from napari_flim_mbnet.compiled.winograd import Convolution, FramedMaps


def framed(planes):
    maps = FramedMaps.empty(*planes.shape[1:], len(planes))
    maps.framed[..., len(planes) :] = 0
    maps.values[:] = np.moveaxis(planes, 0, -1)
    return maps


@settings(max_examples=40, deadline=None)
@given(
    shape=st.tuples(st.integers(1, 14), st.integers(1, 30)),
    maps=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    kind=st.sampled_from([(3, 1), (3, 2), (1, 1)]),
    leak=st.sampled_from([0.1, 1]),
    adds=st.booleans(),
)
def test_a_layer_equals_torchs(shape, maps, kind, leak, adds):
    (side, stride), (inputs, outputs) = kind, maps
    rng = np.random.default_rng(0)
    planes, kernels, biases, plus = (
        rng.normal(size=size).astype(np.float32)
        for size in (
            (inputs, shape[0] * stride, shape[1] * stride),
            (outputs, inputs, side, side),
            outputs,
            (outputs, *shape),
        )
    )
    out = Convolution(kernels, biases, stride, leak)(framed(planes), framed(plus) if adds else None)
    sums = functional.conv2d(*map(torch.tensor, (planes, kernels, biases)), stride, side // 2)
    expected = functional.leaky_relu(sums + adds * torch.tensor(plus), leak)
    np.testing.assert_allclose(np.moveaxis(out.values, -1, 0), expected, atol=2e-3)
    assert not out.framed[shape[0] + 1 :].any()
    assert not out.framed[:, shape[1] + 1 :].any()
