from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import napari_flim_mbnet as fm
from napari_flim_mbnet.io import images
from napari_flim_mbnet.io.folders import find_images
from napari_flim_mbnet.io.images import read_labels
from napari_flim_mbnet.io.readers import tiff_pixels
from napari_flim_mbnet.settings.images import ImageSettings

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


PLANE = STACK[0, 0, 0]
PLAIN = {"photometric": "minisblack"}


def test_wide_strips_are_decoded_once_for_neighbouring_windows(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", PLANE, rowsperstrip=2, compression="zlib")
    monkeypatch.setattr(tiff_pixels, "CACHE_BYTES", PLANE.nbytes)  # room for half the width
    data = fm.read_image(tmp_path / "a.tif").data
    decoded, decode = [], data._decode
    data._decode = lambda *args, **options: decoded.append(args[1]) or decode(*args, **options)
    for left in range(0, 90, 15):
        np.testing.assert_array_equal(data[:, left : left + 15], PLANE[:, left : left + 15])
    assert len(decoded) == 2 * 35


def test_threads_read_alike(stack_file):
    data = fm.read_image(stack_file).data
    windows = [np.s_[t, z, :, y : y + 30, 9:] for t, z, y in np.ndindex(2, 5, 6)]
    with ThreadPoolExecutor(4) as pool:
        for window, found in zip(windows, pool.map(data.__getitem__, windows), strict=True):
            np.testing.assert_array_equal(found, STACK[window])


@pytest.mark.parametrize("page_by_page", [False, True])
@pytest.mark.parametrize("metadata", [None, {}])
def test_pages_without_axes_are_ambiguous(tmp_path, page_by_page, metadata):
    pages, path = STACK[0, :, 0], tmp_path / "a.tif"
    with tifffile.TiffWriter(path) as file:
        for part in pages if page_by_page else [pages]:
            file.write(part, metadata=metadata)
    with pytest.raises(fm.InputError, match="channels or planes"):
        find_images(tmp_path)["a"].read()
    np.testing.assert_array_equal(fm.read_image(path, "ZYX").data, pages)
    path.write_bytes(path.read_bytes()[: -2 * PLANE.nbytes])
    with pytest.raises(fm.InputError, match=r"a\.tif"):
        fm.read_image(path, "ZYX")


@pytest.mark.parametrize(
    ("shape", "options", "channels"),
    [
        ((8, 9, 4), {"photometric": "rgb"}, 3),
        ((8, 9, 2), {**PLAIN, "planarconfig": "contig", "extrasamples": ["unassalpha"]}, 1),
        ((8, 9, 2), {**PLAIN, "planarconfig": "contig"}, 2),
        ((8, 9, 4), {**PLAIN, "planarconfig": "contig"}, 4),
        ((4, 8, 9), {"photometric": "rgb", "planarconfig": "separate"}, 4),
        ((1, 8, 9), {}, 1),
    ],
)
def test_only_alpha_is_dropped(tmp_path, shape, options, channels):
    tifffile.imwrite(tmp_path / "a.tif", np.resize(PLANE, shape), **options)
    assert fm.read_image(tmp_path / "a.tif").planes().shape == (channels, 8, 9)


def test_white_as_zero_is_the_same_picture(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", ~PLANE, photometric="miniswhite")
    np.testing.assert_array_equal(fm.read_image(tmp_path / "a.tif").planes()[0], PLANE)


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({}, None),
        ({"resolution": (9600, 9600), "resolutionunit": "inch"}, None),
        ({"resolution": (118.11, 118.11), "resolutionunit": "centimeter"}, None),
        ({"resolution": (40000, 20000), "resolutionunit": "centimeter"}, (0.5, 0.25)),
        ({"imagej": True, "resolution": (300, 300), "metadata": {"unit": "inch"}}, None),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "pixel"}}, None),
        ({"imagej": True, "resolution": (0.01, 0.01), "metadata": {"unit": "nm"}}, (0.1, 0.1)),
        ({"ome": True, "metadata": {"PhysicalSizeX": 352.8, "PhysicalSizeY": 352.8}}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0, "PhysicalSizeY": 1}}, None),
    ],
)
def test_a_print_size_is_no_pixel_size(tmp_path, options, size):
    tifffile.imwrite(tmp_path / "a.tif", PLANE, **options)
    assert fm.read_image(tmp_path / "a.tif").pixel_size == size


def test_a_slide_is_one_pyramid(tmp_path):
    pixels = np.random.default_rng(0).integers(100, 140, (512, 640, 3), np.uint8)
    title = "Aperio Image Library v10\n"
    options = {"photometric": "rgb", "metadata": None}
    tiles = {"tile": (128, 128), "compression": "jpeg", **options}
    with tifffile.TiffWriter(tmp_path / "a.svs") as file:
        file.write(pixels, description=f"{title}640x512|AppMag = 20|MPP = 0.4990", **tiles)
        file.write(pixels[::8, ::8], description=title, **options)
        file.write(pixels[::2, ::2], description=title, **tiles)
        file.write(pixels[:400, :400], description=f"{title}label", subfiletype=1, **options)
        file.write(pixels[:200], description=f"{title}macro", subfiletype=9, **options)
    (file,) = find_images(tmp_path).values()
    image, window = file.read(), np.s_[100:200, 99:300]
    assert (image.axes, image.pixel_size, len(image.levels)) == ("YXS", (0.499, 0.499), 1)
    for level, data in enumerate([image.data, *image.levels]):
        np.testing.assert_array_equal(data[window], tifffile.imread(file.path, level=level)[window])


def test_ome_scenes_have_their_own_metadata(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for size, name in enumerate(["well A/1", "label image", "../B:2"], 1):
            stated = {"Name": name, "PhysicalSizeX": size, "PhysicalSizeY": size}
            file.write(STACK[0, size, 0], metadata=stated, subifds=1)
            file.write(STACK[0, size, 0, ::2, ::2], subfiletype=1)
    assert list(find_images(tmp_path)) == ["a_s1_well_A_1", "a_s2_B_2"]
    (file,) = find_images(tmp_path, ImageSettings(scenes=["../b:2"])).values()
    image = file.read()
    assert (image.pixel_size, image.levels[0].shape) == ((3, 3), (35, 45))
    np.testing.assert_array_equal(image.data, STACK[0, 3, 0])


def test_an_image_in_several_files_is_counted_once(tmp_path):
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1"><UUID FileName="{c}.ome.tif">urn:uuid:{c}'
        "</UUID></TiffData>"
        for c in range(2)
    )
    for c in range(2):
        stated = (
            f'<?xml version="1.0"?><OME xmlns="ome" UUID="urn:uuid:{c}"><Image><Pixels '
            'DimensionOrder="XYCZT" Type="uint16" SizeX="90" SizeY="70" SizeC="2" SizeZ="1" '
            f'SizeT="1">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(
            tmp_path / f"{c}.ome.tif", STACK[0, 0, c], description=stated, metadata=None
        )
    (file,) = find_images(tmp_path).values()
    np.testing.assert_array_equal(file.read().planes(), STACK[0, 0, :2])
    (tmp_path / "0.ome.tif").unlink()
    with pytest.raises(fm.InputError, match="missing"):
        find_images(tmp_path)["1"].read()


def test_damage_is_named_when_it_is_met(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, PLANE, tile=(32, 32), compression="zlib")
    path.write_bytes(path.read_bytes()[:-50] + bytes(50))
    data = fm.read_image(path).data
    np.testing.assert_array_equal(data[:32], PLANE[:32])
    with pytest.raises(fm.InputError, match=r"a\.tif cannot be read"):
        data[64:]
    tiles = (None if index == 3 else PLANE[:32, :32] for index in range(4))
    tifffile.imwrite(path, tiles, shape=(64, 64), dtype=np.uint16, tile=(32, 32))
    with pytest.raises(fm.InputError, match="has changed"):
        data[:32]
    with pytest.raises(fm.InputError, match="never written"):
        fm.read_image(path)


@pytest.mark.parametrize("side", [900, 900_000, 2**31 - 1])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (32, 32)}])
def test_a_header_that_claims_too_much(tmp_path, side, options):
    tifffile.imwrite(tmp_path / "a.tif", PLANE, metadata=None, **options)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for tag in file.pages.first.tags:
            if tag.name in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                tag.overwrite(side)
    with pytest.raises(fm.InputError, match=r"a\.tif"):
        fm.read_image(tmp_path / "a.tif").planes()


@pytest.mark.parametrize(
    ("kind", "stated", "claimed"),
    [
        ("ome", 'SizeT="2"', 'SizeT="2000000000"'),
        ("ome", 'SizeZ="5"', 'SizeZ="60"'),
        ("imagej", "images=30", "images=3000000000"),
    ],
)
def test_metadata_that_claims_too_many_planes(tmp_path, kind, stated, claimed):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, STACK, **{kind: True}, **PLAIN, metadata={"axes": "TZCYX"})
    text = (
        tifffile.tiffcomment(path).replace(stated, claimed).replace("frames=2", "frames=200000000")
    )
    tifffile.tiffcomment(path, text)
    with pytest.raises(fm.InputError, match=r"a\.tif cannot be read"):
        fm.read_image(path)


def test_one_large_strip_is_unpacked_once(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", PLANE, compression="zlib", rowsperstrip=len(PLANE))
    monkeypatch.setattr(tiff_pixels, "CACHE_BYTES", PLANE.nbytes - 1)
    data = fm.read_image(tmp_path / "a.tif").data
    assert isinstance(data, np.ndarray) and (data == PLANE).all()
