from collections import Counter

import numpy as np
import pytest
import torch

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.mbnet.descent import focal_loss
from napari_flim_mbnet.mbnet.network import MbnetNetwork
from napari_flim_mbnet.settings.mbnet import MbnetSettings


def size(network):
    return sum(weight.numel() for weight in network.parameters())


def test_the_paper_preset_has_the_published_modules():
    network = MbnetNetwork(MbnetSettings.preset("paper"), 3)
    sizes = Counter(decoder=size(network.output))
    for name, layer in network.layers.items():
        sizes[name.split()[1]] += size(layer)
    # The paper gives 101 for the encoder, but describes layers that hold 80.
    assert sizes == {"foreground": 37, "encoder": 80, "bottleneck": 121, "decoder": 316}


def test_the_ablations_have_the_documented_sizes():
    sizes = [size(MbnetNetwork(MbnetSettings.preset(f"paper-a{n}"), 3)) for n in range(1, 6)]
    assert sizes == [535, 433, 342, 318, 565]


@pytest.mark.parametrize("channels", [1, 3, 4, 45])
def test_the_default_is_under_ten_thousand_parameters(channels):
    assert size(MbnetNetwork(MbnetSettings(), channels)) < 10_000


@pytest.mark.parametrize("preset", ["default", *MbnetSettings.presets])
@pytest.mark.parametrize("shape", [(1, 1), (37, 16)])
def test_the_output_has_the_size_of_the_input(preset, shape):
    assert (
        MbnetNetwork(MbnetSettings.preset(preset), 2)(torch.zeros(1, 2, *shape)).shape[2:] == shape
    )


def test_folding_batch_normalisation_keeps_the_output():
    trained, plain = (
        MbnetNetwork(MbnetSettings(), 3, batch_norm=True),
        MbnetNetwork(MbnetSettings(), 3),
    )
    images = torch.randn(2, 3, 32, 32) * 3 + 1
    trained(images)
    expected = trained.eval()(images)
    plain.load(trained.finish())
    torch.testing.assert_close(plain(images), expected, atol=1e-4, rtol=1e-4)


def test_a_tile_with_a_margin_equals_the_whole(mbnet_model):
    image = torch.rand(1, 1, 200, 200)
    whole, tile = mbnet_model.network(image), mbnet_model.network(image[..., 24:168, 24:168])
    torch.testing.assert_close(
        tile[..., 48:-48, 48:-48], whole[..., 72:120, 72:120], atol=1e-4, rtol=0
    )


def test_the_focal_loss_follows_its_formula_and_skips_unknown_pixels():
    logits = torch.tensor([0.8, 0.3, 0.99]).logit().view(1, 1, 1, 3)
    targets = torch.tensor([[1.0, 0, 0], [0, 0, 0], [1, 1, 0]]).view(1, 3, 1, 3)
    expected = -(0.25 * 0.2**2 * np.log(0.8) + 0.75 * 0.3**2 * np.log(0.7))
    assert focal_loss(logits, targets, 2, 0.25).item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "layers",
    [
        {"decoder": "up"},
        {"encoder": "up pool pool pool"},
        {"bottleneck": "stride:4"},
        {"encoder": "x"},
    ],
)
def test_impossible_layers_are_refused(layers):
    with pytest.raises(InputError):
        MbnetSettings.preset(**layers)
