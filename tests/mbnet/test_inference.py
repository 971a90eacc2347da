from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mbnet.disks import disks

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.models import load_model
from napari_flim_mbnet.mbnet.architecture import Architecture
from napari_flim_mbnet.mbnet.cpu_inference import Program
from napari_flim_mbnet.mbnet.network import MbnetNetwork
from napari_flim_mbnet.settings.mbnet import MbnetSettings

WIDTHS = st.sampled_from([1, 2, 3, 4, 7, 8])
WORDS = st.builds("{}:{}".format, st.sampled_from(["conv", "separable", "pointwise"]), WIDTHS)
STRETCHES = st.lists(WORDS | st.just("depthwise"), max_size=2)


@st.composite
def architectures(draw):
    modules = {"foreground": draw(st.lists(WIDTHS.map("stride:{}".format), max_size=1))}
    for module in ("encoder", "decoder"):
        words = draw(STRETCHES)
        for down in draw(st.lists(st.sampled_from(["pool", "nearest"]), max_size=3)):
            words = [*draw(STRETCHES)[:1], down, *words, "up", *draw(STRETCHES)[:1]]
        modules[module] = words
    return MbnetSettings(
        **{module: " ".join(words) for module, words in modules.items()},
        bottleneck="",
        shortcuts=draw(st.booleans()),
        separate=draw(st.booleans()),
        leak=draw(st.sampled_from([0, 0.3])),
    )


def both(layers, channels):
    network, rng = MbnetNetwork(layers, channels), np.random.default_rng(0)
    network.initialise(rng)
    weights = {
        name: weight + np.float32(rng.normal(0, 0.1, weight.shape))
        for name, weight in network.finish().items()
    }
    network.load(weights)
    return Program(Architecture(layers, channels), weights), network


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@settings(max_examples=100)
@given(
    architectures()
    | st.sampled_from(["default", *MbnetSettings.presets]).map(MbnetSettings.preset),
    st.integers(1, 5),
    st.integers(1, 70),
    st.integers(1, 140) | st.sampled_from([32, 64, 128]),
)
def test_the_program_equals_torch(layers, channels, height, width):
    program, network = both(layers, channels)
    image = noise(channels, height, width)
    expected = network.logits(image)
    np.testing.assert_allclose(program(image), expected, atol=1e-4 * np.abs(expected).max())


def test_a_tile_with_a_margin_is_exactly_the_whole():
    program, image = both(MbnetSettings(), 1)[0], noise(1, 200, 230)
    tile = program(image[:, 24:168, 8:199])
    np.testing.assert_array_equal(tile[:, 48:-48, 48:-48], program(image)[:, 72:120, 56:151])


def test_threads_can_share_a_model():
    model, fields = load_model("nuclei"), [disks(seed, 14 + seed).planes for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for found, planes in zip(pool.map(model.segment, fields), fields, strict=True):
            np.testing.assert_array_equal(found.saliency, model.segment(planes).saliency)


def test_a_named_device_runs_the_network_through_torch(monkeypatch):
    planes = disks(0, 14).planes
    expected = load_model("nuclei").segment(planes).labels
    monkeypatch.setenv("FLIM_MBNET_DEVICE", "cpu")
    np.testing.assert_array_equal(load_model("nuclei").segment(planes).labels, expected)
    monkeypatch.setenv("FLIM_MBNET_DEVICE", "cuda:99")
    with pytest.raises(InputError, match="FLIM_MBNET_DEVICE is 'cuda:99'"):
        load_model("nuclei").segment(planes)
