import numpy as np
import pytest
import roifile
import tifffile

import napari_flim_mbnet as fm

STACK = fm.Image(np.zeros((2, 3, 2, 20, 30)), "TZCYX")


def points(places, name="", **fields):
    roi = roifile.ImagejRoi.frompoints(places, name=name or None)
    roi.roitype = roifile.ROI_TYPE.POINT
    for field, value in fields.items():
        setattr(roi, field, value)
    return roi


def cell_counter(*kinds):
    text = "".join(
        f"<Marker_Type><Type>{counter}</Type><Name>{name}</Name><Marker><MarkerX>{counter}"
        f"</MarkerX><MarkerY>7</MarkerY><MarkerZ>{page}</MarkerZ></Marker></Marker_Type>"
        for counter, name, page in kinds
    )
    return f"<CellCounter_Marker_File><Marker_Data>{text}</Marker_Data></CellCounter_Marker_File>"


def planes(markers, image=STACK):
    return {place: own.points.tolist() for place, own in markers.by_plane(image).items()}


def test_real_files(data):
    markers = fm.read_markers(data / "formats/multipoint.roi")
    assert (len(markers), markers.points[0].tolist()) == (14, [36, 149])
    markers = fm.read_markers(data / "formats/cells.xml")
    assert (markers.points[0].tolist(), set(markers.labels)) == ([1281, 2379, 181], {"object"})
    for name, kind in [("oval.roi", "oval"), ("polygon.roi", "polygon"), ("two_rois.zip", "rect")]:
        with pytest.raises(fm.InputError, match=f"{name}.*{kind}.*multi-point"):
            fm.read_markers(data / "formats" / name)


def test_counters_give_classes_and_planes(tmp_path):
    counters, pages = np.array([0, 1, 2]), np.array([2, 3, 12])
    roi = points([[1, 7], [2, 7], [3, 7]], "a", counters=counters, counter_positions=pages)
    roi.tofile(tmp_path / "a.roi")
    (tmp_path / "a.xml").write_text(cell_counter((1, "Type 1", 2), (2, "", 3), (3, "Type 3", 12)))
    for name in ("a.roi", "a.xml"):
        markers = fm.read_markers(tmp_path / name, ["egg", "cyst"])
        assert markers.labels.tolist() == ["egg", "background", "cyst"]
        assert planes(markers) == {(0, 0): [[7, 1]], (0, 1): [[7, 2]], (1, 2): [[7, 3]]}
        with pytest.raises(fm.InputError, match="planes that image lacks"):
            markers.by_plane(STACK.frame(0))


def test_names_give_classes(tmp_path):
    rois = [
        points([[1, 7]], "Background", t_position=2, z_position=1),
        points([[2, 7]], "egg", position=3),
        points([[3, 7]], "egg-1", position=4),
    ]
    roifile.roiwrite(tmp_path / "a.zip", rois)
    (tmp_path / "a.xml").write_text(
        cell_counter((1, "Background", 7), (2, "egg", 3), (3, "egg", 4))
    )
    for name in ("a.zip", "a.xml"):
        markers = fm.read_markers(tmp_path / name)
        assert markers.labels.tolist() == ["background", "egg", "egg"]
        assert planes(markers) == {(0, 1): [[7, 2], [7, 3]], (1, 0): [[7, 1]]}


def test_unnamed_rois_beside_the_background_are_objects(tmp_path):
    rois = [points([[1, 7]], "0007-0001"), points([[70_000.2, 40_000.0]], "background")]
    roifile.roiwrite(tmp_path / "a.zip", rois)
    markers = fm.read_markers(tmp_path / "a.zip")
    assert markers.labels.tolist() == ["object", "background"]
    assert markers.points.tolist() == [[7, 1], [40_000, 70_000]]


@pytest.mark.parametrize(
    ("rois", "cause"),
    [
        ([points([[1, 7]], "egg"), points([[2, 7]], "0007-0002")], "not the others"),
        ([points([[1, 7], [2, 7]], "egg", counters=np.array([0, 1]))], "several counters"),
        ([points([[1, 7]], "a", position=2), points([[1, 7]], "b")], "only some"),
        ([points([[1, 7]], "egg")], "each marker has its plane"),
    ],
)
def test_ambiguous_rois_are_refused(tmp_path, rois, cause):
    roifile.roiwrite(tmp_path / "a.zip", rois)
    with pytest.raises(fm.InputError, match=cause):
        fm.read_markers(tmp_path / "a.zip").by_plane(STACK)


def test_xml_entities_are_not_expanded(tmp_path):
    text = '<!DOCTYPE a [<!ENTITY name "egg">]>' + cell_counter((1, "&name;", 1))
    (tmp_path / "a.xml").write_text(text)
    with pytest.raises(fm.InputError, match="document type"):
        fm.read_markers(tmp_path / "a.xml")


def test_strokes_in_any_plane(tmp_path):
    painted = np.zeros((2, 3, 20, 30), np.uint8)
    painted[0, 2, 4, 5:7], painted[1, 0, 9, 9] = 1, 2
    tifffile.imwrite(tmp_path / "a.tif", painted, imagej=True, metadata={"axes": "TZYX"})
    markers, expected = (
        fm.read_markers(tmp_path / "a.tif"),
        {(0, 2): [[4, 5], [4, 6]], (1, 0): [[9, 9]]},
    )
    assert (
        planes(markers) == planes(markers, fm.Image(np.zeros((3, 2, 20, 30)), "ZTYX")) == expected
    )
