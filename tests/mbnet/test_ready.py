from pathlib import Path

import numpy as np
import pytest
from mbnet.disks import object_f1

from napari_flim_mbnet.io.images import read_image, read_labels
from napari_flim_mbnet.io.models import load_model
from napari_flim_mbnet.mbnet.ready import CARDS, READY_MODELS
from napari_flim_mbnet.metrics import Tally, tally_objects, tally_pixels

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


@pytest.mark.parametrize("name", READY_MODELS)
def test_each_ready_model_has_a_card(name):
    card = CARDS[name].read_text(encoding="utf-8")
    assert all(f"## {part}" in card for part in ("Data", "Limits", "Terms of use"))


@pytest.mark.parametrize(
    ("name", "looks"),
    [("nuclei", {"radius": 14}), ("blood", {"radius": 45, "channels": 3, "dark": True})],
)
def test_a_ready_model_counts_disks_and_no_noise(name, looks):
    model = load_model(READY_MODELS[name])
    assert object_f1(model, **looks) > 0.9
    noise = np.random.default_rng(0).normal(150, 5, (model.channels, 400, 400))
    assert model.segment(noise).count == 0


@pytest.mark.skipif(not DATA.is_dir(), reason="the real images are not at ../shared/data")
@pytest.mark.parametrize(("name", "tally"), [("nuclei", tally_objects), ("blood", tally_pixels)])
def test_a_ready_model_segments_real_images(name, tally):
    model, tallies = load_model(READY_MODELS[name]), []
    for path in sorted((DATA / name / "test" / "images").iterdir())[:5]:
        truth = read_labels(next((DATA / name / "test" / "masks").glob(f"{path.stem}.*")))
        tallies.append(tally(model.segment(read_image(path).planes()).labels, truth))
    assert Tally.pooled(tallies).f1 > 0.92
