import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scenes import cells, stained
from scipy import ndimage

from napari_flim_mbnet.flim.dynamic_trees import dynamic_trees


def plain_dynamic_trees(image, seeds):
    """The algorithm as the docs state it, with a search in place of a queue."""
    labels = seeds.copy()
    roots = [tuple(pixel) for pixel in np.argwhere(seeds)]
    waiting = {pixel: (0, turn) for turn, pixel in enumerate(roots)}
    members = {pixel: [] for pixel in roots}
    done, turn = set(), len(roots)
    while waiting:
        y, x = pixel = min(waiting, key=waiting.get)
        cost, _ = waiting.pop(pixel)
        done.add(pixel)
        members[pixel].append(image[:, y, x])
        mean = np.mean(members[pixel], axis=0)
        for other in ((y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)):
            if other in done or not (0 <= other[0] < len(seeds) and 0 <= other[1] < seeds.shape[1]):
                continue
            offer = max(cost, int(np.linalg.norm(image[:, *other] - mean) + 0.5))
            if offer < waiting.get(other, (np.inf,))[0]:
                waiting[other], members[other], labels[other] = (
                    (offer, turn),
                    members[pixel],
                    labels[pixel],
                )
                turn += 1
    return labels


@given(
    st.data(), st.integers(1, 3), st.integers(1, 8), st.integers(1, 8), st.sampled_from([4, 200])
)
def test_equals_the_plain_statement(data, channels, height, width, contrast):
    rng = np.random.default_rng(data.draw(st.integers(0, 1000)))
    image = rng.uniform(0, contrast, (channels, height, width)).astype(np.float32)
    seeds = data.draw(
        arrays(np.int32, (height, width), elements=st.integers(1, 3), fill=st.just(0))
    )
    expected = plain_dynamic_trees(image.astype(float), seeds)
    np.testing.assert_array_equal(dynamic_trees(image, seeds), expected)


def test_separate_free_areas_are_grown_as_if_alone():
    rng = np.random.default_rng(0)
    image = rng.uniform(0, 30, (2, 14, 14)).astype(np.float32)
    seeds = np.pad(
        rng.integers(1, 4, (12, 12)) * (rng.random((12, 12)) < 0.5), 1, constant_values=1
    )
    expected = np.tile(plain_dynamic_trees(image.astype(float), seeds), (20, 20))
    found = dynamic_trees(np.tile(image, (20, 20)), np.tile(seeds, (20, 20)))
    np.testing.assert_array_equal(found, expected)


def test_agrees_with_pyift():
    reference = pytest.importorskip("pyift.shortestpath", reason="pyift comes with the extra dev")
    scene = stained(cells(radius=16, side=2, count=3), [(0.3, 0.6, 0.2), (0.1, 0.2, 0.1)])
    inside = scene.truth > 0
    seeds = ndimage.binary_erosion(inside, iterations=6) + 2 * ~ndimage.binary_dilation(
        inside, iterations=9
    )
    ours = dynamic_trees(np.moveaxis(scene.pixels, -1, 0), seeds)
    theirs = reference.dynamic_arc_weight(seeds, scene.pixels.astype(float))[3]
    # pyift does not round its arcs, so a few pixels on the outlines differ.
    assert np.mean((ours == theirs)[seeds == 0]) > 0.98
    assert np.mean((ours == 1)[seeds == 0] == inside[seeds == 0]) > 0.9
