"""The published pipeline."""

import numpy as np
import pytest
import torch
from scenes import cells, stained

import napari_flim_mbnet as fm
from napari_flim_mbnet.flim.bofp import bofp_bank, feature_points
from napari_flim_mbnet.flim.cluster import cluster_bank
from napari_flim_mbnet.flim.delineation import delineate, scale_lab, to_lab
from napari_flim_mbnet.flim.encoder import activations, learn_encoder
from napari_flim_mbnet.flim.mean_decoder import decode_mean
from napari_flim_mbnet.flim.patches import Marker, patches
from napari_flim_mbnet.io.labels.masks import read_masked
from napari_flim_mbnet.metrics import tally_objects, tally_pixels
from napari_flim_mbnet.workflows.train import read_marked

IMAGE = np.random.default_rng(0).random((2, 30, 30), np.float32)
MARKERS = [
    Marker(0, np.array([point]), label).as_disk(3, (30, 30))
    for point, label in (((5, 5), 1), ((20, 8), 0), ((0, 29), 0))
]


def paper(**settings):
    return fm.FlimSettings.preset("paper", **settings)


def eggs(seed):
    return stained(cells(seed, count=3, radius=26, side=3), [(0.2, 0.4, 0.7)])


def test_a_bofp_kernel_answers_its_own_patch_with_that_patchs_normalised_length():
    bag = feature_points([IMAGE], MARKERS, paper())
    points = np.concatenate([marker.pixels for marker in bag])
    assert [len(marker.pixels) for marker in bag] == [2, 2, 2]
    found = patches(IMAGE, points, 3)
    lengths = np.linalg.norm(
        ((found - found.mean(0)) / (found.std(0) + 0.01)).reshape(6, -1), axis=1
    )
    (active,) = activations(learn_encoder([IMAGE], MARKERS, paper(blocks=1)).blocks, IMAGE, paper())
    np.testing.assert_allclose(active.planes[range(6), *points.T], lengths, rtol=1e-4)
    assert list(bofp_bank([IMAGE], bag, paper()).labels) == [1, 1, 0, 0, 0, 0]


def test_a_cluster_kernel_is_the_unit_mean_of_its_markers_normalised_patches():
    marked = np.concatenate([IMAGE[:, *marker.pixels.T] for marker in MARKERS], axis=1)
    normalised = (IMAGE - marked.mean(1)[:, None, None]) / (marked.std(1)[:, None, None] + 0.01)
    centre = patches(normalised, MARKERS[0].pixels, 3).mean(axis=0)
    bank = cluster_bank([IMAGE], MARKERS, paper(kernels_per_marker=1))
    response = (bank.weights[0] * IMAGE[:, 9:12, 9:12]).sum() + bank.biases[0]
    expected = (centre / np.linalg.norm(centre) * normalised[:, 9:12, 9:12]).sum()
    assert response == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("encoder", ["bofp", "cluster"])
@pytest.mark.parametrize(
    "change",
    [
        {"kernel_size": 5},
        {"dilation": 2},
        {"kernels_per_marker": 1},
        {"pooling": "max"},
        {"strides": (1,)},
        {"max_kernels": 3},
    ],
)
def test_each_setting_changes_the_features(encoder, change):
    def features(settings):
        blocks = learn_encoder([IMAGE], MARKERS, settings).blocks
        return list(activations(blocks, IMAGE, settings))[-1].planes

    usual, changed = (features(paper(encoder=encoder, blocks=2, **c)) for c in ({}, change))
    assert usual.shape != changed.shape or not np.allclose(usual, changed)


def test_the_decoder_equals_the_papers_equation():
    features = (
        np.random.default_rng(1).random((5, 6, 7), np.float32) * np.arange(1, 6)[:, None, None]
    )
    labels = np.array([1, 0, 1, 0, 0])
    scaled = features / features.max(axis=(1, 2), keepdims=True)
    expected = np.zeros((6, 7))
    for y, x in np.ndindex(6, 7):
        around = scaled[:, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        front, back = around[labels == 1].mean(), around[labels == 0].mean()
        alpha = np.where(labels == 1, int(front > back), -int(front < back))
        expected[y, x] = max(alpha @ scaled[:, y, x], 0)
    found = decode_mean(features, labels, (6, 7))
    np.testing.assert_allclose(found, expected / expected.max(), atol=1e-6)
    large = torch.nn.functional.interpolate(
        torch.tensor(found)[None, None], (23, 28), mode="bilinear"
    )
    np.testing.assert_allclose(decode_mean(features, labels, (23, 28)), large[0, 0], atol=1e-6)


def test_the_area_filter_and_the_frame_drop_objects():
    saliency = np.zeros((200, 300), np.float32)
    saliency[20:60, 20:60] = saliency[20:30, 100:110] = saliency[90:190, 150:250] = 1
    saliency[150:, :50] = 1
    labels = delineate(saliency, saliency[None], paper(dynamic_trees=False))
    assert (labels.max(), labels[40, 40]) == (1, 1)


def test_dynamic_trees_grow_a_core_to_the_outline():
    scene = eggs(0)
    core = (scene.truth > 0) & np.roll(scene.truth > 0, 12, 0)
    labels = delineate(
        core.astype(np.float32), to_lab(np.moveaxis(scene.pixels, -1, 0)), paper(min_area=500)
    )
    assert tally_pixels(core, scene.truth).f1 < 0.85 < 0.93 < tally_pixels(labels, scene.truth).f1


def test_the_input_is_the_same_at_any_bit_depth():
    planes = np.moveaxis(eggs(0).pixels, -1, 0)
    expected = scale_lab(to_lab(planes))
    assert 0 <= expected.min() < expected.max() <= 1
    for other in (planes.astype(np.uint16) * 257, planes / 255, planes.astype(np.uint16) * 16):
        np.testing.assert_allclose(scale_lab(to_lab(other)), expected, atol=0.005)


@pytest.mark.parametrize("encoder", ["bofp", "cluster"])
@pytest.mark.parametrize("grey", [False, True])
def test_it_finds_new_eggs_and_shows_each_block(encoder, grey):
    train, test = (
        scene._replace(pixels=scene.pixels[..., 2]) if grey else scene
        for scene in (eggs(0), eggs(1))
    )
    model = fm.learn([(train.pixels, train.markers())], paper(encoder=encoder, dynamic_trees=False))
    result = fm.segment(model, test.pixels)
    assert tally_objects(result.labels, test.truth) == (3, 3, 3)
    blocks = fm.block_saliencies(model, test.pixels)
    assert len(blocks) == 4
    np.testing.assert_array_equal(blocks[-1], result.saliency)
    assert not np.allclose(blocks[0], blocks[-1])


def test_real_eggs(data):
    folder = data / "schisto"
    marked = read_marked(folder / "train/images", folder / "markers/a")
    model = fm.learn(list(marked.values()), paper())
    fields = list(read_masked(folder / "test/images", folder / "test/masks").values())
    scores = [
        tally_pixels(fm.segment(model, image).labels, mask).f_beta() for image, mask in fields
    ]
    assert np.mean(scores) > 0.82
