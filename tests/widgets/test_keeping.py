import shutil

import numpy as np
import tifffile
from scenes import cells

import napari_flim_mbnet as fm
from napari_flim_mbnet.io import projects
from napari_flim_mbnet.widgets import recent

SCENE = cells()


def test_a_layer_from_no_file_is_saved_with_its_marks(counted):
    counted.session.keeper.wait()
    counted.viewer.layers.clear()
    counted.do(counted.session.browser.open, None)
    assert not counted.session.work.sheets
    assert counted.do(counted.session.browser.open, recent.recent_projects()[0]) == "Count: 12 in a"
    np.testing.assert_array_equal(counted.viewer.layers["a"].data, SCENE.pixels)
    np.testing.assert_array_equal(counted.layer("markers").data, SCENE.markers().points)


def test_images_that_moved_without_the_project_are_found_again(user, tmp_path):
    session, old, new = user.session, tmp_path / "one/images", tmp_path / "two/images"
    old.mkdir(parents=True)
    tifffile.imwrite(old / "a.tif", SCENE.pixels)
    user.do(session.browser.open, old)
    assert [path.name for path in old.iterdir()] == ["a.tif"]
    (tmp_path / "desk").mkdir()
    user.do(session.save_as, tmp_path / "desk/mine.flimproj")
    user.mark(SCENE.markers())
    shutil.move(old.parent, new.parent)
    user.do(session.browser.open, tmp_path / "desk/mine.flimproj")
    assert "Find moved images" in user.panel.hint.text()
    assert "holds no" in user.do(user.panel.header.find_moved, tmp_path / "desk")
    assert user.do(user.panel.header.find_moved, new).startswith("Count: 12 in a. Found 1")


def test_no_save_is_lost_or_replaces_anothers(counted, tmp_path):
    session, path = counted.session, tmp_path / "p.flimproj"
    counted.do(session.save_as, path)
    session.keeper.wait()
    path.unlink()
    path.write_bytes(b"from another window")
    counted.click((3, 3))
    session.keeper.wait()
    assert path.read_bytes() == b"from another window"
    assert len(projects.load_project(session.keeper.path).entries[0].notes.clicks) == 13

    counted.do(session.save_as, path / "no folder.flimproj")
    session.keeper.wait()
    assert "your work is kept elsewhere" in counted.wait()
    assert session.keeper.path.is_relative_to(recent.data_folder())


def folder_of(path, **scenes):
    path.mkdir(parents=True)
    for name, scene in scenes.items():
        tifffile.imwrite(path / f"{name}.tif", scene.pixels)
    return path


def test_stray_clicks_and_other_folders_cost_no_model_and_no_results(user, tmp_path):
    session, run = user.session, user.panel.run
    fm.save_model(fm.learn([(SCENE.pixels, SCENE.markers())]), tmp_path / "m")
    first, second = folder_of(tmp_path / "one", a=SCENE), folder_of(tmp_path / "two", b=cells(1, 9))
    user.do(session.browser.open, first)
    user.do(user.panel.header.load, tmp_path / "m")
    loaded = session.setup.models["flim"]
    user.mark(fm.Markers.from_points([SCENE.centres()[0], (40, 40)], ["object", "background"]))
    assert session.setup.models["flim"] is not loaded
    user.key("u")
    assert (user.key("u"), session.setup.models["flim"]) == ("Count: 12 in a", loaded)

    assert "Counted 12" in user.press(run.run_button)
    run.images.setText(str(second))
    assert "Counted 9" in user.press(run.run_button)
    assert "a,12" in (tmp_path / "one results/counts.csv").read_text()
    assert user.do(session.browser.open, second, True) == "Count: 9 in b"
    assert user.do(session.browser.open, first) == "Count: 12 in a"


def test_dropped_files_are_all_counted_and_their_folder_leads_to_their_marks(user, tmp_path):
    folder = folder_of(tmp_path / "images", a=cells(1, count=9), b=SCENE)
    user.viewer.open([folder / "a.tif", folder / "b.tif"], plugin="napari")
    user.mark(SCENE.markers())
    assert "Counted 21 objects in 2 images" in user.press(user.panel.run.run_button)
    user.viewer.layers.clear()
    assert user.do(user.session.browser.open, folder) == "Count: 12 in b"

    user.session.keeper.wait()
    (folder / "b.tif").rename(folder / "renamed.tif")
    user.do(user.session.browser.open, folder)
    assert [sheet.name for sheet in user.session.work.marked()] == ["renamed"]


def test_an_unreadable_image_or_project_leaves_no_other_on_show(user, tmp_path):
    folder = folder_of(tmp_path / "images", a=SCENE)
    (folder / "b.tif").write_bytes(b"no picture")
    (folder / "counting.flimproj").write_bytes(b"no project")
    assert "This is a new project" in user.do(user.session.browser.open, folder)
    assert user.mark(SCENE.markers()) == "Count: 12 in a"
    assert "b.tif cannot be read" in user.press(user.panel.header.next_button)
    assert not user.viewer.layers
    assert (folder / "counting.flimproj").read_bytes() == b"no project"
