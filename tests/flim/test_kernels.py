"""The compiled loops, against the libraries that do the same more slowly."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import cells
from scipy import ndimage
from skimage import measure
from torch.nn import functional

import napari_flim_mbnet as fm
from napari_flim_mbnet.compiled.distance import nearest_labels
from napari_flim_mbnet.compiled.rasterization import hold_pairs
from napari_flim_mbnet.compiled.smoothing import gaussian
from napari_flim_mbnet.flim.contour.inputs import compress
from napari_flim_mbnet.flim.contour.learned_decoder import LearnedDecoder, feature_pyramid
from napari_flim_mbnet.flim.contour.training.fitting import fit_decoder, sample
from napari_flim_mbnet.flim.encoder import Block
from napari_flim_mbnet.flim.patches import cluster_centres
from napari_flim_mbnet.instances.star_convex.tracer import StarConvexTracer

SEEDS, SIDES = st.integers(0, 1000), st.integers(1, 70)


def torch_logits(blocks, decoder, image, settings):
    def pool(features, index):
        size = settings.pool_size
        pooling = functional.avg_pool2d if settings.pooling == "average" else functional.max_pool2d
        padded = functional.pad(features, [(size - 1) // 2, size // 2] * 2, "replicate")
        return pooling(padded, size, settings.stride(index))

    features = plain = torch.tensor(compress(image))[None]
    levels = []
    for index, block in enumerate(blocks):
        padded = functional.pad(features, [settings.margin] * 4, "replicate")
        weights, biases = torch.tensor(block.weights), torch.tensor(block.biases)
        active = functional.conv2d(padded, weights, biases, dilation=settings.dilation).relu()
        level = torch.cat([active, plain], dim=1)
        for finer in reversed(range(index)):
            level = functional.interpolate(level, None, settings.stride(finer), "bilinear")
            level = level[:, :, : levels[finer][1], : levels[finer][2]]
        levels.append((level[0].numpy(), *active.shape[2:]))
        features, plain = pool(active, index), pool(plain, index)
    return plain_logits(decoder, np.concatenate([level for level, _, _ in levels]))


def plain_logits(decoder, features):
    hidden = (features.T @ decoder.hidden_weights.T + decoder.hidden_biases).clip(0)
    return (hidden @ decoder.output_weights.T + decoder.output_biases).T


@given(
    SEEDS,
    SIDES,
    SIDES,
    st.builds(
        fm.FlimSettings,
        kernel_size=st.sampled_from([1, 3, 5]),
        dilation=st.sampled_from([1, 9]),
        pooling=st.sampled_from(["average", "max"]),
        pool_size=st.sampled_from([2, 1, 3, 4]),
        strides=st.sampled_from([(2,), (1, 3), (4, 2)]),
    ),
)
def test_the_network_equals_torchs(seed, height, width, settings):
    def normal(*shape):
        return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32) / 3

    size, image = settings.kernel_size, normal(2, height, width)
    blocks = [
        Block(weights=normal(k, c, size, size), biases=normal(k), labels=np.zeros(k))
        for c, k in ((2, 5), (5, 4), (4, 3))
    ]
    decoder = LearnedDecoder(
        hidden_weights=normal(6, 18),
        hidden_biases=normal(6),
        output_weights=normal(3, 6),
        output_biases=normal(3),
    )
    pyramid = feature_pyramid(blocks, image, settings)
    expected = torch_logits(blocks, decoder, image, settings)
    np.testing.assert_allclose(decoder.decode(pyramid, settings), expected, atol=1e-4)
    # Learning must see what counting sees. In the finest two blocks, that is exactly so.
    points = np.argwhere(np.ones((height, width)))
    two = decoder.model_copy(update={"hidden_weights": decoder.hidden_weights[:, :13]})
    sampled = plain_logits(two, sample(pyramid[:2], points, settings))
    np.testing.assert_allclose(sampled, two.decode(pyramid[:2], settings).reshape(3, -1), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_fit_learns_what_no_line_can(classes):
    samples = np.random.default_rng(0).uniform(-1, 1, (2, 900)).astype(np.float32)
    labels = (samples[0] * samples[1] > 0) * (1 + (samples[0] > 0) * (classes - 2))
    decoder = fit_decoder(samples, labels, np.ones(900), np.array([0]), 0)
    assert np.mean(plain_logits(decoder, samples).argmax(axis=0) == labels) > 0.85


def test_k_means_finds_the_means_of_separate_groups():
    groups = np.random.default_rng(0).normal([[[0]], [[20]], [[50]]], 1, (3, 30, 4))
    centres = cluster_centres(groups.reshape(-1, 4), 3, 0)
    np.testing.assert_allclose(np.sort(centres, axis=0), groups.mean(axis=1), atol=1e-4)
    np.testing.assert_array_equal(cluster_centres(np.ones((9, 2)), 3, 0), 1)


@given(SEEDS, SIDES, SIDES, st.integers(1, 12))
def test_gaussian_equals_scipys(seed, height, width, radius):
    planes = np.random.default_rng(seed).random((2, height, width))
    expected = ndimage.gaussian_filter(planes, 3, radius=radius, axes=(1, 2))
    np.testing.assert_allclose(gaussian(planes, 3, radius), expected, atol=1e-5)


@given(SEEDS, SIDES, SIDES, st.sampled_from([2.5, 9, np.inf]))
def test_distances_equal_scipys_within_reach(seed, height, width, reach):
    labels, rng = np.zeros((height, width), int), np.random.default_rng(seed)
    points = rng.integers((height, width), size=(5, 2))
    labels[*points.T] = np.arange(1, 6)
    expected = ndimage.distance_transform_edt(labels == 0)
    (distances, owners), near = nearest_labels(labels, reach), expected <= reach
    np.testing.assert_allclose(distances[near], expected[near], rtol=1e-6)
    np.testing.assert_allclose(
        np.hypot(*(points[owners[near] - 1] - np.argwhere(near)).T), expected[near]
    )
    assert (distances[~near] > reach).all()


@given(SEEDS)
def test_points_in_polygons_equal_scikit_images(seed):
    polygons = np.random.default_rng(seed).uniform(0, 20, (3, 7, 2))
    points = np.argwhere(np.ones((20, 20)))
    expected = [measure.points_in_poly(points, polygon) for polygon in polygons]
    np.testing.assert_array_equal(hold_pairs(polygons, points), expected)


def test_tracing_takes_any_number_of_channels_and_keeps_to_its_frame():
    disk = np.hypot(*np.ogrid[-12:30, -20:20]) < 14.0
    seeds = np.array([[14, 20, 12]])
    alone = StarConvexTracer(disk[None], disk - 0.5).trace(seeds)
    assert alone.at_frame[0]
    patchwork = np.vstack([np.ones((9, 40)), disk])
    frames = np.array([[9, 0, 51, 40]])
    many = StarConvexTracer(np.array([patchwork] * 11), patchwork - 0.5).trace(
        seeds + frames[:, :3] * [1, 0, 0], frames
    )
    np.testing.assert_allclose(many.polygons - (9, 0), alone.polygons, atol=1e-3)
    np.testing.assert_allclose(many.support, alone.support, atol=1e-4)


def test_a_model_whose_parts_do_not_fit_reaches_no_kernel():
    model = fm.learn([(cells().pixels, cells().markers())], fm.FlimSettings(decoder="contour"))
    decoder = model.finder.decoder
    short = decoder.model_copy(update={"hidden_weights": decoder.hidden_weights[:, 1:]})
    with pytest.raises(ValueError, match="decoder does not fit"):
        type(model)(**dict(model) | {"finder": model.finder.model_copy(update={"decoder": short})})
    with pytest.raises(fm.InputError, match="2 channel"):
        model.segment(np.ones((2, 9, 9)))
