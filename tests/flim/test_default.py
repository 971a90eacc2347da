"""What the default settings promise."""

import numpy as np
import pytest
from scenes import Scene, cells, crescent, lobed, photograph, rod, stained
from scipy import ndimage
from skimage import draw

import napari_flim_mbnet as fm
from napari_flim_mbnet.flim.pretrained.kernels import MOST_KERNELS
from napari_flim_mbnet.io.labels.masks import read_masked
from napari_flim_mbnet.metrics import Tally, tally_objects, tally_pixels
from napari_flim_mbnet.workflows.train import read_marked

PURPLE, ORANGE = (0.3, 0.6, 0.2), (0.1, 0.35, 0.7)


def learn(scene, markers=None, **settings):
    return fm.learn([(scene.pixels, markers or scene.markers())], fm.FlimSettings(**settings))


def assert_finds(model, scene):
    count = len(np.unique(scene.truth)) - 1
    assert tally_objects(fm.segment(model, scene.pixels).labels, scene.truth) == (count,) * 3


def plus(markers, point, label):
    return fm.Markers.from_points([*markers.points, point], [*markers.labels, label])


@pytest.fixture(scope="module")
def model():
    return learn(cells())


@pytest.mark.parametrize(
    "style",
    [
        {"radius": 5, "side": 7, "count": 40},
        {"radius": 225, "side": 1, "count": 1},
        {"radius": 14, "shape": lobed},
        {"radius": 14, "shape": rod},
    ],
    ids=["10 pixels", "450 pixels", "lobed", "rods"],
)
def test_size_and_shape_come_from_the_markers(style):
    assert_finds(learn(cells(0, **style)), cells(1, **style))


@pytest.mark.parametrize(("decoder", "least"), [("learned", 0.95), ("contour", 1)])
def test_crescents(decoder, least):
    train, test = (cells(seed, radius=16, shape=crescent) for seed in (0, 1))
    labels = fm.segment(learn(train, decoder=decoder), test.pixels).labels
    assert tally_objects(labels, test.truth).f1 >= least


@pytest.mark.parametrize("settings", [{"decoder": "contour"}, {"refine": True}])
def test_other_ways_to_draw_the_outlines(model, settings):
    other = learn(cells(), **settings)
    assert_finds(other, cells(1))
    assert (
        fm.segment(other, cells(1).pixels).labels != fm.segment(model, cells(1).pixels).labels
    ).any()


@pytest.mark.parametrize("channels", [2, 7])
def test_any_number_of_stains_of_any_brightness(channels):
    def stains(seed):
        planes = np.random.default_rng(seed).normal(9000, 300, (channels, *cells().truth.shape))
        planes[-1] = cells(seed).pixels
        return fm.Image(planes, "CYX")

    model = fm.learn([(stains(0), cells().markers())])
    assert tally_objects(fm.segment(model, stains(1)).labels, cells(1).truth) == (12, 12, 12)


@pytest.mark.parametrize("radius", [5, 12, 40])
def test_cells_needs_no_click_and_no_size(radius):
    assert_finds(fm.load_model("cells"), cells(radius=radius))


def test_cells_takes_any_channels_and_leaves_an_empty_field_empty():
    scene, model = cells(), fm.load_model("cells")
    assert fm.segment(model, stained(scene, [PURPLE]).pixels).count == 12
    assert fm.segment(model, fm.Image(np.stack([scene.pixels] * 2), "CYX")).count == 12
    assert fm.segment(model, cells(count=0).pixels).count == 0


def test_marked_images_of_two_magnifications_teach_that_sizes_vary(model):
    scenes = cells(radius=6), cells(radius=20)
    varied = fm.learn([(scene.pixels, scene.markers()) for scene in scenes])
    assert (model.sizes_vary, varied.sizes_vary) == (False, True)
    assert_finds(varied, cells(1, radius=6))
    assert_finds(varied, cells(1, radius=20))


def test_a_saved_model_holds_its_weights(model, tmp_path, monkeypatch):
    fm.save_model(model, tmp_path / "model")
    monkeypatch.setattr("napari_flim_mbnet.flim.pretrained.model.pretrained_weights", None)
    labels = fm.segment(fm.load_model(tmp_path / "model"), cells(1).pixels).labels
    np.testing.assert_array_equal(labels, fm.segment(model, cells(1).pixels).labels)


def test_the_cluster_encoder():
    assert_finds(learn(cells(), encoder="cluster"), cells(1))


@pytest.mark.parametrize(("decoder", "wide"), [("learned", 45), ("contour", 28)])
def test_a_diameter_overrides_the_markers(decoder, wide):
    pairs = cells(pairs=True)
    assert fm.segment(learn(pairs, object_diameter=18, decoder=decoder), pairs.pixels).count == 24
    assert fm.segment(learn(pairs, object_diameter=wide, decoder=decoder), pairs.pixels).count == 12


def test_touching_objects_are_split(model):
    assert_finds(model, cells(1, pairs=True))


def test_touching_objects_are_split_when_some_clicks_are_on_them():
    pairs, singles = cells(pairs=True), cells(1)
    model = fm.learn([(scene.pixels, scene.markers(3)) for scene in (pairs, singles)])
    assert_finds(model, cells(2, pairs=True))


def test_a_pale_centre_is_part_of_its_cell(model):
    truth = cells(1).truth
    hollow = Scene(photograph((truth > 0) & (ndimage.distance_transform_edt(truth) < 6)), truth)
    assert_finds(model, hollow)
    assert tally_pixels(fm.segment(model, hollow.pixels).labels, truth).recall > 0.9


@pytest.mark.parametrize(
    "pixels",
    [
        cells(count=0).pixels,
        cells(count=0).pixels * 40.0,
        np.zeros((64, 64)),
        np.full((1, 1), 7),
        np.ones((2, 90)),
    ],
)
def test_an_empty_field_counts_nothing(model, pixels):
    result = fm.segment(model, pixels)
    assert (result.count, result.labels.shape, result.saliency.shape) == (
        0,
        pixels.shape,
        pixels.shape,
    )
    assert fm.measure(result, fm.Image(pixels)).empty


def test_gain_offset_and_bit_depth_give_the_same_objects(model):
    pixels = cells(1).pixels
    expected = fm.segment(model, pixels).labels
    for other in (pixels * 16, pixels + 5000, pixels / 65535, np.dstack([pixels] * 3)):
        assert np.mean(fm.segment(model, other).labels == expected) > 0.9995


def test_uneven_light(model):
    light = np.linspace(0.5, 1.3, cells().truth.shape[1])
    assert_finds(model, cells(1)._replace(pixels=cells(1).pixels * light))
    bright = stained(cells(1), [PURPLE])
    dimmed = bright._replace(pixels=bright.pixels * light[:, None])
    assert_finds(learn(stained(cells(), [PURPLE])), dimmed)


def test_a_glaring_object_hides_no_other(model):
    scene = cells(1, count=4)
    assert_finds(model, scene._replace(pixels=scene.pixels * np.where(scene.truth == 2, 20, 1)))


def test_objects_at_the_frame_are_kept_and_flagged(model):
    scene = cells(1, count=16)
    image = fm.Image(scene.pixels[18:])
    table = fm.measure(fm.segment(model, image), image)
    assert (len(table), table["at_frame"].sum()) == (16, 4)
    assert table["score"].between(0.5, 1).all()


def test_a_background_click_removes_an_object_just_like_the_marked_ones():
    scene = cells()
    point = scene.centres()[8]
    model = learn(scene, plus(scene.markers(), point, "background"))
    labels = fm.segment(model, scene.pixels).labels
    assert labels[point] == 0
    assert all(labels[centre] for centre in scene.centres()[:4])
    assert fm.segment(model, cells(1).pixels).count >= 10


def test_a_click_adds_a_missed_object_and_teaches_the_model():
    """A click on the debris has also turned the model against the second kind of cell."""
    colours = [PURPLE] * 4 + [ORANGE, (0.2, 0.35, 0.5)]
    train, test = (stained(cells(seed), colours) for seed in (0, 1))
    markers = plus(train.markers(), train.centres()[4], "background")
    assert fm.segment(learn(train, markers), test.pixels).count == 8
    taught = learn(train, plus(markers, train.centres()[5], "cell"))
    assert [fm.segment(taught, scene.pixels).count for scene in (train, test)] == [10, 10]


def test_a_background_click_teaches_the_model():
    train, test = (stained(cells(seed), [PURPLE] * 5 + [(0.3, 0.55, 0.4)]) for seed in (0, 1))
    assert fm.segment(learn(train), test.pixels).count == 12
    taught = learn(train, plus(train.markers(), train.centres()[5], "background"))
    assert fm.segment(taught, test.pixels).count == 10


def test_a_click_on_nothing_still_adds_an_object_there_alone():
    scene = cells()
    model = learn(scene, plus(scene.markers(), (40, 40), "cell"))
    assert fm.segment(model, scene.pixels).labels[40, 40]
    assert fm.segment(model, cells(1).pixels).count == 12


@pytest.mark.parametrize("encoder", ["bofp", "cluster"])
def test_many_markers_do_not_grow_the_network(encoder):
    scene = cells()
    painted = np.where(
        scene.truth > 0, 1, 2 * (ndimage.distance_transform_edt(scene.truth == 0) > 3)
    )
    points = np.argwhere(painted)[::60]
    labels = np.where(painted[*points.T] == 1, "cell", "background")
    model = learn(scene, fm.Markers.from_points(points, labels), encoder=encoder)
    assert len(points) > 2 * len(model.kernels) == 2 * MOST_KERNELS
    assert_finds(model, cells(1))


def test_strokes():
    scene = cells()
    painted = np.zeros_like(scene.truth)
    painted[39:42], painted[:, 80] = 2, 2
    for y, x in scene.centres()[:3]:
        painted[y - 1 : y + 2, x - 5 : x + 5] = 1
    assert_finds(learn(scene, fm.Markers.from_label_image(painted)), cells(1))


def test_classes_side_by_side():
    train, test = (stained(cells(seed), [PURPLE, PURPLE, ORANGE]) for seed in (0, 1))
    markers = train.markers(6)
    labels = ["a", "a", "b", "a", "a", "b", *markers.labels[6:]]
    result = fm.segment(learn(train, fm.Markers.from_points(markers.points, labels)), test.pixels)
    assert result.counts == {"a": 8, "b": 4}
    assert result.class_map[test.centres()[2]] == 2


def test_a_lobed_nucleus_and_its_cytoplasm_are_parts_of_one_cell():
    def field(seed):
        scene = cells(seed, count=3, side=2, radius=36)
        parts = (scene.truth > 0).astype(int)
        for y, x in scene.centres():
            parts[draw.disk((y, x - 10), 9)] = parts[draw.disk((y, x + 10), 9)] = 2
        return stained(Scene(None, parts), [(0.1, 0.2, 0.1), (0.6, 0.8, 0.4)]), scene

    (train, wholes), (test, _) = field(0), field(1)
    points = [np.add(centre, step) for centre in wholes.centres() for step in ((0, 10), (20, 0))]
    markers = fm.Markers.from_points(
        [*points, *wholes.markers(0).points], ["nucleus", "cytoplasm"] * 3 + ["background"] * 8
    )
    result = fm.segment(learn(train, markers), test.pixels)
    assert (result.count, result.counts) == (3, {"cytoplasm": 3, "nucleus": 3})
    assert tally_pixels(result.class_map == 2, test.truth == 2).f1 > 0.85


@pytest.mark.parametrize(
    ("decoder", "name", "tally", "least"),
    [
        ("learned", "schisto", tally_objects, 0.7),
        ("learned", "nuclei", tally_objects, 0.9),
        ("learned", "blood", tally_pixels, 0.9),
        ("learned", "leukocytes", tally_pixels, 0.75),
        ("learned", "histology", tally_objects, 0.5),
        ("learned", "specimens/ecoli_phase", tally_objects, 0.6),
        ("learned", "specimens/phase_macrophage", tally_objects, 0.7),
        ("contour", "schisto", tally_objects, 0.8),
        ("contour", "leukocytes", tally_pixels, 0.85),
    ],
)
def test_real_images(data, decoder, name, tally, least):
    train = data / name / "train"
    marked = read_marked(train / "images", data / name / "markers/a")
    model = fm.learn(list(marked.values()), fm.FlimSettings(decoder=decoder))
    fields = [
        pair
        for stem, pair in read_masked(train / "images", train / "masks").items()
        if stem not in marked or len(marked) < 3
    ]
    found = [tally(fm.segment(model, image).labels, mask) for image, mask in fields[::2]]
    assert Tally.pooled(found).f1 > least
