"""A folder as an instrument or a lab leaves it."""

import json
import os
import pickle
import sys
import zlib
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import napari_flim_mbnet as fm
from napari_flim_mbnet.io.folders import find_images, find_joined

ID = "0A1B2C3D-1111-4222-B6A2-33333333333{}"
LABELS = np.kron(np.arange(12).reshape(3, 4) % 5, np.ones((8, 8), int)).astype(np.uint8)


def noise(name):
    return np.random.default_rng(zlib.crc32(name.encode())).integers(9, 4000, (24, 32), np.uint16)


def write(root, *names, pixels=None, **options):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        own = noise(name) if pixels is None else pixels
        if name.endswith(".png"):
            PIL.Image.fromarray(own).save(root / name)
        else:
            tifffile.imwrite(root / name, own, metadata=None, **options)


def reasons(found):
    return {path.name: reason for path, reason in found.passed_over.items()}


NAMINGS = [  # the files of field f, its name, its well and its channels
    ("TimePoint_{t}/ZStep_{z}/my plate_B03_s{f}_w{c}" + ID.format("{c}") + ".tif",
     "my plate_B03_s2", "B03", "w1 w2"),
    ("plate_t{t}_AB12_s{f}_w{c}_z{z}.TIF", "plate_AB12_s2", "AB12", "w1 w2"),
    ("Images/r02c03f0{f}p0{z}-ch{c}sk{t}fk1fl1.tiff", "r02c03f02", "B03", "ch1 ch2"),
    ("P1_B03_T000{t}F00{f}L01A0{c}Z0{z}C0{c}.tif", "P1_B03F002L01", "B03", "C01 C02"),
    ("W0014F000{f}T000{t}Z00{z}C{c}.tif", "W0014F0002", "", "C1 C2"),
    ("scan_Plate_R_p0{t}_z0{z}_0_B03f0{f}d{c}.TIF", "scan_Plate_R_0_B03f02", "B03", "d1 d2"),
    ("XY0{f}/T000{t}/10X_T000{t}_XY0{f}_00001_Z00{z}_CH{c}.tif", "10X_XY02_00001", "", "CH1 CH2"),
    ("Pos{f}/img_channel00{c}_position00{f}_time00000000{t}_z00{z}.tif",
     "position002", "", "channel001 channel002"),
    ("B3-Site_{f}/img_00000000{t}_dye_{c}_00{z}.tif", "B3-Site_2", "B03", "dye_1 dye_2"),
]  # fmt: skip


@pytest.mark.parametrize(("template", "name", "well", "channels"), NAMINGS)
def test_an_instruments_files_are_put_together(tmp_path, template, name, well, channels):
    def file(f, t, z, c):
        return template.format(f=f + 1, t=t + 1, z=z + 1, c=c + 1)

    write(tmp_path, *(file(*place) for place in np.ndindex(2, 2, 3, 2)))
    found = find_images(tmp_path)
    assert len(found) == 2 and not found.passed_over
    assert found[name].well == well
    image = pickle.loads(pickle.dumps(found[name])).read(lazily=True)
    assert (image.axes, image.channel_labels) == ("TZCYX", tuple(channels.split()))
    whole = np.reshape([noise(file(1, *place)) for place in np.ndindex(2, 3, 2)], image.data.shape)
    for window in (np.s_[:], np.s_[1, ::2, 1:, 3:9, ::5]):
        np.testing.assert_array_equal(image.data[window], whole[window])
    assert find_joined(found[name].path).parts == found[name].parts
    before = found[name].fingerprint()
    os.utime(tmp_path / file(1, 1, 2, 1), (1, 1))
    assert found[name].fingerprint() != before


def test_ordinary_names_stay_apart(tmp_path):
    names = [
        "A02_s1",
        "A02_s2",
        "mouse_w1",
        "mouse_w2",
        "x_t01",
        "x_t02",
        "y_Z01",
        "y_Z02",
        "z_ch1",
    ]
    write(tmp_path, *(f"{name}.tif" for name in names))
    found = find_images(tmp_path)
    assert list(found) == names
    assert [file.well for file in found.values()] == ["A02"] * 2 + [""] * 7


@pytest.mark.parametrize(
    ("pattern", "files", "images"),
    [
        ("*_{channel}.tif", "a_1_GFP a_1_DAPI b_GFP b_DAPI", {"a_1": "CYX", "b": "CYX"}),
        ("{channel}/*", "DAPI/a DAPI/b GFP/a GFP/b", {"a": "CYX", "b": "CYX"}),
        ("{well}-t{t}", "b2-t9 b2-t10 c2-t9 c2-t10 other",
         {"b2": "TYX", "c2": "TYX", "other": "YX"}),
        ("s_*{z}", "s_wt1 s_wt2 s_ko3 s_ko4", {"s": "ZYX", "s_": "ZYX"}),
        ("none", "A01_w1 A01_w2", {"A01_w1": "YX", "A01_w2": "YX"}),
        ("", "x_0001_DAPI x_0001_TRANS x_w1DAPI_s1 x_w2GFP_s1", {"x_0001": "CYX", "x_s1": "CYX"}),
    ],
)  # fmt: skip
def test_a_pattern_for_other_names(tmp_path, pattern, files, images):
    write(tmp_path, *(f"{name}.tif" for name in files.split()))
    found = find_images(tmp_path, fm.ImageSettings(name_pattern=pattern))
    assert {name: file.read().axes for name, file in found.items()} == images


@pytest.mark.parametrize(("pattern", "cause"), [("{x}_*", "needs"), ("q{t}", "fits none")])
def test_a_wrong_pattern(tmp_path, pattern, cause):
    write(tmp_path, "a1.tif", "a2.tif")
    with pytest.raises(fm.InputError, match=cause):
        find_images(tmp_path, fm.ImageSettings(name_pattern=pattern))


def test_the_summary_suggests_a_pattern(tmp_path):
    write(tmp_path, "a/x-DAPI.tif", "a/x-GFP.tif", "b/y.tif")
    assert find_images(tmp_path).summary() == (
        "Found 3 images of 1 channel in 2 folders. If x-DAPI and x-GFP are channels of one "
        "image, set the name pattern to *-{channel}."
    )


def test_stacks_and_tinted_pictures_as_channels(tmp_path):
    stack = np.stack([noise(name) for name in "abc"])
    for channel in (1, 2):
        path = tmp_path / f"stack_CH{channel}.tif"
        tifffile.imwrite(path, stack + channel, imagej=True, metadata={"axes": "ZYX"})
        write(
            tmp_path,
            f"tint_CH{channel}.tif",
            pixels=noise("a")[..., None] * np.eye(3, dtype="u2")[channel],
        )
    write(tmp_path, "tint_Overlay.tif")
    (tmp_path / "_B03").touch()
    found = find_images(tmp_path)
    np.testing.assert_array_equal(found["stack"].read().data, np.stack([stack + 1, stack + 2], 1))
    np.testing.assert_array_equal(found["tint"].read().planes(), [noise("a")] * 2)
    assert (reasons(found)["tint_Overlay.tif"], found["tint"].well) == ("overlay", "B03")


def test_missing_files_are_named(tmp_path):
    files = [f"r01c01f0{f}p0{z}-ch{c}sk{t}fk1fl1.tiff" for f, z, c, t in np.ndindex(6, 3, 2, 3)]
    absent = ("f00p02-ch1sk2", "f01p01-ch1sk0", "f02p01", "f03p00-ch0", "f03p01-ch0", "f03p02-ch0")
    write(tmp_path, *(name for name in files if not any(part in name for part in absent)))
    write(tmp_path, "r01c01f04p01-ch1sk1fk1fl1.tiff", pixels=noise("a")[:9])
    (tmp_path / "r01c01f02p01-ch0sk0fk1fl1.tiff").write_bytes(b"")
    stopped, gap, planes, channel, size, whole = find_images(tmp_path).values()
    assert stopped.read().grid[0] == 2 and "2 whole frame(s) of the 3" in stopped.read().warnings[0]
    assert not whole.read().warnings
    for file, cause in [
        (gap, "lacks the file of time point 0, plane 1, channel ch1"),
        (planes, "lacks the file of time point 0, plane 1"),
        (channel, "no file of the channel ch0"),
        (size, "another size"),
    ]:
        with pytest.raises(fm.InputError, match=cause):
            file.read()
    assert find_images(tmp_path, fm.ImageSettings(channels=["ch1"]))["r01c01f03"].problem == ""


def metaseries(channel, z, minute):
    props = [
        ("spatial-calibration-state", "bool", "on"),
        ("spatial-calibration-x", "float", 0.65),
        ("spatial-calibration-y", "float", 0.65),
        ("spatial-calibration-units", "string", "um"),
        ("_IllumSetting_", "string", channel),
        ("z-position", "float", 100 + 2 * z),
        ("acquisition-time-local", "time", f"20240131 10:{minute:02}:00.000"),
    ]
    inner = "".join(f'<prop id="{a}" type="{b}" value="{c}"/>' for a, b, c in props)
    return {
        "software": "MetaSeries",
        "description": f"<MetaData><PlaneInfo>{inner}</PlaneInfo></MetaData>",
    }


def test_an_imagexpress_plate(tmp_path):
    for t in (1, 2):
        for z in (1, 2, 3):
            write(
                tmp_path, f"TimePoint_{t}/ZStep_{z}/P1_E08_w1.tif", **metaseries("DAPI", z, 5 * t)
            )
        write(tmp_path, f"TimePoint_{t}/P1_E08_w2.tif", **metaseries("TL", 0, 5 * t))
        write(
            tmp_path,
            f"TimePoint_{t}/P1_E08_w1.tif",
            f"TimePoint_{t}/P1_E08_w1_thumb{ID.format(0)}.tif",
        )
    (tmp_path / "P1.HTD").touch()
    found = find_images(tmp_path, fm.ImageSettings(channels=["w2"]))
    image = found["P1_E08"].read()
    assert (image.grid, image.chosen, image.pixel_size) == ((2, 3, 24, 32), (1,), (0.65, 0.65))
    assert (image.z_step, image.frame_interval) == (2, 300)
    assert found.summary() == (
        "Found 1 image of 2 channels (DAPI, TL) in 1 well, put together from 8 files by "
        "ImageXpress names. Passed over 1 other file (P1.HTD), 2 projections of a stack "
        f"(P1_E08_w1.tif, ...), 2 thumbnails (P1_E08_w1_thumb{ID.format(0)}.tif, ...)."
    )


def test_what_operetta_and_yokogawa_state_beside_their_files(tmp_path):
    images = records = ""
    for t, z, c in np.ndindex(2, 2, 2):
        first, second = (
            f"r01c01f01p0{z}-ch{c}sk{t}fk1fl1.tiff",
            f"p_A01_T000{t}F001L01A01Z0{z}C0{c}.tif",
        )
        write(tmp_path, first, second)
        time = f"2024-01-31T1{t}:00:00.1234567+01:00"
        images += (
            f"<Image><URL>{first}</URL><ChannelID>{c}</ChannelID><AbsTime>{time}</AbsTime>"
            f'<PositionZ Unit="m">{3 * z}E-06</PositionZ></Image>'
        )
        stated = f'b:Ch="{c}" b:Z="{3 * z}" b:Time="{time}"'
        records += f"<b:MeasurementRecord {stated}>{second}</b:MeasurementRecord>"
    size = "".join(f'<ImageResolution{a} Unit="m">6.5E-07</ImageResolution{a}>' for a in "XY")
    entries = "".join(
        f'<Entry ChannelID="{c}"><ChannelName>{name}</ChannelName>{size}</Entry>'
        for c, name in enumerate(["HOECHST 33342", "EGFP"])
    )
    (tmp_path / "Index.xml").write_text(f'<a xmlns="h"><Map>{entries}</Map>{images}</a>')
    (tmp_path / "MeasurementData.mlf").write_text(f'<b:a xmlns:b="y">{records}</b:a>')
    (tmp_path / "MeasurementDetail.mrf").write_text(
        '<b:a xmlns:b="y"><b:MeasurementChannel b:Ch="0" b:HorizontalPixelDimension="0.65" '
        'b:VerticalPixelDimension="0.65"/></b:a>'
    )
    yokogawa, operetta = (file.read() for file in find_images(tmp_path).values())
    assert operetta.channel_labels == ("HOECHST 33342", "EGFP")
    for image in (yokogawa, operetta):
        assert (image.pixel_size, image.z_step, image.frame_interval) == ((0.65, 0.65), 3, 3600)


def test_micro_managers_planes_state_their_channel_and_time(tmp_path):
    for t, c in np.ndindex(3, 2):
        stated = {"Channel": ["GFP", "DAPI"][c], "PixelSizeUm": 0.3, "ElapsedTime-ms": 500 * t}
        name = f"Default/img_channel00{c}_position000_time00000000{t}_z000.tif"
        write(tmp_path, name, extratags=[(51123, "s", 0, json.dumps(stated), True)])
    (image,) = (file.read() for file in find_images(tmp_path).values())
    assert image.channel_labels == ("GFP", "DAPI")
    assert (image.pixel_size, image.frame_interval) == ((0.3, 0.3), 0.5)


def test_an_evos_well_is_counted_once(tmp_path):
    write(
        tmp_path, *(f"s_Plate_{kind}_p00_0_A01f00d0.TIF" for kind in ("R", "D", "M", "TR", "TM1"))
    )
    write(tmp_path, "s_Plate_D_p00_0_A02f00d0.TIF")
    assert list(find_images(tmp_path)) == ["s_Plate_D_p00_0_A02f00d0", "s_Plate_R_p00_0_A01f00d0"]


@pytest.mark.parametrize(
    "mask",
    [
        "images/a_cp_masks.png",
        "images/A_Simple Segmentation.tif",
        "images/mask_a.tif",
        "images/a_nuclei.tif",
        "images/a.png",
        "masks/other name.tif",
        "drawn by Jo/a.tif",
    ],
)
def test_masks_are_known(tmp_path, mask):
    write(tmp_path, "images/a.tif")
    write(tmp_path, mask, pixels=LABELS)
    found = find_images(tmp_path)
    assert (list(found), found.passed_over) == (["a"], {tmp_path / mask: "mask"})
    assert len(find_images(tmp_path / mask)) == 1
    write(tmp_path, mask)  # an image of that name is an image
    assert len(find_images(tmp_path)) == 2


def test_our_own_labels_are_known_under_any_name(tmp_path):
    write(tmp_path, "a.tif")
    for name in ("b.tif", "c.ome.tif", "d.zarr"):
        fm.write_labels(LABELS, tmp_path / name)
    assert list(find_images(tmp_path)) == ["a"]


def test_overlays_need_their_image(tmp_path):
    write(tmp_path, "a_DAPI.tif", "a_merge.tif", "b_merge.tif", "thumbnails/a_DAPI.png")
    write(tmp_path, "a_DAPI_flows.tif")
    found = find_images(tmp_path)
    assert list(found) == ["a_DAPI", "b_merge"]
    assert set(found.passed_over.values()) == {"overlay", "thumbnail", "result of another program"}


def test_the_overlay_of_exported_channels(tmp_path):
    write(tmp_path, "Series3_ch00.tif", "Series3_ch01.tif", "Series3.tif")
    found = find_images(tmp_path)
    assert (len(found["Series3"].parts), reasons(found)) == (2, {"Series3.tif": "overlay"})


def test_a_condition_may_be_called_like_a_folder_of_masks(tmp_path):
    for name in ("GT/a.jpg", "WT/b.jpg"):
        (tmp_path / name).parent.mkdir()
        PIL.Image.fromarray(noise(name).astype(np.uint8)).save(tmp_path / name)
    assert list(find_images(tmp_path)) == ["a", "b"]


def test_results_among_the_images(tmp_path):
    write(tmp_path, "a.tif", "labels/a.tif", "day/b.tif", "day/labels/b.tif", "out/labels/c.tif")
    for folder in (".", "day", "out"):
        (tmp_path / folder / "run.json").write_text('{"program": "napari-flim-mbnet"}')
    assert list(find_images(tmp_path)) == list(find_images(tmp_path / "**/*.tif")) == ["a", "b"]


@pytest.mark.parametrize("name", ["c.ims", "c.VSI", "c.bif", "c.nii.gz", "c.heic"])
def test_a_format_that_cannot_be_read_is_a_failure(tmp_path, name):
    write(tmp_path, "a.tif", name)
    found = find_images(tmp_path)
    assert f"1 more cannot be read ({name})" in found.summary()
    with pytest.raises(fm.InputError, match=f"{name}.*(OME-TIFF|as TIFF)"):
        list(found.values())[1].read()


@pytest.mark.skipif(sys.platform == "win32", reason="it names the cause in other words")
def test_a_folder_that_may_not_be_read_is_a_failure(tmp_path, monkeypatch):
    write(tmp_path, "a/x.tif", "b/y.tif")
    iterdir = Path.iterdir

    def guarded(folder):  # root may read anything
        if folder.name == "b":
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", guarded)
    with pytest.raises(fm.InputError, match=r"b cannot be searched \(Permission denied"):
        find_images(tmp_path)["b"].read()


FOLDERS = ["", "", "day/", "masks/", ".git/", "TimePoint_1/", "TimePoint_2/ZStep_1/", "é [1]/"]
STEMS = ["a", "A", "a_masks", "a_thumb", "a_CH1", "a_CH2", "A01_w1", "A01_w2", "A01_w1_thumb", ".a"]
SUFFIXES = [".tif", ".tif", ".png", ".ims", ".txt", ".czi"]
FILES = st.tuples(*map(st.sampled_from, (FOLDERS, STEMS, SUFFIXES))).map("".join)


@given(st.dictionaries(FILES, st.booleans(), max_size=12), st.sampled_from(["", "**/*"]))
def test_every_file_ends_in_one_image_or_is_passed_over(tmp_path_factory, files, pattern):
    root = tmp_path_factory.mktemp("folder")
    for name, is_mask in {**files, "plain.tif": False}.items():
        write(root, name, pixels=LABELS if is_mask else None)
    found = find_images(root / pattern)
    used = [path for file in found.values() for path in file.paths]
    for path in filter(Path.is_file, root.rglob("*")):
        if pattern and "/." in f"/{path.relative_to(root).as_posix()}":
            continue  # a star matches no hidden name
        passed = sum(own in found.passed_over for own in (path, *path.parents))
        assert used.count(path) + passed == 1, path
    assert "plain" in found and "\n" not in found.summary()
