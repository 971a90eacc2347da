import numpy as np
import pytest
from mbnet.disks import disks, object_f1
from pydantic import ValidationError

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.models import load_model, save_model
from napari_flim_mbnet.mbnet.model import MbnetModel
from napari_flim_mbnet.metrics import tally_objects, tally_pixels


def test_the_default_parts_the_touching_cells_that_the_paper_merges(mbnet_model, paper_mbnet):
    field = disks(100, channels=3)
    ours, theirs = (model.segment(field.planes) for model in (mbnet_model, paper_mbnet))
    assert tally_objects(ours.labels, field.mask).f1 == 1
    assert tally_pixels(theirs.labels, field.mask).f1 > 0.8
    assert theirs.count < ours.count == 12


@pytest.mark.parametrize(
    "expose",
    [
        lambda p: p.astype(">u2") * 16 + 1000,
        lambda p: p / 1e4 - 3,
        lambda p: (p / 255).astype(np.float16),
        lambda p: p + np.linspace(0, 60, p.shape[2]),
    ],
)
def test_gain_offset_and_uneven_light_cancel(mbnet_model, expose):
    planes = disks(100).planes
    plain, changed = (mbnet_model.segment(p).labels for p in (planes, expose(planes)))
    assert tally_objects(changed, plain).f1 == 1
    assert tally_pixels(changed, plain).f1 > 0.98


@pytest.mark.parametrize("noise", [0, 2, 50])
@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (150, 150)])
def test_an_empty_field_counts_zero(mbnet_model, noise, shape):
    result = mbnet_model.segment(np.random.default_rng(0).normal(30, noise, (1, *shape)))
    assert result.count == 0
    assert result.labels.shape == result.saliency.shape == shape


@pytest.mark.parametrize("radius", [4, 27])
def test_a_diameter_adapts_the_model_to_another_magnification(mbnet_model, radius):
    assert object_f1(mbnet_model, 2 * radius, radius=radius) > 0.9
    result = mbnet_model.segment(disks(0, radius).planes, 2 * radius)
    assert result.saliency.shape == result.labels.shape == disks(0, radius).mask.shape
    assert list(np.unique(result.labels)) == list(range(result.count + 1))


def test_doubt_rises_as_objects_fade_into_noise():
    model, planes = load_model("nuclei"), disks(0, 14).planes
    noise = np.random.default_rng(0).normal(size=planes.shape)
    clear, noisy = (model.segment(planes + level * noise).doubt for level in (0, 60))
    assert model.segment(noise).doubt == 0 < clear < noisy / 1.5 < 0.5


def test_activation_maps_end_in_the_saliency(mbnet_model):
    planes = disks(100).planes
    maps = mbnet_model.activation_maps(planes)
    assert len(maps) == len(mbnet_model.settings.layers) + 1
    assert maps["1 foreground stride"].shape[1:] == (69, 67)
    saliency = 1 / (1 + np.exp(-maps["output"][0].astype(float)))
    np.testing.assert_allclose(saliency, mbnet_model.segment(planes).saliency, atol=1e-5)


@pytest.mark.parametrize("name", ["mbnet_model", "paper_mbnet"])
def test_a_saved_model_gives_the_same_labels(name, request, tmp_path):
    model, planes = request.getfixturevalue(name), disks(100).planes
    save_model(model, tmp_path / "a.model")
    found = load_model(tmp_path / "a.model").segment(planes)
    np.testing.assert_array_equal(found.labels, model.segment(planes).labels)


@pytest.mark.parametrize("change", [{"channels": 2}, {"exposure": None}, {"cuts": None}])
def test_parts_that_do_not_fit_are_refused(mbnet_model, change):
    parts = {name: getattr(mbnet_model, name) for name in MbnetModel.model_fields}
    with pytest.raises(ValidationError, match=r"do not fit|a model has"):
        MbnetModel(**parts | change)


def test_unusable_input_is_refused(mbnet_model, paper_mbnet):
    with pytest.raises(InputError, match="2 channels"):
        mbnet_model.segment(disks(0, channels=2).planes)
    with pytest.raises(InputError, match="diameter is 0"):
        mbnet_model.segment(disks(0).planes, 0)
    with pytest.raises(InputError, match="no diameter"):
        paper_mbnet.segment(disks(0).planes, 20)
