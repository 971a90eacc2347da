"""Stacks under each kind of model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from stacks.volumes import Volume, nuclei, paint, photograph

import napari_flim_mbnet as fm
from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.metrics import tally_objects
from napari_flim_mbnet.pipeline.predictor import Pipeline, Predictor
from napari_flim_mbnet.stacks.slabs import structure_size

FIXTURES = Path(__file__).parents[1] / "fixtures"
VOLUME = nuclei(1)


def f1(model, volume, **options):
    return tally_objects(fm.segment(model, volume.image, **options).labels, volume.truth).f1


@pytest.mark.parametrize(
    "kind",
    [
        {"count": 40, "apart": 1.8},
        {"step": 0.7, "shape": (70, 50, 50), "apart": 1.9},
        {"step": 6, "shape": (10, 96, 96)},
        {"haze": 1.5, "count": 6, "shape": (40, 70, 70)},
        {"deepest": 0.2, "shape": (50, 60, 60)},
        {"shape": (2, 96, 96), "count": 6},
    ],
    ids=["dense", "fine", "coarse", "hazy", "dimming", "two planes"],
)
def test_each_object_is_counted_once(flim, kind):
    assert f1(flim, nuclei(2, **kind)) > 0.95


def test_planes_above_the_sample_stay_empty(flim):
    truth = np.pad(nuclei(3, 5, (10, 70, 70)).truth, ((25, 0), (0, 0), (0, 0)))
    assert f1(flim, Volume(photograph(truth > 0, 2, noise=3, haze=2), truth)) == 1


def test_voxel_size_gain_and_offset_change_no_object(flim):
    plain = fm.Image(VOLUME.image.data * 0.01 - 3, "ZYX")
    same = fm.segment(flim, plain).labels == fm.segment(flim, VOLUME.image).labels
    assert same.mean() > 0.999


def test_another_magnification(flim):
    volume = nuclei(4, 6, (20, 130, 130), radius=18, step=4, blur=4)
    assert f1(flim, volume._replace(image=replace(volume.image, pixel_size=(0.25, 0.25)))) == 1


@pytest.mark.parametrize(("step", "low", "high"), [(1, 10, 20), (3, 3, 7), (20, 1, 1.5)])
def test_the_thickness_is_measured_through_noise(step, low, high):
    volume = nuclei(5, 30, (max(50 // step, 8), 96, 96), step=step, noise=300)
    assert low <= structure_size(volume.image).thickness <= high


def test_spots_are_not_taken_for_noise_beside_thick_structures():
    def volume(seed):
        spots = nuclei(seed, 16, (24, 80, 80), radius=3.5, apart=5).truth
        blobs = nuclei(seed, 3, (24, 80, 80), radius=20, apart=1.5).truth
        return Volume(photograph((spots > 0) + 0.4 * (blobs > 0), 2, blur=1), spots)

    assert f1(fm.learn([(volume(0).image, volume(0).markers(6))]), volume(1)) > 0.9


def test_markers_off_the_equator_and_in_planes_of_their_own():
    truth = np.pad(nuclei().truth, ((12, 0), (0, 0), (0, 0)))
    volume = Volume(photograph(truth > 0, 2), truth)
    objects = volume.markers(off=3).points[:4]
    points = [*objects, *((z, 10 * z + 5, 40) for z in range(8))]
    markers = fm.Markers.from_points(points, ["cell"] * 4 + ["background"] * 8)
    assert f1(fm.learn([(volume.image, markers)]), VOLUME) == 1


def test_markers_bind_their_own_stack_alone(tmp_path):
    volume = nuclei()
    markers, refused = volume.markers(), volume.markers(5).points[4]
    markers = fm.Markers.from_points([*markers.points, refused], [*markers.labels, "background"])
    fm.save_model(fm.learn([(volume.image, markers)]), tmp_path / "model")
    model = fm.load_model(tmp_path / "model")
    labels = fm.segment(model, volume.image).labels
    assert list(labels[*markers.points.T] > 0) == list(markers.labels == "cell")
    assert fm.segment(model, photograph(volume.truth > 0, 2, seed=9)).labels[*refused]


def test_parts_of_cells():
    def volume(seed):
        cells = nuclei(seed, 6, (20, 110, 110), radius=15, step=3).truth
        middles = ndimage.center_of_mass(cells > 0, cells, range(1, cells.max() + 1))
        cores = paint(cells.shape, [(np.multiply(m, [3, 1, 1]), (8, 8, 8)) for m in middles], 3)
        images = [photograph(signal > 0, 3, seed) for signal in (cells, cores)]
        image = replace(images[0], data=np.stack([i.data for i in images]), axes="CZYX")
        return Volume(image, np.where(cores, cores + cells.max(), cells)), cells

    taught, cells = volume(0)
    markers = taught._replace(truth=cells).markers()
    points = [*markers.points, *(markers.points[:4] + np.array([0, 0, 11]))]
    labels = ["nucleus"] * 4 + ["background"] * 8 + ["cytoplasm"] * 4
    model = fm.learn([(taught.image, fm.Markers.from_points(points, labels))])
    other, cells = volume(1)
    found = fm.segment(model, other.image)
    assert found.counts == {"cytoplasm": 6, "nucleus": 6}
    assert tally_objects(found.labels, cells).f1 == 1
    assert tally_objects(found.labels + 6 * (found.class_map == 1), other.truth).f1 == 1


@pytest.mark.parametrize("kind", ["flim", "mbnet"])
def test_tiled_equals_whole(flim, kind):
    model, diameter = (flim, None) if kind == "flim" else (fm.load_model("nuclei"), 18)
    image = nuclei(6, 60, (12, 44, 420), apart=1.8, step=2).image
    whole, tiled = (fm.segment(model, image, diameter, tile=side) for side in (1000, 140))
    pairs = np.unique([whole.labels.ravel(), tiled.labels.ravel()], axis=1)
    assert pairs.shape[1] - 1 == whole.count == tiled.count > 20


def test_deep_stacks_get_smaller_tiles(flim):
    def side(*shape):
        image = fm.Image(np.broadcast_to(np.uint8(0), shape), "ZYX")
        return Predictor(Pipeline(flim), image).halo.side

    assert 4 * side(200, 4000, 4000) < side(2, 4000, 4000)
    assert side(60, 4000, 4000) < 512 <= side(60, 512, 512)


def test_mbnet_learns_from_a_mask_in_space():
    volume = nuclei(count=25, apart=2)
    model = fm.train_mbnet([volume], fm.MbnetSettings(steps=80))
    assert f1(model, VOLUME) == 1


def test_a_classifier_alone_and_as_a_checker(flim):
    classifier = fm.load_model(FIXTURES / "format1-classifier.model")
    volume = nuclei(7, 5, (14, 80, 80), radius=10, step=3)
    assert f1(classifier, volume) == 1
    checked = fm.segment(flim, volume.image, classifier=classifier)
    assert checked.class_names == classifier.class_names
    assert tally_objects(checked.labels, volume.truth).f1 == 1


def test_a_checker_drops_whole_artifacts(flim):
    classifier = fm.load_model(FIXTURES / "format1-classifier.model")
    strict = classifier.settings.model_copy(update={"min_score": 1.0})
    checker = classifier.model_copy(update={"settings": strict})
    found = fm.segment(flim, nuclei(7, 2, (10, 50, 50)).image, classifier=checker)
    assert (found.count, found.labels.any()) == (0, False)


def test_the_paper_s_pipeline():
    volume = nuclei(0, 4, (10, 130, 130), radius=14, step=3, apart=3)
    settings = fm.FlimSettings.preset("paper", min_area=200, max_area=1500, strides=(1,), blocks=2)
    assert f1(fm.learn([(volume.image, volume.markers())], settings), volume) > 0.8


def test_corrections_in_space(flim):
    patches = (VOLUME.truth == 1).astype(np.int32)
    patches[:2, :3, :3] = 2
    corrections = Corrections().under(patches, ["artifact", "speck"], "ZYX")
    found = fm.segment(flim, VOLUME.image, corrections=corrections)
    assert found.counts == {"cell": 11, "speck": 1}
    assert not found.labels[VOLUME.truth == 1].any()


@pytest.mark.parametrize("stage", ["Measuring", "Counting plane", "Joining"])
@pytest.mark.parametrize("tile", [None, 48])
def test_it_can_be_cancelled_between_planes(flim, stage, tile):
    def cancel(done, total, message):
        if message.startswith(stage):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fm.segment(flim, VOLUME.image, tile=tile, progress=cancel)


@pytest.mark.parametrize("shape", [(5, 1, 1), (2, 30, 30), (9, 3, 40)])
def test_a_constant_stack_counts_nothing(flim, shape):
    assert fm.segment(flim, fm.Image(np.full(shape, 7), "ZYX")).count == 0
