"""Every container gives the pixels, axes and calibration that went into it."""

import json
import os
import sys

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr

import napari_flim_mbnet as fm
from napari_flim_mbnet.io import images
from napari_flim_mbnet.io.folders import find_images
from napari_flim_mbnet.io.images import ImageFile, read_labels
from napari_flim_mbnet.settings.images import ImageSettings

STACK = np.random.default_rng(0).integers(1, 65535, (2, 3, 4, 40, 50), np.uint16)
RGB = np.random.default_rng(0).integers(0, 255, (40, 50, 3), np.uint8)

REAL = {  # axes, shape, type, channels, pixel width, and the z step of stacks
    "EdU": ("YXS", (707, 707, 4), "uint8", 3, None, None),
    "RGB-8bit": ("YXS", (624, 924, 3), "uint8", 3, 1.0833, None),
    "cells": ("SYX", (3, 131, 93), "uint8", 3, 0.25, None),
    "cells-2c": ("CYX", (2, 131, 93), "uint8", 2, 0.25, None),
    "cells-2z": ("ZYX", (2, 131, 93), "uint8", 1, 0.25, 1),
    "cells-gray16": ("YX", (131, 93), "uint16", 1, 0.25, None),
    "cells-gray32": ("YX", (131, 93), "float32", 1, 0.25, None),
    "cluster": ("TZCYX", (3, 10, 2, 31, 38), "uint16", 2, 0.1678, 0.5),
    "hela-cells": ("YXC", (512, 672, 3), "uint16", 3, 0.0515, None),
    "multich_multi_time": ("TZCYX", (2, 501, 3, 11, 13), "uint16", 3, None, None),
    "s_1_t_1_c_1_z_1": ("YX", (325, 475), "uint16", 1, 1.0833, None),
    "schisto_rgb48": ("YXS", (400, 400, 3), "uint16", 3, None, None),
    "xz-example_s1_xzt": ("TCYX", (20, 2, 128, 128), "uint8", 2, 0.1403, None),
    "xz-example_s2_xzy": ("ZCYX", (128, 2, 23, 128), "uint8", 2, 0.1403, 0.1403),
    "xz-example_s3_xz": ("CYX", (2, 512, 512), "uint8", 2, 0.1027, None),
    "yeast_16bit": ("YX", (81, 405), "uint16", 1, None, None),
}


@pytest.fixture
def lazily(monkeypatch):
    monkeypatch.setattr(images, "_AT_ONCE", 0)


def test_real_files(data):
    found = {}
    for name, file in find_images(data / "formats").items():
        image = file.read()
        size = image.pixel_size and round(image.pixel_size[1], 4)
        step = round(image.z_step, 4) if image.z_step and "Z" in image.axes else None
        found[name] = (
            image.axes,
            image.data.shape,
            image.data.dtype,
            image.channel_count,
            size,
            step,
        )
        if file.path.suffix == ".tif":
            np.testing.assert_array_equal(image.data, tifffile.imread(file.path))
    assert found == REAL


def test_real_files_window_by_window(data, lazily):
    import liffile
    import nd2

    image = fm.read_image(data / "formats/cluster.nd2")
    assert image.channel_names == ("5-FAM/pH 9.0", "FM 4-64/2% CHAPS")
    window = np.s_[1:, 2:9:3, 1, 5:20, 3::2]
    np.testing.assert_array_equal(image.data[window], nd2.imread(image.name)[window])
    path = data / "formats/xz-example.lif"
    window = np.s_[3:19:5, 1, 5:20, 3::2]
    for scene, order in [("xzt", (0, 1, 2, 3)), ("xzy", (2, 1, 0, 3))]:
        whole = liffile.imread(path, image=scene).transpose(order)
        np.testing.assert_array_equal(fm.read_image(path, scene=scene).data[window], whole[window])


@pytest.mark.parametrize("share", [0, 0.3, 0.8])
@pytest.mark.parametrize(
    "name",
    ["RGB-8bit.czi", "cluster.nd2", "xz-example.lif", "schisto_rgb48.png", "cells-2z.ome.tif"],
)
def test_truncated_real_files_are_listed_and_refused(data, tmp_path, name, share):
    whole = (data / "formats" / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(share * len(whole))])
    *_, last = find_images(tmp_path).values()
    with pytest.raises(fm.InputError, match=name):
        last.read()


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp"])
def test_truncated_pictures_are_refused(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    PIL.Image.fromarray(RGB).save(path)
    np.testing.assert_array_equal(fm.read_image(path).data, PIL.Image.open(path))
    whole = path.read_bytes()
    # Zeros at the end of an uncompressed file cannot be told from black pixels.
    for damaged in [whole[:-200], whole[:-400] + bytes(400)][: 1 if suffix == "bmp" else 2]:
        path.write_bytes(damaged)
        with pytest.raises(fm.InputError, match=f"a.{suffix} cannot be read"):
            fm.read_image(path)


@pytest.mark.parametrize(
    ("mode", "options"),
    [("L", {}), ("CMYK", {}), ("RGB", {"progressive": True}), ("RGB", {"keep_rgb": True})],
)
def test_jpegs_decode_as_in_pillow(tmp_path, mode, options):
    PIL.Image.fromarray(RGB).convert(mode).save(tmp_path / "a.jpg", **options)
    expected = PIL.Image.open(tmp_path / "a.jpg").convert("L" if mode == "L" else "RGB")
    np.testing.assert_array_equal(fm.read_image(tmp_path / "a.jpg").data, expected)


def test_a_palette_gives_colours_to_an_image_and_indices_to_labels(tmp_path):
    picture = PIL.Image.fromarray(RGB).quantize(16)
    for name in ("a.png", "a.bmp", "a.tif"):
        picture.save(tmp_path / name)
        np.testing.assert_array_equal(fm.read_image(tmp_path / name).data, picture.convert("RGB"))
        np.testing.assert_array_equal(read_labels(tmp_path / name), picture)


def test_a_png_that_claims_an_absurd_size(tmp_path):
    whole = imagecodecs.png_encode(RGB)
    header = whole[12:16] + (90_000).to_bytes(4) * 2 + whole[24:29]
    check = imagecodecs.zlib_crc32(header).to_bytes(4)
    (tmp_path / "a.png").write_bytes(whole[:12] + header + check + whole[33:])
    with pytest.raises(fm.InputError, match=r"90000 x 90000 pixels.*tiled TIFF"):
        fm.read_image(tmp_path / "a.png")


def write_zarr(group, version, scale=(1, 1, 2000, 500, 250)):
    kinds = {"t": "time", "c": "channel"}
    axes = [{"name": name, "type": kinds.get(name, "space")} for name in "tczyx"]
    levels = []
    for level in range(2):
        pixels = STACK[..., :: 2**level, :: 2**level]
        group.create_array(str(level), data=pixels, chunks=(1, 1, 1, 32, 32))
        steps = [*scale[:3], *(side * 2**level for side in scale[3:])]
        levels.append(
            {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": steps}]}
        )
    axes[2:] = [axis | {"unit": "nanometer"} for axis in axes[2:]]
    stated = {
        "multiscales": [{"axes": axes, "datasets": levels}],
        "omero": {"channels": [{"label": name} for name in ("DAPI", "GFP", "Cy5")]},
    }
    group.attrs.update({"ome": stated | {"version": version}} if version == "0.5" else stated)


@pytest.mark.parametrize(("version", "zarr_format"), [("0.4", 2), ("0.5", 3)])
def test_ome_zarr(tmp_path, lazily, version, zarr_format):
    path = tmp_path / "a.ome.zarr"
    write_zarr(zarr.create_group(path, zarr_format=zarr_format), version)
    (file,) = find_images(tmp_path).values()
    assert list(find_images(path)) == list(find_images(tmp_path / "*.zarr")) == ["a"]
    image, before = file.read(), file.fingerprint()
    assert (image.axes, image.pixel_size, image.z_step) == ("TCZYX", (0.5, 0.25), 2)
    assert image.channel_labels == ("DAPI", "GFP", "Cy5")
    np.testing.assert_array_equal(image.data[1, :, 2, 20:], STACK[1, :, 2, 20:])
    np.testing.assert_array_equal(image.levels[0][1, 1], STACK[1, 1, :, ::2, ::2])

    chunks = [p for p in (path / "0").rglob("[0-9]*") if p.is_file()]
    min(chunks).write_bytes(b"damaged")
    assert file.fingerprint() != before
    with pytest.raises(fm.InputError, match=r"a\.ome\.zarr cannot be read"):
        image.data[0, 0, 0]
    for chunk in chunks:
        chunk.unlink()
    with pytest.raises(fm.InputError, match="none of its pixels"):
        file.read()


def test_the_wells_of_a_plate_are_scenes(tmp_path):
    plate = zarr.create_group(tmp_path / "plate.zarr", zarr_format=2)
    plate.attrs["plate"] = {"wells": [{"path": "A/1"}, {"path": "B/2"}]}
    for well in ("A/1", "B/2"):
        plate.create_group(well).attrs["well"] = {"images": [{"path": "0"}]}
        write_zarr(plate.create_group(f"{well}/0"), "0.4", scale=[1] * 5)
    files = find_images(tmp_path)
    assert list(files) == ["plate_s1_A_1_0", "plate_s2_B_2_0"]
    assert files["plate_s2_B_2_0"].read().pixel_size is None  # a scale of ones is a placeholder


def test_a_pickled_zarr_is_not_unpickled(tmp_path):
    group = zarr.create_group(tmp_path / "a.zarr", zarr_format=2)
    write_zarr(group, "0.4")
    stated = tmp_path / "a.zarr/0/.zarray"
    stated.write_text(json.dumps(json.loads(stated.read_text()) | {"compressor": {"id": "pickle"}}))
    with pytest.raises(fm.InputError, match=r"cannot be read.*pickle"):
        fm.read_image(tmp_path / "a.zarr")


def test_czi_scenes_and_mosaics(tmp_path, lazily):
    from pylibCZIrw import czi

    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for scene, c, z in np.ndindex(STACK.shape[:3]):
            for left in (0, 25) if (scene, c, z) != (0, 1, 1) else ():
                tile = STACK[scene, c, z, :, left : left + 25, None].copy()
                file.write(tile, (100 * scene + left, -7), {"C": c, "Z": z}, scene=scene)
        file.write_metadata("a", {0: "a", 1: "b", 2: "c"}, 2.5e-7, 5e-7, 2e-6)
    broken, whole = find_images(tmp_path).values()
    image = whole.read()
    assert (image.axes, image.pixel_size, image.z_step) == ("ZCYX", (0.5, 0.25), 2)
    assert image.channel_labels == ("a", "b", "c")
    window = np.s_[1:, ::2, 3::4, 20:41]
    np.testing.assert_array_equal(image.data[window], STACK[1].swapaxes(0, 1)[window])
    with pytest.raises(fm.InputError, match="never written"):
        broken.read()

    with czi.create_czi(str(tmp_path / "rgb.czi")) as file:
        file.write(RGB[..., ::-1].copy())
    np.testing.assert_array_equal(fm.read_image(tmp_path / "rgb.czi").data, RGB)


def test_czi_levels(tmp_path):
    """The library writes no pyramid, but makes any level of a file without one."""
    from pylibCZIrw import czi

    from napari_flim_mbnet.io.readers.czi import _Pixels

    blocks = STACK[0, 0, 0].repeat(4, 0).repeat(4, 1)
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        file.write(np.pad(blocks, (0, 3))[..., None], (-5, 9))
    places = {axis: [0] for axis in "TZC"}
    level = _Pixels(tmp_path / "a.czi", 0, czi.Rectangle(-5, 9, 203, 163), places, "Gray16", 4)
    for window in (np.s_[:], np.s_[3:30:2, 7:]):
        np.testing.assert_array_equal(level[window], STACK[0, 0, 0][window])


@pytest.mark.parametrize(
    ("kind", "package"), [("czi", "pylibCZIrw"), ("nd2", "nd2"), ("lif", "liffile")]
)
def test_a_missing_reader_says_what_to_install(tmp_path, monkeypatch, kind, package):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"napari_flim_mbnet.io.readers.{kind}", raising=False)
    (tmp_path / f"a.{kind}").touch()
    with pytest.raises(fm.InputError, match=f"pip install {package}$"):
        find_images(tmp_path)["a"].read()


def test_settings_override_the_file(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[0, 0], imagej=True, metadata={"axes": "ZYX"})
    image = fm.read_image(
        tmp_path / "a.tif", "cyx", channel_names="abcd", channels=["D", 2], pixel_size=0.5, z_step=3
    )
    assert (image.pixel_size, image.z_step) == ((0.5, 0.5), 3)
    np.testing.assert_array_equal(image.planes(), STACK[0, 0, [3, 1]])
    for wrong, cause in [
        ({"axes": "CYX", "channel_names": "ab"}, "4 channel"),
        ({"pixel_size": -1}, "pixel_size"),
        ({"axes": "YX"}, "do not fit"),
        ({"scene": 2}, "no scene 2"),
    ]:
        with pytest.raises(fm.InputError, match=cause):
            fm.read_image(tmp_path / "a.tif", **wrong)


def test_fingerprints_tell_what_changed(tmp_path):
    (path := tmp_path / "a.tif").write_text("a")
    files = [ImageFile(path), ImageFile(path, 1), ImageFile(path, 0, ImageSettings(z_step=1))]
    prints = [file.fingerprint() for file in files]
    assert files[0].fingerprint() == prints[0]
    os.utime(path, (1, 1))
    prints.append(files[0].fingerprint())
    path.write_text("ab")
    os.utime(path, (1, 1))
    assert len({*prints, files[0].fingerprint()}) == 5


@pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")
def test_no_file_stays_open(data, lazily):
    kept = [file.read() for file in find_images(data / "formats").values()]
    for image in kept:
        image.frame(0).plane(0).planes()
    held = [os.path.realpath(entry) for entry in os.scandir("/proc/self/fd")]
    assert not [path for path in held if path.startswith(str(data.resolve()))]
