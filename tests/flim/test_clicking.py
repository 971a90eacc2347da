"""Learning after every click: its memory, its windows, and what a click does."""

import gc
import weakref

import numpy as np
import pytest
from scenes import cells, stained

import napari_flim_mbnet as fm
from napari_flim_mbnet.compiled.threads import alone, each
from napari_flim_mbnet.core.lazy import LazyArray
from napari_flim_mbnet.flim.contour.training import cached_image
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.network.cpu_inference import CpuNetwork
from napari_flim_mbnet.io.container import checksum
from napari_flim_mbnet.metrics import tally_objects

SMALL, LARGE = cells(), stained(cells(1, radius=24), [(0.3, 0.6, 0.2)])

CONTOUR = fm.FlimSettings(decoder="contour")


class Slide(LazyArray):
    """A scene repeated over and over, which counts the pixels that are read."""

    def __init__(self, pixels, side):
        self.pixels, self.shape, self.dtype = pixels, (side, side, *pixels.shape[2:]), pixels.dtype
        self.reads = []

    def read(self, window):
        self.reads.append(len(window[0]) * len(window[1]))
        pixels = self.pixels[..., window[2]] if len(window) > 2 else self.pixels
        return pixels.take(window[0], 0, mode="wrap").take(np.mod(window[1], pixels.shape[1]), 1)


def scattered(scene, across):
    """The scene's markers, each in some repeat of it."""
    markers = scene.markers()
    repeats = np.random.default_rng(0).integers(across, size=(len(markers), 2))
    return fm.Markers.from_points(markers.points + repeats * scene.truth.shape, markers.labels)


def plus(markers, points, label):
    return fm.Markers.from_points(
        [*markers.points, *points], [*markers.labels, *[label] * len(points)]
    )


@pytest.mark.parametrize("most_bytes", [2**28, 50_000])
def test_a_memory_changes_no_model(most_bytes):
    first, second = (
        fm.Image(stained(cells(k, radius=24), [(0.3, 0.6, 0.2)]).pixels // k) for k in (1, 2)
    )
    own, other = LARGE.markers(), cells(2, radius=24).markers()
    memory, usual = Memory(most_bytes), fm.FlimSettings()
    for marked, settings in [
        ([(first, own)], usual),
        ([(first, LARGE.markers(5))], usual),
        ([(second, other), (first, own)], usual),
        ([(second, other), (first, own)], fm.FlimSettings(object_diameter=30)),
        ([(first, own)], fm.FlimSettings.preset("paper", blocks=1)),
    ]:
        remembered = fm.learn(marked, settings, memory=memory)
        assert checksum(remembered) == checksum(fm.learn(marked, settings))


def test_a_memory_keeps_no_image_alive_and_mistakes_none_for_another():
    memory, image = Memory(), fm.Image(SMALL.pixels)
    fm.learn([(image, SMALL.markers())], memory=memory)
    name, alive = memory.name(image), weakref.ref(image)
    del image
    gc.collect()
    assert alive() is None
    assert all(memory.name(fm.Image(SMALL.pixels)) != name for _ in range(20))


def test_threads_change_no_model_and_no_object():
    image = np.tile(SMALL.pixels, (4, 4))
    model = fm.learn([(image, scattered(SMALL, 4)), (SMALL.pixels, SMALL.markers())])
    labels = fm.segment(model, image).labels
    with alone():
        again = fm.learn([(image, scattered(SMALL, 4)), (SMALL.pixels, SMALL.markers())])
        np.testing.assert_array_equal(fm.segment(again, image).labels, labels)
    assert checksum(again) == checksum(model)
    assert labels.max() == 16 * 12


def test_a_new_click_reruns_only_the_head_on_the_image(monkeypatch):
    memory, image, shapes = Memory(), fm.Image(np.tile(SMALL.pixels, (2, 2))), []
    body, settings = CpuNetwork.body, fm.FlimSettings(object_diameter=20)
    monkeypatch.setattr(CpuNetwork, "body", lambda *own: shapes.append(own[1].shape) or body(*own))
    with memory.in_use():
        for clicks in (3, 4):
            model = fm.learn([(image, SMALL.markers(clicks))], settings, memory=memory)
            labels = fm.segment(model, image).labels
    assert sum(shape[1] >= 320 for shape in shapes) == 1
    np.testing.assert_array_equal(labels, fm.segment(model, image).labels)


def test_an_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        each(lambda number: 1 / number, range(-50, 50))


def test_a_slide_is_learned_from_a_small_part_and_a_new_click_reads_little():
    slide, memory = Slide(SMALL.pixels, 40_000), Memory()
    image, markers = fm.Image(slide), scattered(SMALL, 200)
    model = fm.learn([(image, markers)], memory=memory)
    assert sum(slide.reads) < slide.size / 30
    assert max(slide.reads) < 2**21
    assert tally_objects(fm.segment(model, cells(1).pixels).labels, cells(1).truth) == (12, 12, 12)
    slide.reads.clear()
    fm.learn([(image, plus(markers, [(1, 1)], "background"))], memory=memory)
    assert sum(slide.reads) < 2**21  # a glance at each zoom


def test_levelled_windows_are_those_of_the_whole(monkeypatch):
    planes = np.moveaxis(np.tile(LARGE.pixels[:150], (1, 12, 1)), -1, 0)
    inputs = fm.learn([(LARGE.pixels, LARGE.markers())], CONTOUR).finder.inputs
    assert inputs.factor == 2
    monkeypatch.setattr(cached_image, "_HELD", 0)
    slide = cached_image.CachedImage(planes, "slide", Memory(), lambda: None)
    whole = np.pad(inputs.level(planes).coarse, [(0, 0), (9, 9), (0, 0)], "edge")
    window = slide.levelled(inputs, np.array([-9, 700]), np.array([90, 40]))
    np.testing.assert_allclose(window, whole[:, :90, 700:740], atol=1e-5)


def test_clicks_are_obeyed_in_an_image_that_is_learned_in_windows():
    image, markers = np.tile(SMALL.pixels, (5, 5)), scattered(SMALL, 5)
    refused, added = np.add(SMALL.centres()[8], SMALL.truth.shape), (40, 40)
    model = fm.learn([(image, plus(plus(markers, [refused], "background"), [added], "cell"))])
    labels = fm.segment(model, image).labels
    assert (labels[*refused], labels[added] > 0) == (0, True)


def test_clicks_on_rims_remove_no_object_and_keep_its_size():
    rims = [np.argwhere(SMALL.truth == label)[[3, -4]] for label in range(1, 13)]
    markers = plus(SMALL.markers(), [top for top, _ in rims[:8]], "background")
    markers = plus(markers, [bottom for _, bottom in rims[:4]], "cell")
    usual, model = (fm.learn([(SMALL.pixels, own)]) for own in (SMALL.markers(), markers))
    assert tally_objects(fm.segment(model, SMALL.pixels).labels, SMALL.truth) == (12, 12, 12)
    assert model.thickness == pytest.approx(usual.thickness, rel=0.2)  # one step of the zoom


def test_learning_can_be_cancelled_at_any_stage_and_go_on():
    marked, memory, stages = [(fm.Image(LARGE.pixels), LARGE.markers())], Memory(), []
    expected = fm.learn(marked, progress=lambda done, *_: stages.append(done))
    assert len(stages) > 12
    for stage in sorted(set(stages)):

        def cancel(done, total, message, stage=stage):
            if done == stage:
                raise InterruptedError

        with pytest.raises(InterruptedError):
            fm.learn(marked, progress=cancel, memory=memory)
    assert checksum(fm.learn(marked, memory=memory)) == checksum(expected)


@pytest.mark.parametrize(
    "settings",
    [
        fm.FlimSettings(),
        fm.FlimSettings(encoder="cluster"),
        CONTOUR,
        fm.FlimSettings.preset("paper", blocks=1),
    ],
)
def test_feature_points_lie_on_their_classes_in_the_images_own_pixels(settings, tmp_path):
    pixels, markers = np.tile(LARGE.pixels, (3, 3, 1)), scattered(LARGE, 3)
    later = fm.Markers.from_points(np.insert(markers.points, 0, 1, axis=1), markers.labels)
    marked = [
        (LARGE.pixels, fm.Markers.from_points([], [])),
        (fm.Image(np.stack([pixels // 2, pixels]), "TYXS"), later),
    ]
    fm.save_model(fm.learn(marked, settings), tmp_path / "model")
    model, truth = fm.load_model(tmp_path / "model"), np.tile(LARGE.truth, (3, 3))
    points = model.feature_points
    labels = model.kernel_labels if settings.decoder == "learned" else model.blocks[0].labels
    assert [point.label == "cell" for point in points] == list(labels > 0)
    assert {(point.image, point.t, point.z) for point in points} == {(1, 1, 0)}
    for point in points:
        around = truth[*(slice(max(k - 2, 0), k + 3) for k in (point.row, point.column))]
        assert ((around > 0) == (point.label == "cell")).any()
