"""Writing label images and pictures."""

import uuid
from collections.abc import Iterator
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import PIL.Image
import tifffile

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.atomic import replacing, replacing_folder
from napari_flim_mbnet.io.readers.contents import LABEL_SOFTWARE

_MOST_UNTILED = 4096**2  # pixels of a plane; Fiji opens a tiled TIFF only through Bio-Formats
_TILE = 512
_BLOCK = 16 * _TILE  # columns that are read at once
_SMALLEST_LEVEL = 1024
_TIFF: dict[str, Any] = {
    "compression": "zlib",
    "compressionargs": {"level": 1},
    "photometric": "minisblack",
}


class _Labels(NamedTuple):
    data: Any
    dtype: np.dtype
    axes: str
    spacing: dict[str, float]
    """In micrometres, along the axes where it is known."""

    @property
    def large(self) -> bool:
        return self.data.shape[-2] * self.data.shape[-1] > _MOST_UNTILED

    @property
    def steps(self) -> list[int]:
        """Of the pyramid's levels. Labels cannot be averaged, so a level takes every nth pixel."""
        steps = [1]
        while self.large and max(self.data.shape[-2:]) > _SMALLEST_LEVEL * steps[-1]:
            steps.append(2 * steps[-1])
        return steps

    def shape(self, step: int) -> tuple[int, ...]:
        return (*self.data.shape[:-2], *(-(-size // step) for size in self.data.shape[-2:]))

    def read(self, key: tuple) -> np.ndarray:
        return np.asarray(self.data[key]).astype(self.dtype, copy=False)

    def blocks(self, step: int) -> Iterator[tuple[tuple, np.ndarray]]:
        """Stretches of a level that are one tile high, in raster order, each with its place."""
        *planes, height, width = self.shape(step)
        corners = product(*map(range, planes), range(0, height, _TILE), range(0, width, _BLOCK))
        for *plane, y, x in corners:
            place = slice(y, y + _TILE), slice(x, x + _BLOCK)
            source = (slice(part.start * step, part.stop * step, step) for part in place)
            yield (*plane, *place), self.read((*plane, *source))


def write_labels(
    labels: Any,
    path: str | Path,
    pixel_size: tuple[float, float] | None = None,
    z_step: float | None = None,
    axes: str = "",
) -> None:
    """Write a NumPy or lazy label array as TIFF, OME-TIFF or OME-Zarr, by the suffix of `path`.

    `axes` is YX, ZYX, TYX or TZYX; three unnamed axes are ZYX. Sizes are in micrometres. Large
    planes are written tile by tile with a pyramid, and their TIFF is always an OME-TIFF.
    """
    _write(labels, _narrowest(labels, Path(path)), Path(path), pixel_size, z_step, axes)


def write_saliency(
    saliency: Any,
    path: str | Path,
    pixel_size: tuple[float, float] | None = None,
    z_step: float | None = None,
    axes: str = "",
) -> None:
    """As `write_labels`, for a map of values from 0 to 1. They are written as 32-bit floats."""
    _write(saliency, np.dtype(np.float32), Path(path), pixel_size, z_step, axes)


def _write(
    labels: Any,
    dtype: np.dtype,
    path: Path,
    pixel_size: tuple[float, float] | None,
    z_step: float | None,
    axes: str,
) -> None:
    axes = axes.upper() or "TZYX"[-len(labels.shape) :]
    if axes not in ("YX", "ZYX", "TYX", "TZYX") or len(axes) != len(labels.shape):
        raise InputError(
            f"{path}: labels of the shape {labels.shape} do not fit the axes {axes}. "
            "Give YX, ZYX, TYX or TZYX, with a letter for each axis."
        )
    sizes = zip("ZYX", (z_step, *(pixel_size or (None, None))), strict=True)
    spacing = {axis: float(size) for axis, size in sizes if size and axis in axes}
    source = _Labels(labels, dtype, axes, spacing)
    name = path.name.lower()
    if name.endswith(".zarr"):
        _write_zarr(source, path)
    else:
        ome = source.large or name.endswith((".ome.tif", ".ome.tiff"))
        with replacing(path) as file:
            (_write_ome_tiff if ome else _write_imagej_tiff)(source, file)


def _narrowest(labels: Any, path: Path) -> np.dtype:
    """16 bits where the labels fit. A lazy array is judged by its type, so as to read it once."""
    if not isinstance(labels, np.ndarray):
        return np.dtype(np.uint16 if np.dtype(labels.dtype).itemsize <= 2 else np.uint32)
    low, high = labels.min(), labels.max()
    if not 0 <= low <= high < 2**32:
        raise InputError(
            f"{path}: the labels run from {low} to {high}, but 0 to {2**32 - 1:,} can be written. "
            "Number the objects from 1."
        )
    return np.dtype(np.uint16 if high < 2**16 else np.uint32)


def _write_imagej_tiff(labels: _Labels, file: BinaryIO) -> None:
    shape, spacing = labels.shape(1), labels.spacing
    scale: dict[str, Any] = {"spacing": spacing["Z"]} if "Z" in spacing else {}
    if spacing:
        scale |= {"unit": "micron"} if "X" in spacing else {"unit": "pixel", "zunit": "micron"}
    tifffile.imwrite(
        file,
        map(labels.read, np.ndindex(shape[:-2])),
        shape=shape,
        dtype=labels.dtype,
        # tifffile's own ImageJ mode refuses 32-bit integers, which ImageJ does read.
        description=tifffile.imagej_description(shape, labels.axes, rgb=False, **scale),
        metadata=None,
        software=LABEL_SOFTWARE,
        resolution=(1 / spacing.get("X", 1), 1 / spacing.get("Y", 1)),
        resolutionunit="NONE",
        maxworkers=1,
        **_TIFF,
    )


def _write_ome_tiff(labels: _Labels, file: BinaryIO) -> None:
    # The default UUID would hold this computer's network address.
    metadata: dict[str, Any] = {"axes": labels.axes, "UUID": str(uuid.uuid4())}
    metadata |= {f"PhysicalSize{axis}": size for axis, size in labels.spacing.items()}
    first: dict[str, Any] = {"metadata": metadata, "subifds": len(labels.steps) - 1 or None}
    first["software"] = LABEL_SOFTWARE
    big = np.prod(labels.shape(1), dtype=float) * labels.dtype.itemsize > 2**31
    with tifffile.TiffWriter(file, bigtiff=bool(big), ome=True) as writer:
        for step in labels.steps:
            tiles = (
                block[:, x : x + _TILE]
                for _, block in labels.blocks(step)
                for x in range(0, block.shape[1], _TILE)
            )
            writer.write(
                tiles,
                shape=labels.shape(step),
                dtype=labels.dtype,
                tile=(_TILE, _TILE),
                maxworkers=4 if labels.large else 1,
                buffersize=2**24,
                **_TIFF,
                **(first if step == 1 else {"metadata": None, "subfiletype": 1}),
            )


def _write_zarr(labels: _Labels, path: Path) -> None:
    """NGFF 0.4, which more programs read than any later version."""
    import zarr

    if path.exists() and not any((path / name).is_file() for name in (".zgroup", "zarr.json")):
        raise InputError(f"{path} exists and is no OME-Zarr. Choose another name.")
    axes = [
        {"name": axis.lower(), "type": "time" if axis == "T" else "space"}
        | ({"unit": "micrometer"} if axis in labels.spacing else {})
        for axis in labels.axes
    ]
    with replacing_folder(path) as folder:
        group, levels = zarr.create_group(folder, zarr_format=2), []
        for level, step in enumerate(labels.steps):
            shape = labels.shape(step)
            array = group.create_array(
                str(level),
                shape=shape,
                dtype=labels.dtype,
                chunks=(*[1] * (len(shape) - 2), *(min(size, _TILE) for size in shape[-2:])),
                chunk_key_encoding={"name": "v2", "separator": "/"},
            )
            for place, block in labels.blocks(step):
                array[place] = block
            scale = [labels.spacing.get(a, 1.0) * (step if a in "YX" else 1) for a in labels.axes]
            steps = [{"type": "scale", "scale": scale}]
            levels.append({"path": str(level), "coordinateTransformations": steps})
        scales: dict[str, Any] = {
            "version": "0.4",
            "name": "labels",
            "axes": axes,
            "datasets": levels,
        }
        group.attrs.update({"multiscales": [scales], "image-label": {"version": "0.4"}})


def write_picture(rgb: np.ndarray, path: Path, kind: str = "PNG") -> None:
    """Write an 8-bit picture as PNG or JPEG."""
    # Given a real file, Pillow does not notice when a full disk cuts a JPEG short.
    PIL.Image.fromarray(rgb).save(content := BytesIO(), kind)
    with replacing(path) as file:
        file.write(content.getvalue())
