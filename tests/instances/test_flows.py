"""The targets of a label image lead back to its objects, whatever their shape."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import draw

from napari_flim_mbnet.flim.network.targets import targets_of
from napari_flim_mbnet.instances.flows import follow_flows
from napari_flim_mbnet.metrics import tally_objects
from pretraining.layouts import layout


def recovered(labels, flow=None):
    targets = targets_of(labels)
    return follow_flows(labels > 0, targets.flow if flow is None else flow, targets.height)


@pytest.mark.parametrize("seed", range(10))
def test_sheets_rods_worms_and_stars_come_back(seed):
    labels = layout(np.random.default_rng(seed))
    assert tally_objects(recovered(labels), labels).f1 > 0.93


def test_a_rod_that_has_no_clear_centre_stays_whole_beside_its_neighbour():
    labels = np.zeros((50, 120), int)
    labels[10:24, 10:110], labels[24:38, 10:110] = 1, 2
    flow = np.array(np.gradient(targets_of(labels).distance))
    flow[1] += 0.1 * np.sin(np.arange(120) / 4)  # it has a sink every 25 pixels
    assert tally_objects(recovered(labels, flow), labels) == (2, 2, 2)


def test_thickness_is_a_disks_diameter_and_does_not_grow_with_length():
    labels = np.zeros((120, 400), int)
    labels[draw.disk((30, 30), 20)] = 1
    labels[60:72, 10:200], labels[90:102, 10:390] = 2, 3
    disk, short, long = targets_of(labels).thickness[1:]
    assert disk == pytest.approx(40, rel=0.05)
    assert short == pytest.approx(long, rel=0.03)


def test_the_flow_has_unit_length_but_at_the_centre():
    labels = ndimage.binary_dilation(np.eye(40), iterations=6).astype(int)
    lengths = np.hypot(*targets_of(labels).flow)[labels > 0]
    assert np.sum(np.abs(lengths - 1) > 1e-3) == 1
