"""Models and projects that a release saved give the same objects in every later one."""

from pathlib import Path

import pytest

import napari_flim_mbnet as fm
from napari_flim_mbnet.io.images import read_labels
from napari_flim_mbnet.metrics import tally_objects, tally_pixels
from napari_flim_mbnet.project.storage import load_project

FIXTURES = Path(__file__).parents[1] / "fixtures"
KINDS = ("flim", "mbnet", "classifier")


@pytest.mark.parametrize(
    "name", ["1-flim-paper", "3-flim", *(f"{n}-{k}" for n in (1, 2) for k in KINDS)]
)
def test_a_model_of_each_format(name):
    model = fm.load_model(FIXTURES / f"format{name}.model")
    labels = fm.segment(model, fm.read_image(FIXTURES / "cells.tif")).labels
    then = read_labels(FIXTURES / f"format{name}.tif")
    assert then.max() >= 10
    assert tally_objects(labels, then).f1 == 1
    assert tally_pixels(labels, then).f1 > 0.97


def test_a_project_of_format_2(tmp_path):
    project = load_project(FIXTURES / "format2.flimproj")
    objects, children = project.setups["objects"], project.setups["children"]
    assert (objects.counting.ring, children.reading.channels) == (3, ("1",))
    assert len(project.images["cells"].annotations_for(children).clicks) == 2
    counts, _ = fm.run_project(project, FIXTURES / "cells.tif", tmp_path)
    columns = ["count", "children", "CFU_per_mL"]
    assert counts[columns].to_numpy().tolist() == [[9, 8, 900]]


def test_a_project_of_format_1(tmp_path):
    project = load_project(FIXTURES / "format1.flimproj")
    notes = project.images["cells"].annotations["objects"]
    assert (project.missing, set(project.setup.models)) == ([], {"flim", "mbnet"})
    assert (len(notes.clicks), len(notes.strokes), len(notes.hand_count)) == (7, 1, 3)
    counts, _ = fm.run_project(project, FIXTURES / "cells.tif", tmp_path)
    assert counts[["count", "count_spore", "positive"]].to_numpy().tolist() == [[10, 1, 7]]
