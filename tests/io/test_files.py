import json

import imagecodecs
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import safetensors.numpy
import tifffile
from scenes import cells

import napari_flim_mbnet as fm
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.io.container import checksum
from napari_flim_mbnet.io.folders import find_images
from napari_flim_mbnet.io.labels.boxes import rows_of_images
from napari_flim_mbnet.io.labels.markers import find_markers
from napari_flim_mbnet.io.tables import read_table, write_table

CLEAN = "index,axis-0,axis-1,label\n0,3.4,5.6,cell\n1,7.0,1.0,background\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "My clicks,,,\n\n" + CLEAN.replace("\n1", "\n,,,\n1") + "\n\n",
        'Label, Axis-1, Axis-0\n"cell", 5.6, 3.4\nBackground , 1, 7\n',
        "axis-0,axis-1,axis-2,label\n0,3.4,5.6,cell\n0,7,1,background\n",
    ],
)
def test_points_as_people_save_them(tmp_path, text):
    (tmp_path / "a.CSV").write_bytes(text.encode())
    markers = fm.read_markers(tmp_path / "a.CSV")
    assert markers.points[:, -2:].tolist() == [[3, 6], [7, 1]]
    assert markers.labels.tolist() == ["cell", "background"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "", "no header"),
        ("a.csv", CLEAN.replace("label", "kind"), "label"),
        ("a.csv", CLEAN.replace("7.0", "seven"), "line 3"),
        ("a.csv", CLEAN.replace("cell", ""), "no label"),
        ("a.csv", CLEAN.replace(".", ","), "more cells"),
        ("a.csv", 'axis-0,axis-1,label\n"1,030",5,cell', "line 2.*fraction or thousands"),
        ("a.csv", "axis-0;axis-1;label\n1.030;5;cell", "line 2.*fraction or thousands"),
        ("a-seeds.txt", "2 9 9\n1 1 -1 0\n", "announces 2"),
        ("a-seeds.txt", "1 9 9\n9 1 -1 0\n", "seeds file"),
        ("a-seeds.txt", "1 9 9\n-1 1 -1 0\n", "negative"),
        ("a-seeds.txt", "0 999999 999999\n", "pixels"),
        ("a.png", "no picture", "cannot be read"),
    ],
)
def test_bad_marker_files_are_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(fm.InputError, match=f"{name}.*{cause}"):
        fm.read_markers(tmp_path / name)


@pytest.mark.parametrize(
    ("row", "point"),
    [
        ('"1,030.2",5,cell', [1030, 5]),
        ("1.030,2;5;cell", [1030, 5]),
        ("1\xa0030;5;cell", [1030, 5]),
        ("1,030;5;cell", [1, 5]),
        ("1.030;5.25;cell", [1, 5]),
    ],
)
def test_thousands_and_decimals(tmp_path, row, point):
    header = "axis-0;axis-1;label" if ";" in row else "axis-0,axis-1,label"
    (tmp_path / "a.csv").write_text(f"{header}\n{row}", "utf-8")
    assert fm.read_markers(tmp_path / "a.csv").points.tolist() == [point]


def test_an_accent_is_one_class_however_it_is_coded():
    assert set(fm.Markers.from_points([[0, 0]] * 2, ["\xe9", "e\u0301"]).labels) == {"\xe9"}


def test_seeds_and_label_images_agree(tmp_path):
    (tmp_path / "a-seeds.txt").write_text("3 9 7\n4 1 -1 1 0\n5 1 -1 1\n8 6 -1 0 0\n")
    painted = np.zeros((7, 9), np.uint8)
    painted[1, 4:6], painted[6, 8] = 1, 2
    palette = PIL.Image.fromarray(painted).convert("P")
    palette.putpalette([0, 0, 0, 255, 0, 0, 0, 0, 255])
    palette.save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "a.tif", painted.astype(np.float32))
    for name in ("a-seeds.txt", "a.png", "a.tif"):
        markers = fm.read_markers(tmp_path / name, ["egg"])
        assert markers.points.tolist() == [[1, 4], [1, 5], [6, 8]]
        assert markers.labels.tolist() == ["egg", "egg", "background"]
        assert (markers.ids.tolist(), markers.shape) == ([0, 0, 1], (7, 9))


def test_sixteen_bit_colour_keeps_its_depth(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 65535, (6, 7, 3), np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    np.testing.assert_array_equal(fm.read_image(tmp_path / "a.png").data, pixels)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "resolution": (2, 4), "metadata": {"axes": "CYX", "unit": "um"}},
        {"ome": True, "metadata": {"axes": "CYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25}},
    ],
)
def test_tiff_axes_and_pixel_size(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 6, 7), np.uint16), **options)
    image = fm.read_image(tmp_path / "a.tif")
    assert (image.planes().shape, image.pixel_size) == ((2, 6, 7), (0.25, 0.5))


def test_labels_past_16_bits_survive(tmp_path):
    labels = np.arange(300 * 300).reshape(300, 300)
    fm.write_labels(labels, tmp_path / "a.tif")
    np.testing.assert_array_equal(PIL.Image.open(tmp_path / "a.tif"), labels)


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    (tmp_path / "a").write_text("earlier")
    with pytest.raises(fm.InputError, match="No space"), replacing(tmp_path / "a") as file:
        file.write(b"half")
        raise OSError(28, "No space left")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "earlier")]


def test_text_in_tables_stays_text(tmp_path):
    names = ["=1+1", "-a", "'b", "007", 'é, "c"', "NA"]
    write_table(pd.DataFrame({"image": names, "n": -1}), tmp_path / "a.csv")
    assert "\n'=1+1,-1\n" in (tmp_path / "a.csv").read_text("utf-8")
    assert list(read_table(tmp_path / "a.csv", ["image"])["image"]) == names


@pytest.mark.parametrize(
    ("cells", "names", "expected"),
    [
        (["0", "1"], ["000", "001"], ["000", "001"]),
        (["dose_1.png", "dose_1.5", ""], ["dose_1"], ["dose_1"]),
        (["images/A.jpg", "images\\a.jpg", "a"], ["a"], ["a"] * 3),
        (["x/a.png", "y/a.png"], ["x/a.png", "y/a.png"], ["x/a.png", "y/a.png"]),
    ],
)
def test_rows_go_to_their_own_images(cells, names, expected):
    assert list(rows_of_images(pd.DataFrame({"image": cells}), names, "t")["image"]) == expected


def test_rows_of_two_folders_are_not_given_to_one_image():
    with pytest.raises(fm.InputError, match="either could be the image a"):
        rows_of_images(pd.DataFrame({"image": ["train/a.png", "test/a.png"]}), ["a"], "t")


def test_names_and_partners(tmp_path):
    for name in (
        "a.PNG",
        "b.png",
        "b.tif",
        "c.ome.tif",
        "._a.png",
        "Thumbs.db",
        "m/A.csv",
        "m/c-seeds.txt",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    names = list(find_images(tmp_path))
    assert names == ["a", "b.png", "b.tif", "c"]
    assert list(find_markers(names, tmp_path / "m")) == ["a", "c"]
    (tmp_path / "m/b.csv").touch()
    with pytest.raises(fm.InputError, match="several images"):
        find_markers(names, tmp_path / "m")


@pytest.fixture(scope="module", params=["default", "paper"])
def model(request):
    return fm.learn([(cells().pixels, cells().markers())], fm.FlimSettings.preset(request.param))


def test_a_model_comes_back_whole(model, tmp_path):
    fm.save_model(model, tmp_path / "m")
    loaded = fm.load_model(tmp_path / "m")
    assert checksum(loaded) == checksum(model)
    results = [fm.segment(m, cells(1).pixels) for m in (model, loaded)]
    np.testing.assert_array_equal(*(result.saliency for result in results))
    np.testing.assert_array_equal(*(result.labels for result in results))


def test_bad_model_files(model, tmp_path):
    fm.save_model(model, tmp_path / "m")
    whole = (tmp_path / "m").read_bytes()
    newer = {"napari-flim-mbnet": json.dumps({"format": 99, "model": {}})}
    for content, cause in [
        (whole[:-9], "cannot be read"),
        (whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], "damaged"),
        (b"", "cannot be read"),
        (safetensors.numpy.save({"a": np.zeros(1)}), "another program"),
        (safetensors.numpy.save({"a": np.zeros(1)}, newer), "Upgrade"),
    ]:
        (tmp_path / "m").write_bytes(content)
        with pytest.raises(fm.InputError, match=cause):
            fm.load_model(tmp_path / "m")


def test_a_plain_array_does_for_measuring_and_exporting(tmp_path):
    pixels = cells().pixels
    result = fm.segment(fm.load_model("nuclei"), pixels)
    fm.export_objects(result.labels, fm.measure(result, pixels), pixels, tmp_path / "a.geojson")
    assert len(json.loads((tmp_path / "a.geojson").read_text())["features"]) == result.count > 0
