import numpy as np
import pytest
from mbnet.disks import disks
from scipy.special import logit

from napari_flim_mbnet.mbnet.examples import heights, instances, typical_diameter
from napari_flim_mbnet.mbnet.thresholds import Thresholds
from napari_flim_mbnet.metrics import tally_objects


def test_a_binary_mask_is_split_into_its_cells():
    mask = disks(0).mask
    assert tally_objects(instances((mask > 0) * 255, 1), mask).f1 == 1


def test_a_gap_thinner_than_a_working_pixel_still_parts_cells():
    mask = np.zeros((100, 100), bool)
    mask[20:80, 20:80] = True
    assert instances(mask, 5).max() == 1
    mask[:, 50:52] = False
    assert instances(mask, 5).max() == 2


def test_instance_masks_are_not_split_but_a_reused_id_is_two_objects():
    mask = disks(0).mask
    mask[mask == 3] = 2  # a touching pair
    assert instances(mask, 1).max() == 11
    mask[mask == 4] = 1  # two disks far apart
    assert instances(mask, 1).max() == 11


@pytest.mark.parametrize("radius", [6, 30])
def test_the_diameter_of_a_binary_mask_is_that_of_a_cell_not_a_clump(radius):
    example = disks(0, radius)
    found = typical_diameter([example._replace(mask=example.mask > 0)])
    assert found == pytest.approx(2 * radius, rel=0.08)


def test_heights_peak_in_every_object_and_fall_between_touching_ones():
    labels = np.pad(np.repeat([[1] * 12 + [2] * 6], 12, axis=0), 1)
    height = heights(labels)
    assert height[labels == 1].max() == height[labels == 2].max() == 1
    assert height[6, 12:14].max() < 0.3


@pytest.mark.parametrize(("specks", "least_area"), [(1, 0.01), (3, 0.05)])
def test_an_earlier_cut_yields_only_to_several_objects(specks, least_area):
    truth = disks(0).mask
    labels = truth.copy()
    for speck in range(specks):
        labels[43:46, 43 + 6 * speck : 46 + 6 * speck] = 13 + speck
    logits = logit(np.stack([labels > 0, heights(labels)]) * 0.98 + 0.01)
    earlier = Thresholds(level=0, neck=0.55, least_area=0.01, least_frame_area=0, least_score=0.5)
    cuts = Thresholds.learn([(logits, truth, np.ones(truth.shape, bool), 18)], earlier)
    assert cuts == earlier.model_copy(update={"least_area": least_area})


def test_cuts_learn_whether_the_masks_leave_out_cells_at_the_frame():
    labels = disks(0).mask
    labels[:4, 36:54] = 13
    logits = logit(np.stack([labels > 0, heights(labels)]) * 0.98 + 0.01)
    for truth in (labels, labels * (labels < 13)):
        cuts = Thresholds.learn([(logits, truth, np.ones(labels.shape, bool), 18)])
        assert cuts.objects(logits, 18).labels.max() == truth.max()
