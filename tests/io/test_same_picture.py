"""One picture gives the same objects however it is stored, and an unfit one is named."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from classifier.specimens import field
from hypothesis import given
from hypothesis import strategies as st
from scenes import cells
from skimage import transform

import napari_flim_mbnet as fm
from napari_flim_mbnet.classifier.boxes import boxes_of
from napari_flim_mbnet.core.trained import TrainedOn
from napari_flim_mbnet.flim.delineation import to_lab
from napari_flim_mbnet.metrics import tally_objects
from napari_flim_mbnet.preprocessing.resampling import Resampled

FIXTURES = Path(__file__).parents[1] / "fixtures"
SCENE = cells(5, count=4, side=2)
GREY = (SCENE.pixels // 4).astype(np.uint8)
ALPHA = np.random.default_rng(0).integers(0, 255, GREY.shape, np.uint8)


@pytest.fixture(scope="module", params=["flim", "mbnet", "classifier"])
def model(request):
    """Each finds the cells of `scenes`, at one micrometre a pixel."""
    model = fm.load_model(FIXTURES / f"format1-{request.param}.model")
    return model.model_copy(update={"trained_on": TrainedOn(pixel_size=(1, 1))})


@pytest.fixture(scope="module")
def checker():
    model = fm.load_model(FIXTURES / "format1-classifier.model")
    return model.model_copy(update={"trained_on": TrainedOn(pixel_size=(1, 1))})


def magnified(pixels, zoom):
    scaled = transform.rescale(pixels, zoom, preserve_range=True)
    return fm.Image(scaled.astype(pixels.dtype), pixel_size=(1 / zoom, 1 / zoom))


def test_container_depth_offset_and_alpha(model, tmp_path):
    forms = {
        "grey.bmp": GREY,
        "rgb.png": np.dstack([GREY] * 3),
        "rgba.png": np.dstack([GREY] * 3 + [ALPHA]),
        "alpha.png": np.dstack([GREY, ALPHA]),
        "12 bits.png": GREY.astype(np.uint16) * 16,
        "offset.tif": GREY.astype(np.uint16) * 16 + 3000,
        "signed.tif": GREY.astype(np.int16) - 100,
        "float.ome.tif": (GREY / 255).astype(np.float32)[None],
    }
    expected = fm.segment(model, GREY).labels
    assert expected.max() == 4
    for name, pixels in forms.items():
        (tifffile.imwrite if name.endswith("tif") else imagecodecs.imwrite)(tmp_path / name, pixels)
        labels = fm.segment(model, fm.read_image(tmp_path / name)).labels
        assert tally_objects(labels, expected).f1 == 1, name
        assert np.mean((labels > 0) != (expected > 0)) < 0.002, name


@pytest.mark.parametrize("zoom", [0.5, 1.5, 3])
def test_another_magnification(model, zoom):
    labels = fm.segment(model, magnified(SCENE.pixels, zoom)).labels
    assert tally_objects(labels, transform.resize(SCENE.truth, labels.shape, order=0)).f1 == 1


@pytest.mark.parametrize("zoom", [0.3, 0.5, 0.8, 2])
def test_an_empty_field_stays_empty_at_another_magnification(model, zoom):
    noise = cells(count=0, radius=5 * zoom).pixels
    assert fm.segment(model, fm.Image(noise, pixel_size=(1 / zoom, 1 / zoom))).count == 0


@given(st.tuples(*[st.floats(0.2, 4)] * 2), st.integers(0, 15), st.integers(1, 15))
def test_a_resampled_window_is_that_of_the_whole(zoom, start, length):
    planes, window = Resampled(GREY[None], zoom), np.s_[:, start : start + length, start:]
    np.testing.assert_array_equal(planes[window], planes[:][window])


def test_an_enlarged_picture_keeps_its_bit_depth():
    planes = fm.sample()[0].planes()[:, :200]
    lightness = [to_lab(own)[0].mean() for own in (planes, Resampled(planes, (1.5, 1.5))[:])]
    assert lightness[1] == pytest.approx(lightness[0], rel=0.01)


def test_a_checker_sees_objects_at_its_own_pixel_size(checker, monkeypatch):
    seen, classify = [], type(checker).classify

    def watch(self, planes, boxes, progress):
        seen.append((planes.shape, boxes))
        return classify(self, planes, boxes, progress)

    monkeypatch.setattr(type(checker), "classify", watch)
    finder = fm.load_model(FIXTURES / "format1-flim.model")
    finder = finder.model_copy(update={"trained_on": checker.trained_on})
    assert [fm.segment(finder, magnified(GREY, z), classifier=checker).count for z in (1, 3)] == [
        4,
        4,
    ]
    assert seen[0][0] == seen[1][0]
    np.testing.assert_allclose(*(np.sort(boxes, axis=0) for _, boxes in seen), atol=1.5)


def test_a_classifier_learns_at_one_pixel_size():
    pixels, labels, kinds = field(0)
    boxes = boxes_of(labels)
    examples = [fm.label_boxes(magnified(pixels, z), kinds, z * boxes) for z in (1, 2, 3)]
    settings = fm.ClassifierSettings(steps=2, mine=False)
    first = fm.train_classifier(examples[:2], settings)
    second = fm.train_classifier(examples[2:], start=first)
    assert first.trained_on.pixel_size == second.trained_on.pixel_size == (1, 1)
    assert len(second.memory) == 3 * len(boxes)
    np.testing.assert_allclose(
        np.unique(second.memory.boxes.round(6), axis=0), np.unique(boxes, axis=0)
    )


def test_pixel_sizes_too_far_apart(model):
    with pytest.raises(fm.InputError, match="Correct the pixel size"):
        fm.segment(model, fm.Image(GREY, pixel_size=(50, 50)))


@pytest.mark.parametrize(
    "pixels",
    [
        np.full((90, 90), 7, np.uint8),
        np.zeros((90, 90, 3)),
        np.ones((1, 1)),
        GREY[:2, :2],
    ],
)
def test_constant_and_tiny_images_are_empty(model, pixels):
    assert fm.segment(model, pixels).count == 0
    assert fm.segment(model, fm.Image(pixels, pixel_size=(0.3, 0.3))).count == 0


def test_nan_is_refused(model):
    pixels = GREY.astype(np.float32)
    pixels[-1, -1] = np.nan
    with pytest.raises(fm.InputError, match="NaN"):
        fm.segment(model, pixels)


def stains(seed, names):
    """Only the channel called DAPI shows the cells of that seed."""
    planes = [cells(seed, 12 if name == "DAPI" else 3).pixels for name in names]
    return fm.Image(np.stack(planes), "CYX", channel_names=tuple(names))


def test_one_of_45_channels_is_chosen_and_remembered(tmp_path):
    names = [f"stain {index}" for index in range(45)]
    names[30] = "DAPI"
    image = stains(1, names)
    fm.save_model(
        fm.learn([(stains(0, names).choose(["dapi"]), cells().markers())]), tmp_path / "m"
    )
    model = fm.load_model(tmp_path / "m")
    for same in (
        image,
        image.choose([31]),
        fm.Image(image.data, "CYX"),
        stains(1, ["GFP", "DAPI"]),
    ):
        assert fm.segment(model, same).count == 12
    assert fm.segment(model, image.choose([1])).count == 3
    assert fm.segment(model, stains(1, ["stain 3"]).choose([1])).count == 3
    names[30], names[0] = names[0], "Cy5"
    for other, cause in [
        (stains(1, names), "stain 0 where the model learned from DAPI"),
        (stains(1, ["stain 3"]), "stain 3 where the model learned from DAPI"),
        (stains(1, ["GFP", "Cy5"]), r"2 channel\(s\), but the model learned from 1 \(DAPI\)"),
    ]:
        with pytest.raises(fm.InputError, match=cause):
            fm.segment(model, other)
    with pytest.raises(fm.InputError, match="no channel 46"):
        image.choose([46])


def test_training_images_with_their_channels_in_another_order():
    images, scene = [stains(0, ["DAPI", "GFP"]), stains(0, ["GFP", "DAPI"])], cells()
    for train in (
        lambda: fm.learn([(image, scene.markers()) for image in images]),
        lambda: fm.train_mbnet([(image, scene.truth) for image in images]),
        lambda: fm.train_classifier([fm.label_boxes(image, "cell") for image in images]),
    ):
        with pytest.raises(fm.InputError, match="GFP where image has DAPI"):
            train()
    model = fm.learn([(image.choose(["DAPI", "GFP"]), scene.markers()) for image in images])
    assert [fm.segment(model, image).count for image in images] == [12, 12]


def test_channels_that_a_model_cannot_use(model):
    with pytest.raises(fm.InputError, match="3 channel"):
        fm.segment(model, stains(1, ["DAPI", "GFP", "Cy5"]))


def test_a_colour_can_be_chosen_in_a_blank_field_too():
    colour = np.dstack([GREY, ALPHA, GREY])
    np.testing.assert_array_equal(fm.Image(colour).choose(["green"]).planes(), [ALPHA])
    assert fm.Image(0 * colour).choose([2]).planes().shape == (1, *GREY.shape)
    assert fm.Image(0 * colour, channel_names=("A", "B", "C")).choose(["c"]).chosen == (0,)
