"""Whatever a file holds, the readers that we wrote give a result or an `InputError`."""

import contextlib
import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
import roifile
from hypothesis import given, settings
from hypothesis import strategies as st
from mutants import mutants
from scenes import cells

import napari_flim_mbnet as fm
from napari_flim_mbnet.io.labels.boxes import read_boxes

FIXTURES = Path(__file__).parents[1] / "fixtures"
IMAGE = fm.Image(np.zeros((2, 3, 20, 30)), "TZYX")
WORDS = [
    "",
    "-1",
    "0",
    "1e999",
    "nan",
    "9" * 30,
    "1,5",
    '"',
    "\0",
    "\n",
    ";",
    "é",
    "<",
    "'",
    "axis-0",
]


def roi_bytes():
    roi = roifile.ImagejRoi.frompoints([[1.5, 7.0], [2.0, 7.0]], name="a")
    roi.roitype, roi.counters = roifile.ROI_TYPE.POINT, np.array([0, 1])
    roi.counter_positions = np.array([1, 2])
    return roi.tobytes()


def zipped(content, name="1-1.roi"):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


SAMPLES = {
    "a.csv": b"axis-0,axis-1,axis-2,axis-3,label\n1,2,3.4,5.6,cell\n0,0,7,1,background\n",
    "a-seeds.txt": b"3 30 20\n4 1 -1 1 0\n5 1 -1 1\n8 6 -1 0 0\n",
    "a.xml": b"<CellCounter_Marker_File><Marker_Type><Type>1</Type><Marker><MarkerX>3</MarkerX>"
    b"<MarkerY>7</MarkerY><MarkerZ>2</MarkerZ></Marker></Marker_Type></CellCounter_Marker_File>",
    "a.roi": roi_bytes(),
    "a.zip": zipped(roi_bytes()),
    "boxes.csv": b"image,class,xmin,ymin,xmax,ymax\na,egg,1,2,30,40\nb.png,artifact,1.5,2,3,4\n",
}
_scraps = st.binary(max_size=4) | st.sampled_from(WORDS).map(str.encode)
EDITS = st.lists(st.tuples(st.integers(0, 300), st.integers(0, 4), _scraps), min_size=1, max_size=3)


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=100)
@given(edits=EDITS)
def test_damaged_markers_and_tables(tmp_path_factory, name, edits):
    content = bytearray(SAMPLES[name])
    for place, length, scrap in edits:
        place %= len(content)
        content[place : place + length] = scrap
    (path := tmp_path_factory.getbasetemp() / name).write_bytes(content)
    with contextlib.suppress(fm.InputError):
        if name == "boxes.csv":
            table, _ = read_boxes(path, ["a", "b"])
            assert (table["xmin"] < table["xmax"]).all() and table["image"].isin(["a", "b"]).all()
        else:
            image = IMAGE.frame(0).plane(0) if "seeds" in name else IMAGE
            for own in fm.read_markers(path).by_plane(image).values():
                assert ((own.points >= 0) & (own.points < image.shape)).all() and all(own.labels)


def test_a_zip_bomb(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped(bytes(65 * 2**20)))
    with pytest.raises(fm.InputError, match="over 64 MiB"):
        fm.read_markers(tmp_path / "a.zip")


def test_seeds_far_apart_need_no_image_between_them(tmp_path):
    (tmp_path / "a-seeds.txt").write_text("3 15000 15000\n0 0 1 1\n1 1 1 1\n14999 14999 1 1\n")
    assert fm.read_markers(tmp_path / "a-seeds.txt").ids.tolist() == [0, 0, 1]


@pytest.fixture(scope="module")
def models():
    scene = cells()
    markers = scene.markers()
    # A background click on a cell leaves a verdict in the model.
    clicks = [*markers.points, scene.centres()[6]], [*markers.labels, "background"]
    marked = [(scene.pixels, fm.Markers.from_points(*clicks))]
    flim = {
        name: fm.learn(marked, fm.FlimSettings(decoder=name)) for name in ("learned", "contour")
    }
    kinds = ("flim-paper", "mbnet", "classifier")
    return flim | {k: fm.load_model(FIXTURES / f"format1-{k}.model") for k in kinds}


@pytest.mark.parametrize("kind", ["learned", "contour", "flim-paper", "mbnet"])
def test_a_model_with_any_field_changed_is_refused_or_runs(models, tmp_path, kind):
    pixels, outcomes = cells().pixels[:64, :64], set()
    for name, content in mutants(models[kind]):
        (tmp_path / "m").write_bytes(content())
        try:
            model = fm.load_model(tmp_path / "m")
        except fm.InputError:
            outcomes.add("refused")
        else:
            with np.errstate(all="ignore"):
                assert fm.segment(model, pixels).labels.shape == pixels.shape, name
            outcomes.add("ran")
    assert outcomes == {"refused", "ran"}


@pytest.mark.parametrize(
    "change",
    ["framing.context 1e-30", "memory.boxes zeros", "memory.boxes huge", "memory.labels doubles"],
)
def test_inconsistent_classifiers_are_refused_on_loading(models, tmp_path, change):
    (tmp_path / "m").write_bytes(dict(mutants(models["classifier"]))[change]())
    with pytest.raises(fm.InputError, match="cannot be those of a trained model"):
        fm.load_model(tmp_path / "m")
