"""The measures of an object, against scikit-image's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scenes import cells, crescent, lobed, rod
from skimage.measure import regionprops
from skimage.segmentation import expand_labels, relabel_sequential

import napari_flim_mbnet as fm
from napari_flim_mbnet.analysis.measures import intensities, rings


def segmentation(labels):
    labels = relabel_sequential(labels)[0].astype(np.int32)
    count = labels.max()
    return fm.Segmentation(labels, np.zeros(count, int), np.ones(count), ("cell",), labels)


def assert_intensities(table, regions):
    for channel in (0, 1):
        for region, (_, row) in zip(regions, table.iterrows(), strict=True):
            values = region.image_intensity[region.image][:, channel].astype(float)
            expected = {
                "mean": region.intensity_mean[channel],
                "min": region.intensity_min[channel],
                "max": region.intensity_max[channel],
                "sd": region.intensity_std[channel],
                "median": np.median(values),
                "sum": values.sum(),
            }
            found = {name: row[f"{name}_channel{channel + 1}_raw"] for name in expected}
            assert found == pytest.approx(expected, rel=1e-5, abs=1e-3)


def assert_outlines(table, regions):
    for region, row in zip(regions, table.itertuples(), strict=True):
        expected = region.perimeter, region.solidity, region.feret_diameter_max
        assert (row.perimeter_px, row.solidity, row.feret_px) == pytest.approx(expected)
        circularity = 4 * np.pi * region.area / region.perimeter**2 if region.perimeter else np.nan
        assert row.circularity == pytest.approx(circularity, nan_ok=True)


@pytest.mark.parametrize(
    ("shape", "dtype", "span"),
    [
        (lobed, "u1", 255),
        (rod, "u2", 900),
        (crescent, "u2", 65_535),
        (lobed, "f4", -9),
        (rod, "i2", -99),
    ],
)
def test_every_measure_equals_scikit_image_s(shape, dtype, span):
    found = segmentation(cells(shape=shape).truth)
    pixels = (span * np.random.default_rng(0).random((*found.labels.shape, 2))).astype(dtype)
    table = fm.measure(found, fm.Image(pixels, "YXC", pixel_size=(0.5, 0.5)))
    regions = regionprops(found.labels, pixels)
    assert_intensities(table, regions)
    assert_outlines(table, regions)
    np.testing.assert_allclose(table["perimeter_um"], table["perimeter_px"] / 2)


@given(arrays(np.uint8, (9, 11), elements=st.integers(0, 3)))
def test_specks_holes_and_pieces_too(labels):
    found = segmentation(labels)
    table = fm.measure(found, fm.Image(labels, pixel_size=(2, 0.5)))
    assert_outlines(table, regionprops(found.labels))
    ferets = [region.feret_diameter_max for region in regionprops(found.labels, spacing=(2, 0.5))]
    assert list(table["feret_um"]) == pytest.approx(ferets)
    assert "perimeter_um" not in table


def test_a_stack_s_outlines_are_those_of_each_object_s_largest_plane():
    plane = cells(shape=lobed).truth
    found = segmentation(np.stack([plane, expand_labels(plane, 2), plane]))
    pixels = np.random.default_rng(0).integers(99, size=(*found.labels.shape, 2), dtype=np.uint16)
    table = fm.measure(found, fm.Image(pixels, "ZYXC"))
    assert_intensities(table, regionprops(found.labels, pixels))
    assert_outlines(table, regionprops(found.labels[1]))


def test_objects_too_large_for_one_read_lose_only_the_median_s_exactness(monkeypatch):
    scene = cells()
    found = segmentation(scene.truth)
    whole = fm.measure(found, scene.pixels)
    monkeypatch.setattr(intensities, "_MOST_READ", 100)
    in_pieces = fm.measure(found, scene.pixels)
    median = "median_channel1_raw"
    np.testing.assert_allclose(in_pieces.pop(median), whole.pop(median), rtol=0.05)
    np.testing.assert_allclose(in_pieces.select_dtypes(float), whole.select_dtypes(float))


@pytest.mark.parametrize("contrast", [500, -500])
def test_the_background_is_found_on_dark_and_bright_fields_however_full(contrast):
    labels = expand_labels(cells(count=16).truth, 9)
    assert (labels > 0).mean() > 0.6
    levels = np.append(0, contrast * np.linspace(0.5, 1.5, 16))
    pixels = 1000 + levels[labels] + np.random.default_rng(0).normal(0, 5, labels.shape)
    net = fm.measure(segmentation(labels), pixels)["net_mean_channel1_raw"]
    np.testing.assert_allclose(net, levels[1:], atol=3)


@pytest.mark.parametrize("most", [2**22, 2000])
def test_a_ring_is_what_expand_labels_adds(monkeypatch, most):
    monkeypatch.setattr(rings, "_MOST_PAINTED", most)
    scene = cells(pairs=True)
    found = segmentation(scene.truth[14:-20, 14:-20])
    pixels = scene.pixels[14:-20, 14:-20]
    table = fm.analyse(found, pixels, fm.CountSettings(ring=6)).objects
    around = expand_labels(found.labels, 6) * (found.labels == 0)
    expected = [region.intensity_mean for region in regionprops(around, pixels)]
    np.testing.assert_allclose(table["ring_mean_channel1_raw"], expected)
