"""Tiles give the objects of the whole image."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scenes import cells, photograph
from skimage import draw

import napari_flim_mbnet as fm
from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.settings.batch import BatchSettings

FIXTURES = Path(__file__).parents[1] / "fixtures"
SCENE = cells(3, count=50, side=8, pairs=True)


@cache
def pipeline(kind):
    """The arguments of `segment`, for a model that learned at pixels of 1 µm."""
    if kind == "mbnet":
        return {"model": fm.load_model("nuclei"), "diameter": 20}
    if kind == "flim":
        return {
            "model": fm.learn([(fm.Image(cells().pixels, pixel_size=(1, 1)), cells().markers())])
        }
    classifier = fm.load_model(FIXTURES / "format1-classifier.model")
    return (
        pipeline("mbnet") | {"classifier": classifier}
        if kind == "checked"
        else {"model": classifier}
    )


def assert_tiled_equals_whole(least, tile, **arguments):
    whole, tiled = (fm.segment(tile=side, **arguments) for side in (10**5, tile))
    pairs = np.unique(whole.labels.astype(np.int64) << 32 | tiled.labels)[1:]
    assert len(pairs) == whole.count == tiled.count >= least
    ours, theirs = (pairs >> 32) - 1, (pairs & 2**32 - 1) - 1
    np.testing.assert_allclose(whole.scores[ours], tiled.scores[theirs], 1e-3)
    np.testing.assert_array_equal(whole.classes[ours], tiled.classes[theirs])
    return tiled


@pytest.mark.parametrize("kind", ["flim", "mbnet"])
@settings(max_examples=8, phases=[Phase.generate])
@given(
    tile=st.integers(90, 330),
    shape=st.tuples(st.integers(200, 416), st.integers(380, 423)),
    pixel_size=st.sampled_from([None, (0.8, 0.8), (1.3, 1.3), (1, 0.75)]),
    drawn=st.lists(st.tuples(st.integers(0, 199), st.integers(0, 379)), max_size=4),
)
def test_tiled_equals_whole(kind, tile, shape, pixel_size, drawn):
    patches = np.zeros(shape, int)
    for label, centre in enumerate(drawn, 1):
        patches[draw.disk(centre, 9 * label, shape=shape)] = label
    corrections = Corrections().under(patches, ["object", "artifact", "new", ""], "YX")
    image = fm.Image(SCENE.pixels[: shape[0], : shape[1]], pixel_size=pixel_size)
    assert_tiled_equals_whole(20, tile, image=image, corrections=corrections, **pipeline(kind))


@pytest.mark.parametrize(("kind", "tile"), [("classifier", 151), ("checked", 70)])
def test_a_classifier_works_in_tiles(kind, tile):
    assert_tiled_equals_whole(10, tile, image=cells(4, 50, side=8).pixels[:85], **pipeline(kind))


@pytest.mark.parametrize("tile", [173, 420])
def test_large_objects_on_seams_stay_whole(tile, tmp_path):
    """One needs a wider margin. The others wind through so many tiles that none sees them whole."""
    pixels, patches = np.tile(SCENE.pixels, (1, 3))[:300], np.zeros((300, 1269), int)
    patches[draw.disk((150, 420), 95)] = 1
    patches[20:30, 5:1200] = patches[20:280, 1190:1200] = patches[270:280, 300:1200] = 2
    patches[30:34, 5:1100] = 3
    corrections = Corrections().under(patches, ["a", "b", "b"], "YX")
    arguments = pipeline("mbnet") | {"image": pixels, "corrections": corrections}
    tiled = assert_tiled_equals_whole(100, tile, **arguments)

    tifffile.imwrite(tmp_path / "slide.tif", pixels)
    more = {"amendments": {"slide": CountAnnotations(corrections=corrections)}, "diameter": 20}
    out, model = tmp_path / "out", arguments["model"]
    fm.run(model, tmp_path / "slide.tif", out, settings=BatchSettings(tile=tile), **more)
    np.testing.assert_array_equal(tifffile.imread(out / "labels/slide.tif"), tiled.labels)
    np.testing.assert_array_equal(tifffile.imread(out / "classes/slide.tif"), tiled.class_map)


@pytest.mark.parametrize("kind", ["flim", "mbnet"])
def test_a_tile_of_pure_background_is_empty(kind):
    signal = np.zeros((600, 600))
    signal[:160, :167] = cells().truth > 0
    found = fm.segment(image=photograph(signal), tile=150, **pipeline(kind))
    assert found.count == len(np.unique(found.labels[:160, :167])) - 1 == 12


@pytest.mark.parametrize(("name", "tile"), [("nuclei", 200), ("blood", 500)])
def test_real_images(data, name, tile):
    image = fm.read_image(min((data / name / "train/images").iterdir()))
    assert_tiled_equals_whole(20, tile, model=fm.load_model(name), image=image)


def test_a_paper_model_refuses_a_slide_unread():
    model = fm.load_model(FIXTURES / "format1-flim-paper.model")
    with pytest.raises(fm.InputError, match="takes only whole images"):
        fm.segment(model, np.broadcast_to(np.uint8(0), (10_000, 10_000)))
