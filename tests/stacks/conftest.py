import pytest
from stacks.volumes import nuclei

import napari_flim_mbnet as fm


@pytest.fixture(scope="session")
def flim():
    volume = nuclei()
    return fm.learn([(volume.image, volume.markers())])
