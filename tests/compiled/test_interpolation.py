import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_flim_mbnet.compiled.interpolation import sample
from napari_flim_mbnet.instances.upsampling import labels_at

SIDES = st.integers(1, 12)


@given(st.integers(0, 99), SIDES, SIDES)
def test_sampling_equals_scipys_at_positions_in_any_order(seed, height, width):
    rng = np.random.default_rng(seed)
    planes = rng.random((2, height, width), np.float32)
    rows, columns = rng.uniform(-2, height + 2, 9), rng.uniform(-2, width + 2, 7)
    grid = np.meshgrid(rows, columns, indexing="ij")
    expected = [ndimage.map_coordinates(plane, grid, order=1, mode="nearest") for plane in planes]
    np.testing.assert_allclose(sample(planes, rows, columns), expected, atol=1e-6)


@given(st.integers(0, 99), SIDES, SIDES)
def test_an_outline_runs_where_the_sampled_logits_cross_zero(seed, height, width):
    rng = np.random.default_rng(seed)
    logits = rng.uniform(0.2, 6, (height, width)) * rng.choice([-1, 1], (height, width))
    labels = ndimage.label(logits > 0)[0]
    rows, columns = (np.arange(-3, 4 * size) / 4 for size in labels.shape)
    found, sampled = (
        labels_at(labels, rows, columns, logits),
        sample(logits[None], rows, columns)[0],
    )
    clear = np.abs(sampled) > 1e-4
    np.testing.assert_array_equal((found > 0)[clear], (sampled > 0)[clear])
    np.testing.assert_array_equal(found[3::4, 3::4], labels)


def test_objects_keep_their_area_when_every_position_lies_between_pixels():
    labels = np.zeros((40, 40), int)
    labels[5:25, 9:29] = 1
    between = np.arange(20) * 2 + 0.5
    assert 96 <= labels_at(labels, between, between).sum() <= 100
