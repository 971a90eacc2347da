import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_flim_mbnet.core.segmentation import areas_and_means, keep_objects
from napari_flim_mbnet.instances.watershed import fill_holes, split

SHAPES = st.sampled_from([(40,), (1, 9), (13, 17), (6, 7, 8)])
SEEDS = st.integers(0, 1000)


def flooded(mask, height, neck, least_peak):
    """`split` by its definition: every pixel in turn, from the highest down."""
    parent = {}
    steps = [*-np.eye(mask.ndim, dtype=int), *np.eye(mask.ndim, dtype=int)]

    def peak(pixel):
        return pixel if parent[pixel] == pixel else peak(parent[pixel])

    pixels = list(map(tuple, np.argwhere(mask)))
    for pixel in sorted(pixels, key=lambda pixel: -height[pixel]):
        dry = [other for step in steps if (other := tuple(pixel + step)) in parent]
        parent[pixel] = max(dry, key=height.__getitem__, default=pixel)
        for other in dry:
            high, low = sorted((peak(pixel), peak(other)), key=lambda top: -height[top])
            if height[pixel] >= neck * height[low] or height[low] < least_peak:
                parent[low] = high
    labels, numbers = np.zeros(mask.shape, int), {}
    for pixel in pixels:
        labels[pixel] = numbers.setdefault(peak(pixel), len(numbers) + 1)
    return labels


@given(SHAPES, SEEDS, st.sampled_from([4, 1000]), st.sampled_from([0.5, 0.75, 1]))
def test_split_equals_flooding_every_pixel(shape, seed, levels, neck):
    rng = np.random.default_rng(seed)
    mask, height = rng.random(shape) < 0.8, rng.integers(1, levels + 1, shape)
    expected = flooded(mask, height, neck, levels / 2)
    np.testing.assert_array_equal(split(mask, height, neck, levels / 2), expected)


@given(SHAPES, SEEDS, st.integers(0, 8))
def test_fill_holes_equals_labelling_the_background(shape, seed, largest):
    mask = np.random.default_rng(seed).random(shape) < 0.7
    holes = ndimage.label(ndimage.binary_fill_holes(mask) & ~mask)[0]
    small = (holes > 0) & (np.bincount(holes.ravel()) <= largest)[holes]
    np.testing.assert_array_equal(fill_holes(mask, largest), mask | small)


def test_objects_are_tallied_and_dropped():
    labels = np.array([[0, 3, 3], [1, 0, 3]], np.uint8).T
    areas, means = areas_and_means(labels, np.array([[9, 1, 2], [5, 9, 6]]).T)
    assert (list(areas), list(means)) == ([1, 0, 3], [5, 0, 3])
    np.testing.assert_array_equal(keep_objects(labels, np.array([False, False, True])), labels == 3)
