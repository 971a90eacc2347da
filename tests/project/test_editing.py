"""A project's changes, its undo and its redo, with no window."""

import subprocess
import sys
from pathlib import PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import cells

import napari_flim_mbnet as fm
from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.project import locating
from napari_flim_mbnet.project.images import ImageArray, ProjectImage, same_picture
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.project.storage import contents_of
from napari_flim_mbnet.settings.regions import Region
from napari_flim_mbnet.widgets.session.command_line import command_line

SCENE = cells()


def new_project():
    project = Project()
    for name in "ab":
        project.add(ProjectImage(name, ImageArray(SCENE.pixels, "YX"))).read(fm.ImageSettings())
    return project


def click(project, image, step):
    before = image.annotations_for(project.setup)
    label = ("background", project.setup.class_names[0])[step % 2]
    clicks = np.vstack([before.clicks, [[0, 0, step, step]]]).astype(np.int32)
    project.annotate(image, clicks=clicks, click_labels=(*before.click_labels, label))


def draw(project, image, step):
    corrections = image.count_annotations(project.setup).corrections
    name = project.setup.class_names[0]
    project.annotate(image, corrections=corrections.under(SCENE.truth == step + 1, [name], "YX"))


def share_region(project, image, step):
    project.set_regions(image, (), [Region.circle("dish", (80, 80), 10 + step)])


def rename(project, image, step):
    project.rename_class(project.setup.class_names[0], f"class {step}")


def mark_children(project, image, step):
    project.switch_to("children")
    click(project, image, step)


def set_pixel_size(project, image, step):
    project.set_reading(pixel_size=(step + 1,))


EDITS = [click, draw, share_region, rename, mark_children, set_pixel_size]


@settings(max_examples=25)
@given(edits=st.lists(st.tuples(st.sampled_from(EDITS), st.sampled_from("ab")), max_size=8))
def test_undo_and_redo_go_through_every_earlier_state(tmp_path_factory, edits):
    def state():
        contents = contents_of(project, tmp_path_factory.getbasetemp())
        return contents.model_dump(exclude={"entries": {"__all__": {"embedded"}}})

    project, heard = new_project(), []
    project.switch_to("children")
    project.switch_to("objects")
    project.subscribers.append(heard.append)
    states = [state()]
    for step, (edit, name) in enumerate(edits):
        edit(project, project.images[name], step)
        states.append(state())
        assert states[-1] != states[-2]
    for earlier in states[-2::-1]:
        project.undo()
        assert state() == earlier
    with pytest.raises(fm.InputError, match="nothing to undo"):
        project.undo()
    for later in states[1:]:
        project.redo()
        assert state() == later
    assert sum(bool(change.remark) for change in heard) == 2 * len(edits)


def test_a_new_change_ends_redo_and_each_target_keeps_its_channels():
    project = new_project()
    project.set_reading(channels=("1",))
    project.switch_to("children")
    project.set_reading(pixel_size=(2,))
    readings = [setup.reading for setup in project.setups.values()]
    assert [(r.channels, r.pixel_size) for r in readings] == [(("1",), (2,)), ((), (2,))]
    project.undo()
    project.annotate(
        project.images["a"], corrections=Corrections().under(SCENE.truth == 1, "x", "YX")
    )
    with pytest.raises(fm.InputError, match="nothing to redo"):
        project.redo()


def test_a_project_needs_no_qt():
    names = ["saving.autosave", "preview", "run", "checking.review", "checking.verification"]
    modules = ", ".join(f"napari_flim_mbnet.project.{name}" for name in names)
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "napari_flim_mbnet.project.history" in loaded
    assert not {"qtpy", "napari"} & set(loaded)


def test_only_the_shares_of_mapped_drives_are_looked_at(monkeypatch):
    """Windows is imitated: there, a mapped drive resolves to its share."""

    class WindowsPath(PureWindowsPath):
        def resolve(self):
            return WindowsPath(str(self).replace("Z:", r"\\Server\lab"))

    drives = [SimpleNamespace(mountpoint=name) for name in ("C:\\", "Z:\\")]
    monkeypatch.setattr(locating, "Path", WindowsPath)
    monkeypatch.setattr(locating.psutil, "disk_partitions", lambda all: drives)
    paths = ["D:/images/a.tif", "//server/lab/images/a.tif", "//stranger/lab/a.tif"]
    allowed = [locating.may_look_at(WindowsPath(path), WindowsPath("C:/desk")) for path in paths]
    assert allowed == [True, True, False]


def test_the_command_can_be_pasted_on_windows():
    arguments = ["run", r"D:\H&E", "-o", "D:\\my results\\", "--group-by", "{condition}_*"]
    assert command_line(arguments, "win32") == (
        r'flim-mbnet run "D:\H&E" -o "D:\my results\\" --group-by "{condition}_*"'
    )


def test_a_signed_imagej_file_is_known_by_the_means_that_format_1_stored():
    sizes = (1, 1, 64, 64)
    assert same_picture((*sizes, 32770.5, 32700), (*sizes, 2.5, -68))
    assert not same_picture((*sizes, 32770.5, 32700), (*sizes, 2.5, -60))
