import dask.array
import numpy as np
import pytest

from napari_flim_mbnet import Image, InputError

GREY = np.arange(30, dtype=np.uint8).reshape(5, 6)


@pytest.mark.parametrize(
    "data",
    [
        GREY[None],
        GREY[..., None],
        np.dstack([GREY] * 3),
        np.dstack([GREY] * 3 + [GREY * 0 + 255]),
        GREY.astype(">u2"),
        GREY.astype(np.float16),
        dask.array.from_array(GREY),
    ],
)
def test_forms_of_a_grey_picture(data):
    np.testing.assert_array_equal(Image(data).planes(), GREY[None])


def test_colour_between_the_sampled_windows_of_a_slide():
    slide = np.full((9000, 8, 3), 240, np.uint8)
    slide[600:700, :, 0] = 100
    assert Image(slide).channel_count == 3
    slide[::2] -= 1  # glass with grey noise
    assert Image(slide, levels=(slide[::4, ::4],)).channel_count == 3
    assert Image(slide[..., [1, 1, 2]]).channel_count == 1


@pytest.mark.parametrize("size", [0.5, (1, -1), (np.nan, 1)])
def test_wrong_pixel_sizes(size):
    with pytest.raises(InputError, match="positive micrometres"):
        Image(GREY, pixel_size=size)


def test_named_channels():
    assert Image(np.zeros((5, 6, 2)), "yxc").planes().shape == (2, 5, 6)


@pytest.mark.parametrize(
    ("data", "axes", "cause"),
    [
        (np.zeros((2, 5, 6)), "", "channels or planes"),
        (np.zeros((2, 5, 6)), "ZYX", "stack"),
        (GREY, "CYX", "do not fit"),
        (GREY.astype(complex), "", "real numbers"),
        (np.full((5, 6), np.nan), "", "NaN"),
        (np.broadcast_to(0, (10**5, 10**5)), "", "Crop it"),
        (np.broadcast_to(0, (10**7, 5)), "", "along Y"),
    ],
)
def test_refusals(data, axes, cause):
    with pytest.raises(InputError, match=cause):
        Image(data, axes).planes()
