"""What the tables say of stacks and time-lapses."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import cells
from stacks.volumes import PIXEL, nuclei, paint, photograph

import napari_flim_mbnet as fm


def counts(found, image):
    return fm.analyse(found, image).counts


def test_an_ellipsoid_s_measures():
    truth = paint((20, 40, 50), [((20, 18, 27), (16, 8, 12))], 2)
    image = photograph(truth, 2)
    found = fm.Segmentation(truth, np.zeros(1, int), np.ones(1), ("cell",), truth)
    row = fm.measure(found, image).iloc[0]
    assert list(row[["z", "y", "x"]]) == pytest.approx([10, 18, 27])
    assert list(row[["zmin", "zmax"]]) == [3, 18]
    expected = [4 / 3 * np.pi * 16 * 8 * 12 * PIXEL**3, 32 * PIXEL, 16 * PIXEL]
    assert list(row[["volume_um3", "length_um", "width_um"]]) == pytest.approx(expected, rel=0.03)
    assert row["volume_px3"] == np.count_nonzero(truth)
    assert "volume_um3" not in fm.measure(found, replace(image, z_step=None))


@pytest.mark.parametrize("step", [1, 2, 4])
def test_a_ball_s_volume_is_the_same_at_any_z_step(flim, step):
    truth = paint((48 // step, 60, 60), [((23, 30, 30), (9, 9, 9))], step)
    image = photograph(truth, step)
    (volume,) = fm.measure(fm.segment(flim, image), image)["volume_um3"]
    assert volume == pytest.approx(4 / 3 * np.pi * (9 * PIXEL) ** 3, rel=0.15)


def test_a_time_lapse_has_a_count_for_each_frame():
    model = fm.learn([(cells().pixels, cells().markers())])
    image = fm.Image(np.stack([cells(1, count).pixels for count in (5, 0, 9, 0)]), "TYX")
    table = counts(fm.segment(model, image), image)
    assert table[["t", "count"]].to_dict("list") == {"t": [0, 1, 2, 3], "count": [5, 0, 9, 0]}


@pytest.mark.parametrize("axes", ["TZCYX", "ZCTYX", "XYCZT"])
def test_a_time_lapse_of_stacks_in_any_order_of_axes(flim, axes):
    frames = np.stack([nuclei(8, count, (16, 60, 70)).image.data for count in (4, 0, 2)])
    data = np.stack([np.full_like(frames, 5), frames], axis=2)
    image = fm.Image(
        data.transpose(*map("TZCYX".index, axes)), axes, z_step=1, pixel_size=(0.5, 0.5)
    )
    found = fm.segment(flim, image.choose([2]))
    assert found.labels.shape == frames.shape
    table = counts(found, image)
    assert list(table["count"]) == [4, 0, 2]
    assert table["volume_mm3"][0] == pytest.approx(16 * 30 * 35e-9)
    assert set(fm.measure(found, image)["mean_channel1_raw"]) == {5}
