import shutil

import numpy as np
import tifffile
from scenes import cells

import napari_flim_mbnet as fm
from napari_flim_mbnet.project.file_format import read_project_file
from napari_flim_mbnet.project.saving import recent

SCENE = cells()


def test_a_layer_from_no_file_is_saved_with_its_marks(counted):
    counted.workspace.autosave.wait()
    counted.viewer.layers.clear()
    counted.do(counted.browser.open, None)
    assert not counted.project.images
    assert counted.do(counted.browser.open, recent.recent_projects()[0]) == "12 objects"
    np.testing.assert_array_equal(counted.viewer.layers["a"].data, SCENE.pixels)
    np.testing.assert_array_equal(counted.layer("markers").data, SCENE.markers().points)


def test_images_that_moved_without_the_project_are_found_again(user, tmp_path):
    old, new = tmp_path / "one/images", tmp_path / "two/images"
    old.mkdir(parents=True)
    tifffile.imwrite(old / "a.tif", SCENE.pixels)
    user.do(user.browser.open, old)
    assert [path.name for path in old.iterdir()] == ["a.tif"]
    (tmp_path / "desk").mkdir()
    user.do(user.workspace.save_as, tmp_path / "desk/mine.flimproj")
    user.mark(SCENE.markers())
    shutil.move(old.parent, new.parent)
    user.do(user.browser.open, tmp_path / "desk/mine.flimproj")
    assert "Find moved images" in user.panel.hint.text()
    assert "holds no" in user.do(user.panel.header.find_moved, tmp_path / "desk")
    assert user.do(user.panel.header.find_moved, new).startswith("12 objects. Found 1")


def test_no_save_is_lost_or_replaces_anothers(counted, tmp_path):
    user, path = counted, tmp_path / "p.flimproj"
    counted.do(user.workspace.save_as, path)
    user.workspace.autosave.wait()
    path.unlink()
    path.write_bytes(b"from another window")
    counted.click((3, 3))
    user.workspace.autosave.wait()
    assert path.read_bytes() == b"from another window"
    assert len(read_project_file(user.workspace.autosave.path).entries[0].notes.clicks) == 13

    counted.do(user.workspace.save_as, path / "no folder.flimproj")
    user.workspace.autosave.wait()
    assert "your work is kept elsewhere" in counted.wait()
    assert user.workspace.autosave.path.is_relative_to(recent.data_folder())


def folder_of(path, **scenes):
    path.mkdir(parents=True)
    for name, scene in scenes.items():
        tifffile.imwrite(path / f"{name}.tif", scene.pixels)
    return path


def test_stray_clicks_and_other_folders_cost_no_model_and_no_results(user, tmp_path):
    run = user.panel.run
    fm.save_model(fm.learn([(SCENE.pixels, SCENE.markers())]), tmp_path / "m")
    first, second = folder_of(tmp_path / "one", a=SCENE), folder_of(tmp_path / "two", b=cells(1, 9))
    user.do(user.browser.open, first)
    user.do(user.panel.header.load, tmp_path / "m")
    loaded = user.project.setup.models["flim"]
    user.mark(fm.Markers.from_points([SCENE.centres()[0], (40, 40)], ["object", "background"]))
    assert user.project.setup.models["flim"] is not loaded
    user.key("u")
    assert user.key("u").startswith("12 objects")
    assert user.project.setup.models["flim"] is loaded

    assert "Counted 12" in user.press(run.run_button)
    run.images.setText(str(second))
    assert "Counted 9" in user.press(run.run_button)
    assert "a,12" in (tmp_path / "one results/counts.csv").read_text()
    assert user.do(user.browser.open, second, True) == "9 objects"
    assert user.do(user.browser.open, first) == "12 objects"


def test_dropped_files_are_all_counted_and_their_folder_leads_to_their_marks(user, tmp_path):
    folder = folder_of(tmp_path / "images", a=cells(1, count=9), b=SCENE)
    user.viewer.open([folder / "a.tif", folder / "b.tif"], plugin="napari")
    user.mark(SCENE.markers())
    assert "Counted 21 objects in 2 images" in user.press(user.panel.run.run_button)
    user.viewer.layers.clear()
    assert user.do(user.browser.open, folder) == "12 objects"

    user.workspace.autosave.wait()
    (folder / "b.tif").rename(folder / "renamed.tif")
    user.do(user.browser.open, folder)
    assert [image.name for image in user.project.marked()] == ["renamed"]


def test_an_unreadable_image_or_project_leaves_no_other_on_show(user, tmp_path):
    folder = folder_of(tmp_path / "images", a=SCENE)
    (folder / "b.tif").write_bytes(b"no picture")
    (folder / "counting.flimproj").write_bytes(b"no project")
    assert "This is a new project" in user.do(user.browser.open, folder)
    assert user.mark(SCENE.markers()) == "12 objects"
    assert "b.tif cannot be read" in user.press(user.panel.header.next_button)
    assert not user.viewer.layers
    assert (folder / "counting.flimproj").read_bytes() == b"no project"
