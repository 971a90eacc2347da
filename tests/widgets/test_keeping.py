import shutil

import numpy as np
import tifffile
from scenes import cells

from napari_flim_mbnet.io import projects
from napari_flim_mbnet.widgets import keeper

SCENE = cells()


def test_a_layer_from_no_file_is_saved_with_its_marks(counted):
    counted.session.keeper.wait()
    counted.viewer.layers.clear()
    counted.do(counted.session.browser.open, None)
    assert not counted.session.work.sheets
    assert counted.do(counted.session.browser.open, keeper.last_project()) == "Count: 12 in a"
    np.testing.assert_array_equal(counted.viewer.layers["a"].data, SCENE.pixels)
    np.testing.assert_array_equal(counted.layer("markers").data, SCENE.markers().points)


def test_images_that_moved_without_the_project_are_found_again(user, tmp_path):
    session, old, new = user.session, tmp_path / "one/images", tmp_path / "two/images"
    old.mkdir(parents=True)
    tifffile.imwrite(old / "a.tif", SCENE.pixels)
    user.do(session.browser.open, old)
    assert [path.name for path in old.iterdir()] == ["a.tif"]
    (tmp_path / "desk").mkdir()
    user.do(session.save_as, tmp_path / "desk/mine")
    user.mark(SCENE.markers())
    shutil.move(old.parent, new.parent)
    user.do(session.browser.open, tmp_path / "desk/mine.flimproj")
    assert "Find moved images" in user.panel.hint.text()
    assert "holds no" in user.do(user.panel.header.find_moved, tmp_path / "desk")
    assert user.do(user.panel.header.find_moved, new) == "Count: 12 in a"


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
    assert "Your work is now kept in" in counted.wait()
    assert session.keeper.path.is_relative_to(keeper.data_folder())
