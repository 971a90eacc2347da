import pytest
import tifffile
from scenes import cells

import napari_flim_mbnet as fm
from napari_flim_mbnet.settings.batch import BatchSettings


@pytest.fixture(scope="session")
def model():
    return fm.load_model("nuclei")


@pytest.fixture
def images(tmp_path):
    """A folder of fields with 12, 9 and no objects."""
    (tmp_path / "images").mkdir()
    for name, scene in {"a": cells(), "b": cells(1, count=9), "c": cells(2, count=0)}.items():
        tifffile.imwrite(tmp_path / "images" / f"{name}.tif", scene.pixels)
    return tmp_path / "images"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(model, images, out):
    """Count the folder. Arguments that `fm.run` does not take are the batch's settings."""

    def run(out=out, images=images, diameter=20, **more):
        given = {name: more.pop(name) for name in BatchSettings.model_fields if name in more}
        settings = BatchSettings(**given)
        return fm.run(model, images, out, diameter=diameter, settings=settings, **more)

    return run
