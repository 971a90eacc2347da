"""ROI zips and GeoJSON, read back by readers that share no code with the writers."""

import json
from zipfile import ZipFile

import geojson
import numpy as np
import pandas as pd
import pytest
import read_roi
import roifile
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from napari_flim_mbnet.analysis.measurements import Measurer
from napari_flim_mbnet.analysis.object_runs import ObjectRuns
from napari_flim_mbnet.analysis.polygons import trace
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.rle import LABEL, NO_RUNS, START, STOP, to_runs
from napari_flim_mbnet.io.writers.geojson import write_geojson
from napari_flim_mbnet.io.writers.rois import write_rois


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("outlines")


def table_of(runs, **columns):
    return pd.DataFrame({"label": np.unique(runs[:, LABEL]), "class": "cell", **columns})


def features(runs, objects, folder):
    write_geojson(runs, objects, folder / "objects.geojson")
    collection = geojson.loads((folder / "objects.geojson").read_text())  # it refuses NaN
    assert collection.is_valid
    return collection["features"]


def rois(runs, objects, folder):
    write_rois(runs, objects, folder / "rois.zip")
    return read_roi.read_roi_zip(str(folder / "rois.zip"))


def rings(roi):
    return roi["paths"] if roi["type"] == "composite" else [np.transpose([roi["x"], roi["y"]])]


def painted(shapes, shape, corner=(0, 0)):
    """Labels from (label, polygon) pairs. As in ImageJ, a second cover makes a hole."""
    labels = np.zeros(shape, int)
    y, x = np.indices(shape) + np.reshape(corner, (2, 1, 1)) + 0.5
    for label, polygon in shapes:
        labels[shapely.contains_xy(polygon, x, y)] ^= label
    return labels


def both_painted(runs, folder, shape, corner=(0, 0)):
    objects = table_of(runs)
    shapes = [
        (int(feature["properties"]["name"]), shapely.geometry.shape(feature["geometry"]))
        for feature in features(runs, objects, folder)
    ]
    assert all(polygon.is_valid for _, polygon in shapes)  # QuPath's geometry library insists
    found = rois(runs, objects, folder).items()
    loops = [(int(name), shapely.Polygon(ring)) for name, roi in found for ring in rings(roi)]
    return painted(shapes, shape, corner), painted(loops, shape, corner)


@given(arrays(np.int32, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 3, 8])))
def test_outlines_give_the_labels_back(folder, labels):
    for back in both_painted(to_runs(labels), folder, labels.shape):
        np.testing.assert_array_equal(back, labels)


@pytest.mark.parametrize("fill", [0.3, 0.6, 0.85])
def test_speckle_with_holes_islands_and_diagonal_touches(folder, fill):
    rng = np.random.default_rng(0)
    labels = (rng.random((40, 50)) < fill) * rng.choice([70_000, 5], (40, 50), p=[0.9, 0.1])
    # Runs come in any order, and cut where tiles meet.
    runs = np.concatenate([to_runs(labels[:, :21]), to_runs(labels[:, 21:], corner=(0, 0, 0, 21))])
    for back in both_painted(rng.permutation(runs), folder, labels.shape):
        np.testing.assert_array_equal(back, labels)


@pytest.mark.parametrize("corner", [(5, 32_764), (32_768, 9), (61_000, 65_533), (999_990, 70_000)])
def test_far_corners_of_a_slide(folder, corner):
    labels = np.zeros((6, 8), int)
    labels[1:5, 1:5], labels[2, 2], labels[:3, 6], labels[0, 7] = 1, 0, 2, 2
    runs = to_runs(labels, corner=(0, 0, *corner))
    for back in both_painted(runs, folder, labels.shape, corner):
        np.testing.assert_array_equal(back, labels)


def test_an_outline_with_more_corners_than_a_polygon_holds(folder):
    comb = np.ones((2, 17_000), int)
    comb[0, ::2] = 0
    runs = to_runs(comb)
    (roi,) = rois(runs, table_of(runs), folder).values()
    assert roi["type"] == "composite"
    assert shapely.Polygon(roi["paths"][0]).area == comb.sum()


def test_more_objects_than_sixteen_bits_count(folder):
    runs = to_runs(np.arange(1, 66_001).reshape(200, 330))
    write_rois(runs, table_of(runs), folder / "many.zip")
    with ZipFile(folder / "many.zip") as archive:
        assert archive.namelist() == [f"{label}.roi" for label in range(1, 66_001)]
        last = read_roi.read_roi_file(archive.open("66000.roi"))["66000"]
    assert shapely.Polygon(rings(last)[0]).bounds == (329, 199, 330, 200)


@pytest.mark.parametrize(
    ("axes", "positions"),
    [
        ("TYX", {"1": 3}),
        ("ZYX", {"1-z3": {"channel": 0, "slice": 3, "frame": 0}}),
        ("TZYX", {f"1-z{z}": {"channel": 0, "slice": z, "frame": 3} for z in (1, 2)}),
    ],
)
def test_planes_and_time_points(folder, axes, positions):
    labels = np.zeros((3, 2, 4, 5)[: len(axes)], int)
    labels[2] = 1
    runs = to_runs(labels, axes)
    cell = ObjectRuns(runs, np.array(["cell"]), np.ones(1))
    objects = pd.DataFrame(Measurer(Image(labels, axes)).columns(cell))
    assert {n: roi["position"] for n, roi in rois(runs, objects, folder).items()} == positions
    planes = [feature["geometry"]["plane"] for feature in features(runs, objects, folder)]
    expected = {"TYX": [(0, 2)], "ZYX": [(2, 0)], "TZYX": [(0, 2), (1, 2)]}[axes]
    assert [(plane["z"], plane["t"]) for plane in planes] == expected


def test_class_and_measurements_travel_with_their_label(folder):
    runs = to_runs(np.array([[9, 0, 4, 0, 6]]))
    columns = {"label": [9, 4], "class": ['œuf: "a"\n', "b"], "mean_my dye_raw": [1.5, np.nan]}
    objects = pd.DataFrame(columns | {"positive": [True, False], "region": "left", "a": np.inf})
    four, nine = (feature["properties"] for feature in features(runs, objects, folder))
    assert nine == {
        "objectType": "detection",
        "name": "9",
        "classification": {"name": 'œuf: "a"\n'},
        "measurements": {"label": 9, "mean_my dye_raw": 1.5, "positive": 1},
        "metadata": {"region": "left"},
    }
    assert json.dumps(four["measurements"]) == '{"label": 4, "positive": 0}'
    assert list(rois(runs, objects, folder)) == ["4", "9"]  # 6 is not in the table
    assert roifile.roiread(folder / "rois.zip")[1].props.splitlines() == [
        "label: 9",
        r"class: \u0153uf\:\ \"a\"\n",
        r"mean_my\ dye_raw: 1.5",
        "positive: 1",
        "region: left",
    ]


def test_no_objects(folder):
    assert features(NO_RUNS, table_of(NO_RUNS), folder) == []
    assert rois(NO_RUNS, table_of(NO_RUNS), folder) == {}


def test_tracing_leaves_its_input_alone():
    runs = np.array([[0, 0, 0, 2, 4, 1], [0, 0, 0, 0, 2, 1]], np.int32)
    (outline,) = trace(runs, table_of(runs))
    assert len(outline.pieces[0][0]) == 4
    assert runs[:, [START, STOP]].tolist() == [[2, 4], [0, 2]]
