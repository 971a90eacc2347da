"""The tutorial's jobs, done with the mouse. The tests check them, and a script pictures them.

`fields` are scenes by name. `picture(name)` is called wherever the tutorial shows the window.
"""

import shutil

import numpy as np
import pandas as pd
import tifffile
from scenes import Scene
from scipy import ndimage
from specimens import second_channel

from napari_flim_mbnet import Markers


def save(fields, folder):
    folder.mkdir(parents=True)
    for name, scene in fields.items():
        tifffile.imwrite(folder / f"{name}.tif", scene.pixels)
    return folder


def middles(labels):
    """The deepest pixel of each object."""
    depth = ndimage.distance_transform_edt(np.pad(labels, 1))[1:-1, 1:-1]
    return ndimage.maximum_position(depth, labels, np.unique(labels[labels > 0]))


def mark(user, scene):
    """Up to four objects and six other places, and then each false object that shows up."""
    rng, objects = np.random.default_rng(0), middles(scene.truth)
    objects = [objects[index] for index in rng.permutation(len(objects))[:4]]
    free = np.argwhere(ndimage.distance_transform_edt(scene.truth == 0) > 8)
    background = free[rng.choice(len(free), 6)]
    user.mark(
        Markers.from_points([*objects, *background], ["object"] * len(objects) + ["background"] * 6)
    )
    for point in middles(user.layer("segmentation").data)[:8]:
        if not scene.truth[point]:
            user.click(point)


def mark_fields(user, fields, folder, count):
    user.do(user.browser.open, save(fields, folder))
    for index in range(count):
        if index:
            user.press(user.panel.header.next_button)
        mark(user, fields[user.project.current])


def review(user, fields, count):
    """Judge the least certain objects as someone would who knows the truth."""
    page = user.panel.correct.review
    user.go_to("Correct")
    user.press(user.panel.correct.tabs[page])
    user.press(page.all_button)
    for candidate in page.gallery.candidates[:count]:
        rows, columns = (
            np.argwhere(candidate.mask[0, 0]).T + np.array(candidate.corner[2:])[:, None]
        )
        real = np.mean(fields[candidate.image.name].truth[rows, columns] > 0) > 0.5
        user.key("k" if real else "n", page.gallery)


def run(user):
    user.go_to("Run")
    user.press(user.panel.run.run_button)
    table = pd.read_csv(f"{user.panel.run.out.text()}/counts.csv", dtype={"image": str})
    return dict(zip(table["image"], table["count"], strict=True))


def eggs(user, fields, folder, picture=lambda name: None):
    mark_fields(user, fields, folder, 3)
    picture("mark")
    review(user, fields, 5)
    picture("review")
    counts = run(user)
    picture("run")
    return counts


def positive_share(user, scene, folder, picture=lambda name: None):
    """Returns the corners of the region."""
    folder.mkdir(parents=True)
    about = {"axes": "CYX", "Channel": {"Name": ["DAPI", "EdU"]}}
    about |= {"PhysicalSizeX": 0.65, "PhysicalSizeY": 0.65}
    channels = np.stack([scene.pixels, second_channel(scene.truth)])
    tifffile.imwrite(folder / "well.ome.tif", channels, metadata=about)
    user.do(user.browser.open, folder / "well.ome.tif")
    user.do(user.panel.find.target.choose_channels, "DAPI")
    mark(user, scene)
    user.go_to("Measure")
    step, corners = user.panel.measure, np.outer([0.12, 0.85], scene.truth.shape)
    user.press(step.regions.tools["rectangle"])
    user.drag(corners[0], corners.mean(axis=0), corners[1])
    user.press(step.regions.tools["rectangle"])
    user.choose(step.thresholds.column, "mean_EdU_raw")
    user.press(step.thresholds.positive_button)
    user.press(step.table_button)
    picture("measure")
    return corners


def blood(user, fields, folder, picture=lambda name: None):
    """Returns the corrections, as (image, pixel, whether an object is there), and the counts."""
    find, hand, made = user.panel.find, user.panel.correct.hand, []
    user.do(user.browser.open, save(fields, folder))
    user.press(find.tabs[find.mbnet])
    find.mbnet.ready.setCurrentText("blood")
    user.press(find.mbnet.count_button)
    user.go_to("Correct")
    for name, scene in fields.items():
        labels = user.layer("segmentation").data
        false = [("delete", point) for point in middles(labels) if not scene.truth[point]]
        blobs = ndimage.label(scene.truth)[0]
        missed = [("add", p) for p in middles(blobs) if not labels[blobs == blobs[p]].any()]
        for tool, point in (false + missed)[: 10 - len(made)]:
            if not hand.tools[tool].isChecked():
                user.press(hand.tools[tool])
            user.click(point)
            made.append((name, point, tool == "add"))
        if len(made) == 10:
            break
        user.press(user.panel.header.next_button)
    user.press(hand.trainer.train_button)
    picture("correct")
    return made, run(user)


def foci_and_ratio(user, field, folder, picture=lambda name: None):
    """`field` is a `specimens.translocation`."""
    pixels, nuclei, foci = field
    folder.mkdir(parents=True)
    about = {"axes": "CYX", "Channel": {"Name": ["DAPI", "gH2AX", "NFkB"]}}
    about |= {"PhysicalSizeX": 0.325, "PhysicalSizeY": 0.325}
    tifffile.imwrite(folder / "well.ome.tif", pixels, metadata=about)
    user.do(user.browser.open, folder)
    chooser = user.panel.find.target
    user.pick(chooser.channels, "DAPI alone")
    mark(user, Scene(pixels[0], nuclei))
    user.pick(chooser.target, "children")
    user.pick(chooser.channels, "gH2AX alone")
    mark(user, Scene(pixels[1], foci))
    picture("foci")
    user.go_to("Measure")
    user.panel.measure.more.expand(animate=False)
    user.type(user.panel.measure.ring, "6")
    user.choose(user.panel.measure.thresholds.column, "ratio_to_ring_NFkB")
    picture("ring")


def move_house(user, folder, elsewhere):
    """Quit, with no thought of saving, and move the images with their project."""
    user.workspace.autosave.wait()  # as Python does before it ends
    user.viewer.window._qt_window.hide()
    return shutil.move(folder, elsewhere)
