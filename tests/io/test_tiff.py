import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import napari_flim_mbnet as fm
from napari_flim_mbnet.io import images
from napari_flim_mbnet.io.images import read_labels

STACK = np.random.default_rng(0).integers(0, 65535, (2, 5, 3, 70, 90), np.uint16)
LAYOUTS = [
    {"imagej": True},
    {"imagej": True, "truncate": True, "byteorder": ">"},
    {"ome": True, "tile": (16, 32), "compression": "zlib", "predictor": True},
    {"ome": True, "rowsperstrip": 8, "compression": "lzw", "byteorder": ">"},
    {"ome": True, "tile": (32, 16)},
    {"photometric": "rgb", "planarconfig": "separate", "rowsperstrip": 9},
    {"photometric": "rgb", "planarconfig": "separate", "rowsperstrip": 9, "compression": "zstd"},
]


@pytest.fixture(scope="module", autouse=True)
def lazily():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(images, "_AT_ONCE", 0)
        yield


@pytest.fixture(scope="module", params=LAYOUTS)
def stack_file(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("tiff") / "a.tif"
    options = {"photometric": "minisblack"} | request.param
    tifffile.imwrite(path, STACK, metadata={"axes": "TZCYX"}, **options)
    return path


def spans(size):
    ends = st.integers(0, size)
    return st.builds(slice, ends, ends, st.integers(1, 40)) | st.integers(0, size - 1)


@given(st.tuples(*map(spans, STACK.shape)) | st.tuples(*map(spans, STACK.shape[:2])))
def test_any_window_equals_that_of_the_array(stack_file, window):
    image = fm.read_image(stack_file)
    assert image.axes == "TZCYX" and not isinstance(image.data, np.ndarray)
    np.testing.assert_array_equal(image.data[window], STACK[window])


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_truncated_stack_is_refused(stack_file, tmp_path, share):
    whole = stack_file.read_bytes()
    (tmp_path / "cut.tif").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(fm.InputError, match=r"cut\.tif cannot be read"):
        np.asarray(fm.read_image(tmp_path / "cut.tif").data)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 5, 6, 7), {"imagej": True, "metadata": {"axes": "TZYX"}}),
        ((5, 6, 7), {"ome": True, "metadata": {"axes": "TYX"}}),
        ((5, 6, 7), {}),
        ((1, 7), {}),
    ],
)
def test_labels_of_stacks(tmp_path, shape, options):
    labels = np.arange(np.prod(shape), dtype=np.uint16).reshape(shape)
    tifffile.imwrite(tmp_path / "a.tif", labels, **options)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.tif"), labels, strict=True)
