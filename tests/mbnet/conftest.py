import pytest
from mbnet.disks import disks

from napari_flim_mbnet.mbnet.training import train_mbnet
from napari_flim_mbnet.settings.mbnet import MbnetSettings


@pytest.fixture(scope="session")
def mbnet_model():
    return train_mbnet([disks(0), disks(1)], MbnetSettings(steps=250, crop_size=48))


@pytest.fixture(scope="session")
def paper_mbnet():
    settings = MbnetSettings.preset("paper", input_size=64, epochs=80)
    return train_mbnet([disks(seed, channels=3) for seed in range(3)], settings)
