"""Masks and markers from wherever users have them, and those that do not fit their images."""

import json
import warnings

import numpy as np
import pandas as pd
import PIL.Image
import PIL.ImageOps
import pytest
import roifile
import tifffile

import napari_flim_mbnet as fm
from napari_flim_mbnet.cli import main
from napari_flim_mbnet.core.segmentation import as_objects
from napari_flim_mbnet.io.labels.boxes import read_boxes
from napari_flim_mbnet.io.labels.masks import find_masks, read_mask, read_masked
from napari_flim_mbnet.io.labels.orientation import ORIENTATIONS
from napari_flim_mbnet.workflows.train import read_marked


def field(seed=0, shape=(90, 120)):
    """Bright disks on a noisy background, and their mask."""
    rng, (y, x) = np.random.default_rng(seed), np.indices(shape)
    mask = np.zeros(shape, np.uint8)
    while mask.max() < 7:
        row, column = rng.integers(6, np.subtract(shape, 6))
        distances = np.hypot(y - row, x - column)
        if not mask[distances < 9].any():
            mask[distances < 5.5] = mask.max() + 1
    return (rng.normal(40, 5, shape) + 150 * (mask > 0)).astype(np.uint8), mask


PIXELS, MASK = field()
COLOURS = np.random.default_rng(0).integers(40, 250, (8, 3), np.uint8) * (np.arange(8) > 0)[:, None]
COLOURS = COLOURS.astype(np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path, **options)


def assert_same_objects(found, true):
    pairs = set(zip(found.ravel().tolist(), true.ravel().tolist(), strict=True))
    assert len(pairs) == len(np.unique(found)) == len(np.unique(true)) and (0, 0) in pairs


def only_mask(images, masks):
    ((_, mask),) = read_masked(images, masks).values()
    return mask


@pytest.mark.parametrize(
    "name",
    [
        "images/a_cp_masks.png",
        "images/A_mask.tif",
        "images/a.png",
        "masks/a.tif",
        "masks/a_label.png",
        "masks/a.tif.png",
        "labels/mask_a.png",
    ],
)
def test_masks_beside_their_images(tmp_path, name):
    for stem in "ab":
        save(tmp_path / f"images/{stem}.tif", PIXELS)
    save(tmp_path / name, MASK)
    np.testing.assert_array_equal(only_mask(tmp_path, tmp_path), MASK)
    assert [own.path for own in find_masks(["a", "b"], tmp_path).values()] == [tmp_path / name]


def test_an_image_is_not_its_own_mask(tmp_path):
    save(tmp_path / "a.tif", PIXELS)
    with pytest.raises(fm.InputError, match="has no mask"):
        read_masked(tmp_path, tmp_path)
    with pytest.raises(fm.InputError, match="photograph"):
        read_mask(find_masks(["a"], tmp_path)["a"], MASK)


def test_masks_in_sub_folders_go_to_their_own_images(tmp_path):
    for seed, day in enumerate(["day1", "day2"]):
        pixels, mask = field(seed)
        save(tmp_path / day / "images/a.tif", pixels)
        save(tmp_path / day / "masks/a.png", mask)
    for seed, (_, mask) in enumerate(read_masked(tmp_path, tmp_path).values()):
        np.testing.assert_array_equal(mask, field(seed)[1])
    (tmp_path / "day1/masks/a.png").unlink()
    with pytest.raises(fm.InputError, match="has no mask"):
        read_masked(tmp_path / "day1", tmp_path)


def test_cellposes_pickles_are_never_opened(tmp_path):
    save(tmp_path / "a.tif", PIXELS)
    (tmp_path / "a_seg.npy").write_bytes(b"not even a pickle")
    with pytest.raises(fm.InputError, match="Save masks as PNG"):
        read_masked(tmp_path, tmp_path)
    (tmp_path / "a_rois.zip").touch()
    save(tmp_path / "a_cp_masks.png", MASK)
    np.testing.assert_array_equal(only_mask(tmp_path, tmp_path), MASK)


@pytest.mark.parametrize(
    ("picture", "warns"),
    [
        (COLOURS[MASK], False),
        (COLOURS[np.where(MASK, MASK % 2 + 1, 0)], False),
        (np.dstack([128 * (MASK > 0), 0 * MASK, 0 * MASK]), False),
        (np.dstack([COLOURS[MASK] + 5, 255 * (MASK > 0)]), False),
        (np.where(MASK[..., None], COLOURS[MASK], 255), True),
        (np.where(MASK, MASK, 255), True),
        (MASK + 1, True),
        (255 * (MASK == 0), True),
        (np.where(MASK, 1, 2), True),
    ],
)
def test_colours_and_backgrounds(tmp_path, picture, warns):
    save(tmp_path / "a.tif", PIXELS)
    save(tmp_path / "a_mask.png", picture.astype(np.uint8))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mask = only_mask(tmp_path, tmp_path)
    assert ["read as the background" in str(own.message) for own in caught] == [True] * warns
    assert_same_objects(as_objects(mask), MASK)


@pytest.mark.parametrize("suffix", [".zip", ".geojson"])
@pytest.mark.parametrize("axes", ["YX", "ZYX", "TYX", "TZYX"])
def test_our_own_outlines_come_back(tmp_path, suffix, axes):
    from napari_flim_mbnet.core.rle import to_runs
    from napari_flim_mbnet.io.writers.geojson import write_geojson
    from napari_flim_mbnet.io.writers.rois import write_rois

    plane = MASK.astype(np.int32)
    plane[:9, :9], plane[3:5, 3:5], plane[-1, -1] = 8, 0, 8  # a hole, and a second piece
    labels = np.zeros((2,) * (len(axes) - 2) + plane.shape, np.int32)
    labels[(slice(1, 2),) * ("T" in axes)] = plane
    objects = pd.DataFrame({"label": range(1, 9), "class": "cell"})
    objects = objects.assign(**{axis.lower(): 1 for axis in axes[:-2]})
    write = write_rois if suffix == ".zip" else write_geojson
    write(to_runs(labels, axes), objects, tmp_path / f"a{suffix}")
    assert_same_objects(read_mask(find_masks(["a"], tmp_path)["a"], labels), labels)


def square(x, y, side):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]


def test_outlines_of_other_programs(tmp_path):
    expected = np.zeros((20, 30), int)
    expected[2:6, 3:7], expected[10:15, 20:25] = 1, 2
    rings = square(3, 2, 4), square(20, 10, 5)

    def feature(ring, kind):
        return {
            "geometry": {"type": "Polygon", "coordinates": [ring]},
            "properties": {"objectType": kind},
        }

    region = feature(square(0, 0, 20), "annotation")
    files = {
        "qupath.geojson": [region, *(feature(ring, "cell") for ring in rings)],
        "labelme.json": {
            "shapes": [
                {"points": rings[0]},
                {"points": rings[1][::2][:2], "shape_type": "rectangle"},
            ]
        },
        "all.json": {
            "images": [
                {"id": 7, "file_name": "images/coco.jpg", "height": 20, "width": 30},
                {"id": 8, "file_name": "empty.jpg"},
            ],
            "categories": [{"id": 1, "name": "egg"}],
            "annotations": [
                {
                    "image_id": 7,
                    "category_id": 1,
                    "bbox": [3, 2, 4, 4],
                    "segmentation": [np.ravel(rings[0]).tolist()],
                },
                {
                    "image_id": 7,
                    "category_id": 1,
                    "bbox": [20, 10, 5, 5],
                    "segmentation": {"counts": "j<5?0000000j2"},
                },
            ],
        },
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    polygon = roifile.ImagejRoi.frompoints(np.array(rings[0]))
    box = roifile.ImagejRoi(roitype=roifile.ROI_TYPE.RECT, left=20, top=10, right=25, bottom=15)
    roifile.roiwrite(tmp_path / "RoiSet_fiji.zip", [polygon, box], name=["a", "b"])
    masks = find_masks(["qupath", "labelme", "coco", "fiji", "empty"], tmp_path)
    assert not read_mask(masks.pop("empty"), expected).any() and len(masks) == 4
    for mask in masks.values():
        assert_same_objects(read_mask(mask, expected), expected)
    boxes, _ = read_boxes(tmp_path / "all.json", ["coco"])
    assert boxes[["class", "xmin", "ymax"]].to_numpy().tolist() == [["egg", 3, 6], ["egg", 20, 15]]
    with pytest.raises(fm.InputError, match="x = 20, y = 10, but its image is 15 x 20"):
        read_mask(masks["qupath"], expected[:, :15])


def photo(path, pixels, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    save(path, pixels, exif=exif, quality=95)


def as_shown(plane, orientation):
    picture = PIL.Image.fromarray(plane)
    picture.getexif()[274] = orientation
    return np.asarray(PIL.ImageOps.exif_transpose(picture))


def clicks(mask, seed=0):
    rng = np.random.default_rng(seed)
    objects = [np.argwhere(mask == n).mean(axis=0) for n in range(1, 5)]
    background = rng.permutation(np.argwhere(mask == 0))[:8]
    table = pd.DataFrame([*objects, *background], columns=["axis-0", "axis-1"])
    return table.assign(label=["cell"] * 4 + ["background"] * 8)


@pytest.mark.parametrize("orientation", ORIENTATIONS)
@pytest.mark.parametrize("obeyed", [False, True])
def test_marks_on_a_turned_photo(tmp_path, orientation, obeyed):
    pixels, mask = field(1, (100, 100) if orientation % 2 else (90, 120))
    photo(tmp_path / "a.jpg", pixels, orientation)
    drawn = as_shown(mask, orientation) if obeyed else mask
    save(tmp_path / "a_mask.png", drawn)
    np.testing.assert_array_equal(only_mask(tmp_path, tmp_path), mask)
    (tmp_path / "a_mask.png").unlink()
    clicks(drawn).to_csv(tmp_path / "a.csv")
    ((_, markers),) = read_marked(tmp_path, tmp_path).values()
    assert mask[*markers.points.T].tolist() == [1, 2, 3, 4] + [0] * 8


def test_an_orientation_that_nothing_decides_is_named(tmp_path):
    photo(tmp_path / "a.jpg", np.maximum(PIXELS, PIXELS[::-1, ::-1]), 3)
    save(tmp_path / "masks/a.png", MASK)
    clicks(MASK).to_csv(tmp_path / "a.csv")
    for read, folder in [(read_masked, tmp_path / "masks"), (read_marked, tmp_path / "a.csv")]:
        with pytest.raises(fm.InputError, match="EXIF orientation"):
            read(tmp_path, folder)


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_turned_truth_is_scored_as_it_was_meant(tmp_path, orientation):
    save(tmp_path / "a.png", as_shown(MASK, orientation))
    with pytest.warns(fm.InputWarning, match="turned or mirrored"):
        np.testing.assert_array_equal(read_mask(find_masks(["a"], tmp_path)["a"], MASK), MASK)


def write_marked(folder, scale=1, images=(0, 1, 2)):
    for index, seed in enumerate(images):
        sizes = {"PhysicalSizeX": 0.325, "PhysicalSizeY": 0.325}
        tifffile.imwrite(folder / f"{index}.ome.tif", field(seed)[0], metadata=sizes)
        table = clicks(field(index)[1], index)
        table[["axis-0", "axis-1"]] *= scale
        table.to_csv(folder / f"{index}_points.csv")
        save(folder / "masks" / f"{index}.png", field(index)[1])


def test_markers_in_micrometres(tmp_path):
    write_marked(tmp_path)
    right = read_marked(tmp_path, tmp_path)
    write_marked(tmp_path, 0.325)
    with pytest.warns(fm.InputWarning, match="micrometres"):
        converted = read_marked(tmp_path, tmp_path)
    for name, (_, markers) in right.items():
        assert np.abs(converted[name][1].points - markers.points).max() <= 1


@pytest.mark.parametrize(
    ("images", "of_markers", "of_masks"),
    [
        ((7, 8, 9), "hardly different", "lie on no edges"),
        ((0, 1, 9), "2_points.csv marks", "2.png fits"),
    ],
)
def test_marks_of_other_images(tmp_path, images, of_markers, of_masks):
    write_marked(tmp_path, images=images)
    with pytest.warns(fm.InputWarning, match=of_markers):
        read_marked(tmp_path, tmp_path)
    with pytest.warns(fm.InputWarning, match=of_masks):
        read_masked(tmp_path, tmp_path / "masks")


def test_training_images_of_other_pixel_sizes_are_told(tmp_path):
    write_marked(tmp_path)
    sizes = {"PhysicalSizeX": 1, "PhysicalSizeY": 1}
    tifffile.imwrite(tmp_path / "2.ome.tif", field(2)[0], metadata=sizes)
    for read in (read_marked, read_masked):
        with pytest.warns(fm.InputWarning, match="1 µm, and is resampled to the 0.325 µm"):
            read(tmp_path, tmp_path if read is read_marked else tmp_path / "masks")


def test_the_command_names_marker_files_that_it_does_not_use(tmp_path, capsys):
    save(tmp_path / "a.tif", PIXELS)
    for name in ("a.csv", "a typo.csv"):
        clicks(MASK)[4:].to_csv(tmp_path / name)
    main(["train", "flim", str(tmp_path), "--markers", str(tmp_path), "-o", str(tmp_path / "m")])
    assert "belong to no image, and are not used: a typo.csv" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["xlsx", "utf-16", "cp1252", "geojson"])
def test_markers_in_other_files(tmp_path, kind):
    table = pd.DataFrame({"X": [5.6, 1], "Y": [3.4, 7], "Class": ["Zelle ä", "background"]})
    path = tmp_path / {"utf-16": "a.txt", "cp1252": "a.tsv"}.get(kind, f"a.{kind}")
    if kind == "xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"notes": [1]}).to_excel(book, sheet_name="first")
            table.to_excel(book, sheet_name="second", startrow=2)
    elif kind == "geojson":
        features = [
            {
                "geometry": {"type": "Point", "coordinates": [x + 0.5, y + 0.5]},
                "properties": {"classification": {"name": name}},
            }
            for x, y, name in table.to_numpy()
        ]
        path.write_text(json.dumps({"features": features}))
    else:
        table.to_csv(path, sep="\t", encoding=kind)
    (markers,) = fm.read_markers(path).by_plane(fm.Image(PIXELS)).values()
    assert markers.points.tolist() == [[3, 6], [7, 1]]
    assert markers.labels.tolist() == ["Zelle ä", "background"]
