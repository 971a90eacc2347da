import unicodedata

import pytest

import napari_flim_mbnet as fm
from napari_flim_mbnet.io.folders import find_images, folded
from napari_flim_mbnet.io.labels.markers import find_markers


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_sub_folders_are_searched_also_with_an_image_on_top(tmp_path):
    make(tmp_path, "day 1/a.tif", "day 1/b.tif", "day 2/deep/a.tif", "day 2/c.zarr/0/d.png")
    make(
        tmp_path, ".trash/e.tif", "__MACOSX/f.tif", "out/run.json", "out/labels/a.tif", "notes.txt"
    )
    (tmp_path / "out/run.json").write_text('{"program": "napari-flim-mbnet"}')
    assert list(find_images(tmp_path)) == ["day 1/a.tif", "b", "c", "day 2/deep/a.tif"]
    make(tmp_path, "top.png")
    assert list(find_images(tmp_path)) == ["day 1/a.tif", "b", "c", "day 2/deep/a.tif", "top"]


def test_links_that_loop_or_repeat(tmp_path):
    make(tmp_path, "a/x.tif")
    (tmp_path / "a/back").symlink_to(tmp_path)
    (tmp_path / "a/x.png").symlink_to(tmp_path / "a/x.tif")
    assert list(find_images(tmp_path)) == ["x.png", "x.tif"]


def test_odd_names(tmp_path):
    decomposed = unicodedata.normalize("NFD", "é, (1) [x]")
    folder = tmp_path / "run [2]"
    make(folder, f"{decomposed}.png", "m/É, (1) [x].csv", "~$a.png")
    for source in (folder, folder / "*.png", folder / f"{decomposed}.png"):
        assert list(find_images(source)) == [decomposed]
    assert find_markers([decomposed], folder / "m")


def test_no_two_images_share_a_name(tmp_path):
    decomposed = unicodedata.normalize("NFD", "é")
    make(tmp_path, "b.png", "B.png", "b.tif", "b.png.tif", "é.png", f"{decomposed}.png")
    assert len({folded(name) for name in find_images(tmp_path)}) == len(list(tmp_path.iterdir()))


def test_only_cell_counter_xml_is_a_marker_file(tmp_path):
    make(tmp_path, "a.csv")
    (tmp_path / "a.xml").write_text("<annotation/>")
    (tmp_path / "CellCounter_b.xml").write_text("<CellCounter_Marker_File/>")
    found = find_markers(["a", "b"], tmp_path)
    assert [path.name for path in found.values()] == ["a.csv", "CellCounter_b.xml"]


def test_nothing_found(tmp_path):
    for source, cause in [(tmp_path, "holds"), (tmp_path / "no/*.tif", "matches")]:
        with pytest.raises(fm.InputError, match=f"{cause} no image"):
            find_images(source)
