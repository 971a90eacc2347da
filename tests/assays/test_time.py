"""Growth curves and tracks."""

import numpy as np
import pandas as pd
import pytest
from assays.lab import charts, save, table, true_labels
from scenes import cells, photograph
from skimage import draw

import napari_flim_mbnet as fm
from napari_flim_mbnet.analysis import tracking

PATHS = {
    1: {t: (30, 25 + 12 * t) for t in range(6)},
    2: {t: (100, 70 + 2 * t) for t in range(3)},  # it divides into 3 and 4
    3: {t: (100 - 7 * (t - 1), 76) for t in range(3, 6)},
    4: {t: (100 + 7 * (t - 1), 76) for t in range(3, 6)},
    5: dict.fromkeys((0, 1, 4, 5), (150, 150)),  # it is out of focus twice
    6: dict.fromkeys(range(6), (60, 150)),
    7: {4: (60, 177), 5: (62, 173)},  # it comes in over the edge, beside 6
}


def movie():
    truth = np.zeros((6, 180, 180), np.int32)
    for cell, path in PATHS.items():
        for t, place in path.items():
            truth[t][draw.disk(place, 10, shape=truth.shape[1:])] = cell
    return np.stack([photograph(frame > 0, t) for t, frame in enumerate(truth)]), truth


def assert_lineage(objects, truth):
    cell = true_labels(objects[["t", "y", "x"]], truth)
    tracks = objects.groupby(cell)[["track", "parent_track"]]
    assert (tracks.nunique() == 1).all().all()
    track, parent = (column for _, column in tracks.first().items())
    assert sorted(track) == list(PATHS)
    assert parent.to_dict() == dict.fromkeys(PATHS, 0) | {3: track[2], 4: track[2]}
    return track


@pytest.mark.parametrize("layout", ["plane", "tiles", "stack"])
def test_tracks_go_through_a_division_and_a_gap(count, layout):
    pixels, truth = movie()
    save("a", np.stack([pixels] * (3 if layout == "stack" else 1), 1), "TZYX", finterval=90)
    count("--track" + " --tile 70" * (layout == "tiles"))
    objects = table("objects")
    assert_lineage(objects, truth)
    assert list(objects["time_min"]) == list(1.5 * objects["t"])
    assert list(table("counts")["count"]) == [4, 4, 3, 4, 6, 6]


def test_the_data_of_a_tracks_layer():
    pixels, truth = movie()
    image = fm.Image(pixels, "TYX")
    found = fm.segment(fm.load_model("nuclei"), image, 20)
    objects = fm.analyse(found, image, fm.CountSettings(track=True)).objects
    track = assert_lineage(objects, truth)
    data, graph = fm.tracks_layer_data(objects)
    assert graph == {track[3]: [track[2]], track[4]: [track[2]]}
    np.testing.assert_allclose(
        data[data[:, 0] == track[1], 1:], [(t, *p) for t, p in PATHS[1].items()], atol=1
    )
    slow = fm.analyse(found, image, fm.CountSettings(track=True, track_distance=5)).objects
    assert slow["track"][true_labels(slow, truth) == 1].nunique() == 6


@pytest.mark.parametrize("times", [[], [1], [1, 1], [1, 3], [0, 0, 3]])
def test_time_points_without_objects(times):
    places = 100.0 * np.arange(len(times))
    objects = pd.DataFrame({"label": places, "t": times, "y": places, "x": places})
    objects = objects.assign(length_px=10, ymin=1, xmin=1, ymax=2, xmax=2)
    found = tracking.track_columns(objects, fm.Image(np.zeros((4, 9, 9)), "TYX"))
    assert list(found["track"]) == list(range(1, len(times) + 1))


def test_too_many_objects_to_track_are_refused(count, monkeypatch):
    monkeypatch.setattr(tracking, "_MOST_TRACKED", 5)
    save("a", movie()[0], "TYX")
    assert "6 objects at one time point" in count("--track", status=1)


def test_a_growth_curve_in_minutes_by_condition(count):
    growth = {"fed_1": [2, 4, 8], "fed_2": [4, 8, 16], "starved_1": [3, 3, 3]}
    for name, counts in growth.items():
        frames = np.stack([cells(seed, count).pixels for seed, count in enumerate(counts)])
        save(name, frames, "TYX", finterval=1800)
    count("--group-by prefix --compare count")
    curves = table("conditions").pivot(index="condition", columns="time_min", values="mean")
    assert curves.to_dict("index") == {
        "fed": {0: 3, 30: 6, 60: 12},
        "starved": {0: 3, 30: 3, 60: 3},
    }
    assert list(table("groups")["time_min"]) == [0, 30, 60] * 2
    assert all(word in charts("conditions")["count"] for word in ("time (min)", "fed", "starved"))


def test_separate_images_make_a_course_over_time(count):
    for hours, objects in ((0, 2), (6, 5), (24, 14)):
        save(f"scratch_{hours}h", cells(hours, objects).pixels)
    count("--group-by {condition}_{hours} --compare count")
    assert table("conditions")[["hours", "mean"]].to_numpy().tolist() == [[0, 2], [6, 5], [24, 14]]
