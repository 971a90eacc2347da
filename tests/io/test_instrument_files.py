"""Single files as instruments and other programs write them."""

import json

import numpy as np
import pytest
import tifffile
import zarr

import napari_flim_mbnet as fm
from napari_flim_mbnet.io.folders import find_images

PLANES = np.random.default_rng(0).integers(100, 4000, (3, 64, 80), np.uint16)
RGB = np.random.default_rng(0).integers(100, 250, (64, 80, 3), np.uint8)
OME = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'


def write(path, pixels, description, **options):
    options = {"photometric": "minisblack", "metadata": None} | options
    tifffile.imwrite(path, pixels, description=description, **options)


def ome_image(places, z=1, t=1, name="run"):
    """Each place is a plane's z, t, file and page."""
    data = "".join(
        f'<TiffData FirstZ="{own_z}" FirstT="{own_t}" IFD="{page}" PlaneCount="1">'
        f'<UUID FileName="{file}">urn:uuid:{file}</UUID></TiffData>'
        for own_z, own_t, file, page in places
    )
    return (
        f'<Image Name="{name}"><Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="80" SizeY="64" '
        f'SizeC="1" SizeZ="{z}" SizeT="{t}">{data}</Pixels></Image>'
    )


@pytest.mark.parametrize("holder", ["z1.ome.tif", "s.companion.ome", None])
def test_an_ome_tiff_over_several_files(tmp_path, holder):
    image = ome_image([(z, 0, f"z{z}.ome.tif", 0) for z in range(3)], z=3)
    if holder == "s.companion.ome":
        (tmp_path / holder).write_text(f'{OME} UUID="urn:uuid:s">{image}</OME>')
    for z, name in enumerate(f"z{z}.ome.tif" for z in range(3)):
        inner = image if holder in (name, None) else f'<BinaryOnly MetadataFile="{holder}"/>'
        write(tmp_path / name, PLANES[z], f'{OME} UUID="urn:uuid:{name}">{inner}</OME>')
    found = find_images(tmp_path)
    assert (list(found), found.passed_over) == (["z0"], {})
    np.testing.assert_array_equal(found["z0"].read().data, PLANES)
    np.testing.assert_array_equal(fm.read_image(tmp_path / "z2.ome.tif").data, PLANES)
    before = found["z0"].fingerprint()
    (tmp_path / "z2.ome.tif").unlink()
    assert found["z0"].fingerprint() != before
    with pytest.raises(fm.InputError, match=r"z2\.ome\.tif, which is missing"):
        find_images(tmp_path)["z0"].read()


def test_renamed_micro_manager_stacks(tmp_path):
    alone = ome_image([(0, t, "run_MMStack.ome.tif", t) for t in range(3)], t=3)
    write(tmp_path / "alone.ome.tif", PLANES, f"{OME}>{alone}</OME>")
    both = "".join(ome_image([(0, 0, f"Pos{n}.ome.tif", 0)], name=f"Pos{n}") for n in (0, 1))
    for number, name in enumerate(["control", "drug"]):
        tag = (51123, "s", 0, json.dumps({"FileName": f"Pos{number}.ome.tif"}), True)
        write(tmp_path / f"{name}.ome.tif", PLANES[number], f"{OME}>{both}</OME>", extratags=[tag])
    found = find_images(tmp_path)
    assert list(found) == ["alone", "control_s1_Pos0", "drug_s2_Pos1"]
    for file, pixels in zip(found.values(), [PLANES, *PLANES], strict=False):
        np.testing.assert_array_equal(file.read().data, pixels)


def test_a_time_lapse_that_was_stopped(tmp_path):
    places = [(page % 2, page // 2, "a.ome.tif", page) for page in range(5)]
    pages = PLANES[[0, 1, 2, 0, 1]]
    write(tmp_path / "a.ome.tif", pages, f"{OME}>{ome_image(places, z=2, t=10)}</OME>")
    image = fm.read_image(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(image.data, pages[:4].reshape(2, 2, 64, 80))
    assert "2 whole frame(s) of the 10" in image.warnings[0]
    write(tmp_path / "a.ome.tif", pages, f"{OME}>{ome_image(places[1:], z=2, t=10)}</OME>")
    with pytest.raises(fm.InputError, match="planes are missing"):
        fm.read_image(tmp_path / "a.ome.tif")


def test_pictures_of_the_slide_are_no_scenes(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for name in ("slide.ndpi", "macro image", "macro mask image"):
            file.write(RGB, metadata={"Name": name})
    images = "".join(
        f'<image name="i{page}"><pixels><dimension r="0" ifd="{page}"/></pixels>'
        f'<view sizeX="{side}" sizeY="{side}"/></image>'
        for page, side in enumerate([9000, 100])
    )
    slide = f'<scn xmlns="s"><collection sizeX="9000" sizeY="9000">{images}</collection></scn>'
    for name, first, description in [("b.scn", RGB[::-1], slide), ("c.tif", RGB[::4, ::4], None)]:
        with tifffile.TiffWriter(tmp_path / name) as file:
            file.write(first, description=description, metadata=None)
            file.write(RGB, metadata=None)
    found = find_images(tmp_path)
    assert list(found) == ["a", "b", "c"]
    for file in found.values():
        np.testing.assert_array_equal(file.read().data, RGB)


def test_what_would_be_read_wrongly_is_refused(tmp_path):
    tags = {"software": "ScanOutputManager", "extratags": [(700, 1, 2, b"<>", True)]}
    write(tmp_path / "ventana.tif", RGB, "level=0 mag=40", photometric="rgb", **tags)
    write(tmp_path / "lab.tif", RGB, None, photometric="cielab")
    for name, cause in [("ventana.tif", "overlap.*OME-TIFF"), ("lab.tif", "CIELAB.*RGB")]:
        with pytest.raises(fm.InputError, match=cause):
            fm.read_image(tmp_path / name)


@pytest.mark.parametrize("damage", ["short", "zeroed"])
@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzw"},
        {"compression": "lzw", "predictor": True},
        {"compression": "lzw", "tile": (32, 80)},
        {"compression": "packbits"},
        {"compression": "zlib"},
        {"compression": "jpeg"},
    ],
)
def test_a_damaged_strip_is_refused(tmp_path, options, damage):
    path = tmp_path / "a.tif"
    pixels = RGB if options["compression"] == "jpeg" else np.pad(PLANES[0, 8:], [(0, 8), (0, 0)])
    tifffile.imwrite(path, pixels, **options)
    np.testing.assert_array_equal(fm.read_image(path).data, tifffile.imread(path))
    with tifffile.TiffFile(path, mode="r+") as file:
        page = file.pages.first
        *others, last = page.databytecounts
        if damage == "short":
            page.tags[325 if page.is_tiled else 279].overwrite((*others, last // 2))
        else:
            file.filehandle.seek(page.dataoffsets[-1] + last // 2)
            file.filehandle.write(bytes(last - last // 2))
    with pytest.raises(fm.InputError, match=r"a\.tif cannot be read"):
        fm.read_image(path)


@pytest.mark.parametrize(
    ("stated", "dots"),
    [
        ({"unit": "micrometers"}, 2),
        ({"unit": "micrometre"}, 2),
        ({"unit": "um", "yunit": "nm"}, 0.002),
    ],
)
def test_imagejs_units(tmp_path, stated, dots):
    tifffile.imwrite(
        tmp_path / "a.tif", PLANES[0], imagej=True, resolution=(2, dots), metadata=stated
    )
    assert fm.read_image(tmp_path / "a.tif").pixel_size == (0.5, 0.5)


def test_imagejs_signed_pixels(tmp_path):
    write(tmp_path / "a.tif", PLANES[0] + 32000, "ImageJ=1.54f\ncf=0\nc0=-32768.0\nc1=1.0\n")
    np.testing.assert_array_equal(fm.read_image(tmp_path / "a.tif").data, PLANES[0] - 768.0)


@pytest.mark.parametrize(
    ("kind", "stated"),
    [
        ("imagej", {"finterval": 1.5, "tunit": "min"}),
        ("imagej", {"finterval": 90}),
        ("ome", {"TimeIncrement": 90000, "TimeIncrementUnit": "ms"}),
        ("ome", {"TimeIncrement": 1, "Plane": {"DeltaT": [2.0, 92.0, 182.0]}}),
    ],
)
def test_the_frame_interval(tmp_path, kind, stated):
    options = {kind: True, "photometric": "minisblack", "metadata": {"axes": "TYX", **stated}}
    tifffile.imwrite(tmp_path / "a.tif", PLANES, **options)
    assert fm.read_image(tmp_path / "a.tif").frame_interval == 90
    assert fm.read_image(tmp_path / "a.tif", frame_interval=5).frame_interval == 5


def test_qptiff_channel_names(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.qptiff") as file:
        for plane, name in zip(PLANES, ["DAPI", "Opal 520", "Opal 690"], strict=True):
            description = f"<Description><Name>{name}</Name></Description>"
            file.write(plane, description=description, software="PerkinElmer-QPI", metadata=None)
    image = fm.read_image(tmp_path / "a.qptiff", channels=["Opal 520"])
    np.testing.assert_array_equal(image.planes(), PLANES[1:2])


def test_lif_channels_are_named_for_their_dye(data):
    image = fm.read_image(data / "formats/xz-example.lif", channels=["red"])
    assert (image.channel_labels, image.chosen) == (("FITC", "TRITC"), (1,))
    assert image.frame_interval == pytest.approx(0.53)


def test_a_czi_from_a_colour_camera_that_was_stopped(tmp_path):
    from pylibCZIrw import czi

    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for t, c in list(np.ndindex(2, 2))[:3]:
            file.write(RGB * np.eye(3, dtype=np.uint8)[c], plane={"T": t, "C": c})
    image = fm.read_image(tmp_path / "a.czi")
    np.testing.assert_array_equal(image.planes(), [RGB[..., 0], RGB[..., 1]])
    assert "1 whole frame(s) of the 2" in image.warnings[0]


@pytest.mark.parametrize("stated", [{}, {"axes": list("tczyx")}])
def test_early_ome_zarr(tmp_path, stated):
    group = zarr.create_group(tmp_path / "a.zarr", zarr_format=2)
    nested = {"name": "v2", "separator": "/"}
    group.create_array("0", data=PLANES[None, :, None], chunk_key_encoding=nested)
    group.attrs["multiscales"] = [{"datasets": [{"path": "0"}], **stated}]
    header = json.loads((tmp_path / "a.zarr/0/.zarray").read_text())
    del header["dimension_separator"]
    (tmp_path / "a.zarr/0/.zarray").write_text(json.dumps(header))
    np.testing.assert_array_equal(fm.read_image(tmp_path / "a.zarr").planes(), PLANES)


def test_a_plain_zarr_array(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=RGB)
    np.testing.assert_array_equal(
        fm.read_image(tmp_path / "a.zarr").planes(), RGB.transpose(2, 0, 1)
    )


def test_a_field_of_a_plate_is_read_without_the_others(tmp_path):
    plate = zarr.create_group(tmp_path / "p.zarr", zarr_format=2)
    plate.attrs["plate"] = {"wells": [{"path": "A/1"}, {"path": "B/12"}]}
    for well, plane in zip(("A/1", "B/12"), PLANES, strict=False):
        plate.create_group(well).attrs["well"] = {"images": [{"path": "0"}]}
        field = plate.create_group(f"{well}/0")
        field.create_array("0", data=plane)
        field.attrs["multiscales"] = [{"axes": ["y", "x"], "datasets": [{"path": "0"}]}]
    _, second = find_images(tmp_path).values()
    before = second.fingerprint()
    (tmp_path / "p.zarr/A/1/.zattrs").write_text("damaged")
    assert (second.well, second.fingerprint()) == ("B12", before)
    np.testing.assert_array_equal(second.read().data, PLANES[1])
