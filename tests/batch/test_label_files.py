import json
import tracemalloc

import dask.array as da
import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from ome_types import from_xml

import napari_flim_mbnet as fm
from napari_flim_mbnet.io.images import read_labels

SHAPES = {"YX": (30, 3), "ZYX": (3, 30, 41), "TYX": (4, 30, 41), "TZYX": (2, 3, 30, 41)}


def labels_of(axes, highest=70_000):
    return np.random.default_rng(0).integers(0, highest, SHAPES[axes])


def pillow_pages(path):
    with PIL.Image.open(path) as file:
        pages = []
        for index in range(file.n_frames):
            file.seek(index)
            pages.append(np.array(file))
        file.seek(0)
        return np.array(pages), file.tag_v2[270], (file.tag_v2[283], file.tag_v2[282])


@pytest.mark.parametrize("highest", [200, 70_000])
@pytest.mark.parametrize("suffix", [".tif", ".ome.tif"])
@pytest.mark.parametrize("axes", SHAPES)
def test_labels_come_back_with_their_axes_and_scale(tmp_path, axes, suffix, highest):
    labels, path = labels_of(axes, highest), tmp_path / f"a{suffix}"
    fm.write_labels(labels, path, (0.25, 0.5), 2, axes)
    image = fm.read_image(path)
    assert (image.grid_axes, image.pixel_size) == (axes, (0.25, 0.5))
    assert image.z_step == 2 or "Z" not in axes
    np.testing.assert_array_equal(read_labels(path), labels)


def test_another_reader_finds_imagejs_conventions(tmp_path):
    labels = labels_of("TZYX")
    fm.write_labels(labels, tmp_path / "a.tif", (0.25, 0.5), 2)
    pages, description, resolution = pillow_pages(tmp_path / "a.tif")
    np.testing.assert_array_equal(pages.reshape(labels.shape), labels)
    assert {"slices=3", "frames=2", "unit=micron", "spacing=2.0"} < set(description.split())
    assert resolution == (4, 2)


def test_another_reader_finds_valid_ome_xml(tmp_path):
    labels = labels_of("TZYX")
    fm.write_labels(labels, tmp_path / "a.ome.tif", (0.25, 0.5), 2)
    pages, description, _ = pillow_pages(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(pages.reshape(labels.shape), labels)
    own = from_xml(description).images[0].pixels
    assert (own.size_t, own.size_z, own.type.value) == (2, 3, "uint32")
    assert (own.physical_size_z, own.physical_size_y, own.physical_size_x) == (2, 0.25, 0.5)


def test_ome_zarr_follows_the_specification(tmp_path):
    labels, path = labels_of("TZYX"), tmp_path / "a.ome.zarr"
    fm.write_labels(labels[:, :2] * 0, path)
    fm.write_labels(labels, path, (0.25, 0.5), 2)
    (scales,) = json.loads((path / ".zattrs").read_text())["multiscales"]
    assert [axis["name"] for axis in scales["axes"]] == list("tzyx")
    assert scales["axes"][1] == {"name": "z", "type": "space", "unit": "micrometer"}
    assert scales["datasets"][0]["coordinateTransformations"][0]["scale"] == [1, 2, 0.25, 0.5]
    array = json.loads((path / "0" / ".zarray").read_text())
    chunk = imagecodecs.blosc_decode((path / "0/1/2/0/0").read_bytes())
    np.testing.assert_array_equal(np.frombuffer(chunk, array["dtype"]), labels[1, 2].ravel())
    assert [own.name for own in tmp_path.iterdir()] == ["a.ome.zarr"]


def test_a_large_lazy_image_becomes_a_pyramid_without_being_held(tmp_path):
    rows = da.arange(4500, chunks=512, dtype=np.int32)[:, None] // 10
    labels = rows * 200 + da.arange(8300, chunks=8300, dtype=np.int32) // 50
    tracemalloc.start()
    fm.write_labels(labels, tmp_path / "a.tif", (0.5, 0.5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * labels.nbytes
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        levels = file.series[0].levels
        assert file.pages.first.is_tiled
        assert len(levels) == 5
        np.testing.assert_array_equal(levels[3].asarray(), labels[::8, ::8])
    image = fm.read_image(tmp_path / "a.tif")
    assert (len(image.levels), image.pixel_size) == (4, (0.5, 0.5))
    np.testing.assert_array_equal(image.data[4000:, 8000:], labels[4000:, 8000:])


def test_what_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(fm.InputError, match="do not fit the axes ZYX"):
        fm.write_labels(np.ones((5, 5)), tmp_path / "a.tif", axes="ZYX")
    with pytest.raises(fm.InputError, match="run from -1"):
        fm.write_labels(-np.ones((5, 5), int), tmp_path / "a.tif")
    (tmp_path / "mine.zarr").mkdir()
    with pytest.raises(fm.InputError, match="is no OME-Zarr"):
        fm.write_labels(np.ones((5, 5), int), tmp_path / "mine.zarr")
