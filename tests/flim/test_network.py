"""The pretrained network: counting equals training, and nothing reaches past its halo."""

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from napari_flim_mbnet.flim.network.architecture import EMBEDDING_STRIDE, HALO
from napari_flim_mbnet.flim.network.flim_layer import VOTES, FlimLayer
from napari_flim_mbnet.flim.network.torch_network import TorchNetwork
from napari_flim_mbnet.flim.network.weights import CARD, PRETRAINED, NetworkWeights
from napari_flim_mbnet.flim.network.weights import pretrained_weights as weights
from napari_flim_mbnet.preprocessing.binning import shrink


@pytest.fixture(scope="module")
def network():
    network = TorchNetwork()
    network.load_state_dict({name: torch.tensor(a) for name, a in weights().arrays.items()})
    return network


@pytest.mark.parametrize(("objects", "background"), [(5, 9), (1, 0), (0, 0)])
def test_the_compiled_network_equals_torchs(network, objects, background):
    image = np.random.default_rng(0).normal(0, 0.5, (3, 48, 80)).astype(np.float32)
    count = objects + background
    is_object = np.arange(count) < objects
    features, learned = weights().network.body(image)
    embeddings = np.vstack([learned, shrink(image, EMBEDDING_STRIDE)])
    layer = FlimLayer(embeddings[:, 3, :count].T, is_object, weights().sharpness)
    prediction = weights().network.head(features, layer(embeddings))

    with torch.no_grad():
        features, embeddings = network.body(torch.tensor(image[None]))
        places = torch.arange(20)[None]
        labels = (places < objects).float(), ((places >= objects) & (places < count)).float()
        responses = network.respond(embeddings, embeddings[:, :, :, 3].mT, *labels)
        maps, sizes = network.head(features, responses)
    np.testing.assert_allclose(prediction.maps, maps[0], atol=2e-3)
    np.testing.assert_allclose(prediction.sizes, sizes[0], atol=2e-3)


def test_no_output_depends_on_a_pixel_past_the_halo(network):
    image = torch.randn(1, 3, 16, 480, generator=torch.Generator().manual_seed(0))
    features, embeddings = network.body(image.requires_grad_())
    kernels, labels = embeddings[:, :, :, 0, :2].mT.detach(), torch.eye(2)
    maps, _ = network.head(features, network.respond(embeddings, kernels, labels[:1], labels[1:]))
    maps[..., 224:240].square().sum().backward()
    felt = np.flatnonzero(image.grad.abs().sum((0, 1, 2)))
    assert HALO - 32 < max(224 - felt.min(), felt.max() - 239) <= HALO


def test_the_vote_agrees_with_every_marker():
    kernels, is_object = np.random.default_rng(0).normal(size=(12, 83)), np.arange(12) % 3 == 0
    votes = FlimLayer(kernels, is_object, np.ones(6))(kernels.T)[VOTES]
    assert ((votes[:-1] > 0.5) == is_object).all()


def test_weights_of_another_shape_are_refused():
    arrays = weights().arrays | {"layers.stem2.bias": np.zeros(3)}
    with pytest.raises(ValidationError, match="do not fit"):
        NetworkWeights(arrays=arrays)


def test_the_weights_are_small_and_have_a_card():
    assert PRETRAINED.stat().st_size < 4e6
    assert "## Terms of use" in CARD.read_text("utf-8")
