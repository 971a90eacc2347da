import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import draw, measure

import napari_flim_mbnet as fm
from napari_flim_mbnet.compiled.rasterization import rasterise
from napari_flim_mbnet.instances.star_convex.tracer import StarConvexTracer
from napari_flim_mbnet.instances.upsampling import enlarge_labels
from napari_flim_mbnet.instances.watershed import fill_holes, split
from napari_flim_mbnet.preprocessing.binning import shrink


def disks(*centres, radius=12, shape=(60, 80)):
    mask = np.zeros(shape, bool)
    for centre in centres:
        mask[draw.disk(centre, radius, shape=shape)] = True
    return mask


@pytest.mark.parametrize(("apart", "count"), [(6, 1), (20, 2), (30, 2)])
def test_split_cuts_at_a_neck(apart, count):
    mask = disks((30, 20), (30, 20 + apart))
    labels = split(mask, ndimage.distance_transform_edt(mask), 0.8)
    assert labels.max() == count
    np.testing.assert_array_equal(labels > 0, mask)


def test_only_small_holes_are_filled():
    ring = disks((30, 30)) & ~disks((30, 30), radius=4)
    np.testing.assert_array_equal(fill_holes(ring, 60), disks((30, 30)))
    np.testing.assert_array_equal(fill_holes(ring, 20), ring)


@given(st.integers(0, 1000))
def test_rasterise_equals_scikit_image(seed):
    polygon = np.random.default_rng(seed).uniform(-5, 25, (7, 2))
    expected = np.flatnonzero(measure.grid_points_in_poly((20, 18), polygon))
    np.testing.assert_array_equal(rasterise(polygon, 20, 18), expected)


def test_trace_finds_an_ellipse_from_off_its_centre():
    mask = np.zeros((60, 80))
    mask[draw.ellipse(30, 40, 9, 18, rotation=0.5)] = 1
    found = StarConvexTracer(mask[None], 2 * mask - 1).trace(np.array([[31, 34, 12]]))
    assert found.radius[0] == pytest.approx(np.sqrt(9 * 18), rel=0.08)
    assert found.elongation[0] == pytest.approx(np.log(2), abs=0.15)
    assert found.likeness[0] > 0.8


def test_enlarged_outlines_beat_blocks():
    mask = disks((30, 37), radius=21)
    small = shrink(mask[None].astype(np.uint8), 4)[0]
    smooth = enlarge_labels((small > 0.5).astype(int), 12 * small - 6, 4, mask.shape)
    assert np.sum((smooth > 0) != mask) < np.sum(np.kron(small > 0.5, np.ones((4, 4))) != mask) / 2


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_a_faint_speck_survives_enlarging(factor):
    labels = np.zeros((5, 5), np.int32)
    labels[1, 1], labels[3:, :2], labels[4, 4] = 1, 2, 3
    shape = (4 * factor + 1,) * 2
    large = enlarge_labels(labels, np.where(labels, 0.1, -9), factor, shape)
    assert list(np.unique(large)) == [0, 1, 2, 3]


def test_measurements_equal_scikit_images():
    labels = measure.label(disks((5, 10), (30, 40), (36, 50))).astype(np.int32)
    pixels = np.random.default_rng(0).integers(0, 4000, labels.shape)
    result = fm.Segmentation(labels, np.zeros(2, int), np.ones(2), ("cell",), labels * 0.0)
    table = fm.measure(result, fm.Image(pixels, channel_names=("DAPI",), pixel_size=(0.5, 2)))
    regions = measure.regionprops(labels, pixels, spacing=(0.5, 2))
    for row, region in zip(table.itertuples(), regions, strict=True):
        assert (row.ymin, row.xmin, row.ymax, row.xmax) == region.bbox
        assert (
            row.y * 0.5,
            row.x * 2,
            row.area_um2,
            row.length_um,
            row.width_um,
            row.mean_DAPI_raw,
        ) == pytest.approx(
            (
                *region.centroid,
                region.area,
                region.axis_major_length,
                region.axis_minor_length,
                region.intensity_mean,
            )
        )
    assert list(table["at_frame"]) == [True, False]
