import numpy as np
import pytest
from scenes import cells
from scipy import ndimage

from napari_flim_mbnet.preprocessing.noise import estimate_noise
from napari_flim_mbnet.preprocessing.repair import Repair
from napari_flim_mbnet.preprocessing.sampling import sample_blocks

FIELD = cells().pixels[None]
EMPTY = cells(count=0).pixels[None]


def repaired(planes):
    return Repair.of(planes).filled(planes)[:]


@pytest.mark.parametrize("dtype", ["u2", "i2", "f4"])
def test_hot_pixels_go_and_all_else_stays(dtype):
    hot = np.zeros(FIELD.shape, bool)
    hot[0, [0, 0, 40, 159], [0, 80, 166, 30]] = hot[0, *cells().centres()[0]] = True
    planes = np.where(hot, 4095, FIELD).astype(dtype)
    result = repaired(planes)
    assert np.abs(result - FIELD.astype(float))[hot].max() < 40
    np.testing.assert_array_equal(result[~hot], FIELD[~hot])
    assert (planes[hot] == 4095).all()


@pytest.mark.parametrize("width", [1.5, 2, 3, 5])
def test_small_bright_spots_stay(width):
    points = np.zeros(EMPTY.shape)
    points[0, 20::30, 20::30] = 1
    spots = ndimage.gaussian_filter(points, width / 2.355, axes=(1, 2))
    planes = (EMPTY + 30_000 * spots / spots.max()).astype(np.uint16)
    np.testing.assert_array_equal(repaired(planes), planes)


def test_single_photons_on_black_stay():
    planes = np.random.default_rng(0).poisson(0.01, (1, 200, 200)).astype(np.uint8) * 5
    np.testing.assert_array_equal(repaired(planes), planes)


@pytest.mark.parametrize(
    "change",
    [
        lambda planes: planes,
        lambda planes: ndimage.gaussian_filter(planes, 1, axes=(1, 2)),
        lambda planes: ndimage.median_filter(planes, 3, axes=(1, 2)),
        lambda planes: (planes - 205).clip(0),
        lambda planes: (planes / 20).round(),
    ],
    ids=["raw", "blurred", "median", "subtracted", "few grey values"],
)
def test_the_noise_is_what_is_left_in_an_empty_field(change):
    left = change(EMPTY.astype(np.float32)).std()
    noise = estimate_noise(sample_blocks(change(FIELD.astype(np.float32)), 16).pixels[:, 0])
    assert 0.7 * left < noise < max(1.3 * left, 1.01)


def test_a_sample_holds_only_imaged_blocks():
    planes = FIELD.astype(np.float32)
    planes[:, :, :80] = np.nan
    blocks = sample_blocks(planes)
    assert np.isfinite(blocks.pixels).all()
    assert blocks.x.min() > 0
    assert len(blocks.pixels) == 200
