"""Models that a release saved give the same objects in every later one."""

from pathlib import Path

import pytest

import napari_flim_mbnet as fm
from napari_flim_mbnet.io.images import read_labels
from napari_flim_mbnet.metrics import tally_objects, tally_pixels

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("name", ["flim", "flim-paper", "mbnet", "classifier"])
def test_format_1(name):
    model = fm.load_model(FIXTURES / f"format1-{name}.model")
    labels = fm.segment(model, fm.read_image(FIXTURES / "cells.tif")).labels
    then = read_labels(FIXTURES / f"format1-{name}.tif")
    assert then.max() >= 10
    assert tally_objects(labels, then).f1 == 1
    assert tally_pixels(labels, then).f1 > 0.97
