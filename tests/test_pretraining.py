"""The command that makes the shipped weights."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file
from scenes import cells

from napari_flim_mbnet.flim.network.geometry import FLOW_ACROSS, FLOW_DOWN, HEIGHT, IDENTITY
from napari_flim_mbnet.flim.network.torch_network import TorchNetwork
from napari_flim_mbnet.flim.network.weights import NetworkWeights
from pretraining import specimens
from pretraining.crops import Crops
from pretraining.dice import Dice
from pretraining.episodes import batch
from pretraining.training import Training

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    for name in ("disks", "others", "blood"):
        for split in ("train", "test"):
            for part, array in zip(("images", "masks"), cells(), strict=True):
                (folder / name / split / part).mkdir(parents=True)
                Image.fromarray(array.astype(np.uint16)).save(
                    folder / name / split / part / "a.png"
                )
    return folder


@pytest.fixture(scope="module")
def crops(sets):
    real = [(s.kind, specimens.real_specimen(s)) for s in specimens.sources(sets, [])]
    return Crops(real, [specimens.synthetic_specimen((0, n)) for n in range(2)], CPU)


def test_no_test_split_and_no_non_commercial_set_is_read(sets):
    assert [s.path for s in specimens.sources(sets, ["others"])] == [
        sets / "disks/train/images/a.png"
    ]
    with pytest.raises(SystemExit, match="no labelled set dsks"):
        specimens.sources(sets, ["dsks"])


def test_the_flow_of_a_turned_crop_leads_uphill(crops):
    torch.manual_seed(0)
    geometry = crops.real(Dice(6, 64, CPU), torch.ones(6, 3, 1, 1, 1))[1].flatten(0, 1)
    down, across = torch.gradient(geometry[:, HEIGHT], dim=(1, 2))
    uphill = down * geometry[:, FLOW_DOWN] + across * geometry[:, FLOW_ACROSS]
    slope = (geometry[:, IDENTITY] > 0) & (torch.hypot(down, across) > 0.08)
    assert (uphill[slope] > 0).float().mean() > 0.97


def test_simulated_clicks_lie_on_what_they_name(crops):
    torch.manual_seed(0)
    examples = batch(crops, Dice(12, 64, CPU))
    inside = (examples.geometry[:, IDENTITY, 2::4, 2::4] > 0).flatten(1)
    clicked = (
        inside.gather(1, examples.clicks.flatten(0, 1)).reshape(12, -1).repeat_interleave(3, 0)
    )
    assert clicked[examples.objects > 0].float().mean() > 0.95
    assert clicked[examples.background > 0].float().mean() < 0.3


def test_a_resumed_run_equals_an_unbroken_one(crops, tmp_path, monkeypatch):
    def run(checkpoint, deadline):
        torch.manual_seed(0)
        training = Training(TorchNetwork(), crops, Dice(2, 32, CPU))
        if checkpoint.exists():
            training.resume(checkpoint)
        monkeypatch.setattr("pretraining.training.monotonic", lambda: training.step)
        training.run(4, 0.1, 7, checkpoint, deadline)
        return training.network.layers["stem2"].weight

    paused = run(tmp_path / "broken.pt", 2)
    resumed, unbroken = run(tmp_path / "broken.pt", 9), run(tmp_path / "unbroken.pt", 9)
    assert torch.equal(resumed, unbroken)
    assert not torch.equal(resumed, paused)


def test_the_command_writes_weights_that_the_package_takes(sets, tmp_path):
    command = [sys.executable, "-m", "pretraining", sets, "-o", tmp_path]
    options = ["--steps", "1", "--episodes", "2", "--side", "32", "--layouts", "1"]
    subprocess.run([*command, *options], cwd=Path(__file__).parents[1], check=True)
    assert NetworkWeights(arrays=load_file(tmp_path / "weights.safetensors")).sharpness.all()
