import numpy as np
import pytest
import tifffile

import napari_flim_mbnet as fm
from napari_flim_mbnet.pipeline.stated_size import with_checked_pixel_size


@pytest.fixture(scope="module")
def model(data):
    marked = []
    for path in (data / "nuclei/markers/a").iterdir():
        image = fm.read_image(data / f"nuclei/train/images/{path.stem}.png", pixel_size=0.16)
        marked.append((image, fm.read_markers(path)))
    return fm.learn(marked)


@pytest.fixture(scope="module")
def field(data):
    return fm.read_image(data / "nuclei/test/images/A02_s1.png").data[:360, :360]


def stating(path, pixels, size):
    tifffile.imwrite(
        path, pixels, ome=True, metadata={"PhysicalSizeX": size, "PhysicalSizeY": size}
    )
    return fm.read_image(path)


@pytest.mark.parametrize("size", [0.04, 1, 6.5])
def test_a_false_pixel_size_is_not_believed(tmp_path, model, field, size):
    image = stating(tmp_path / "a.tif", field, size)
    np.testing.assert_array_equal(fm.segment(model, image).labels, fm.segment(model, field).labels)
    checked = with_checked_pixel_size(model, image)
    assert checked.pixel_size is None and f"states pixels of {size} µm" in checked.warnings[0]
    given = fm.read_image(tmp_path / "a.tif", pixel_size=size)
    assert with_checked_pixel_size(model, given).pixel_size == (size, size)


def test_a_true_pixel_size_is_used_and_told(tmp_path, model, field):
    binned = field.reshape(180, 2, 180, 2).mean(axis=(1, 3)).astype(np.uint16)
    checked = with_checked_pixel_size(model, stating(tmp_path / "a.tif", binned, 0.32))
    assert checked.pixel_size == (0.32, 0.32) and "were resampled" in checked.warnings[0]
