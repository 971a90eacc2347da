"""Reading images and masks."""

from dataclasses import dataclass, replace
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import tifffile

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.image import Image, check_size
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.settings.images import ImageSettings

_TIFF = (".tif", ".tiff")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", *_TIFF)
_MICROMETRES = {"nm": 1e-3, "um": 1, "µm": 1, "\\u00B5m": 1, "micron": 1, "microns": 1, "mm": 1e3}


@dataclass(frozen=True)
class ImageFile:
    """One scene of a file, and how to read it. It is small, and can be sent to a worker."""

    path: Path
    scene: int = 0
    settings: ImageSettings = ImageSettings()  # noqa: RUF009 (it is frozen)

    def read(self) -> Image:
        """Open it. The pixels of a large image stay unread."""
        image, given = read_image(self.path, self.settings.axes), self.settings
        size = (given.pixel_size[0], given.pixel_size[-1]) if given.pixel_size else image.pixel_size
        names = given.channel_names or image.channel_names
        image = replace(
            image, pixel_size=size, z_step=given.z_step or image.z_step, channel_names=names
        )
        return image.choose(given.channels) if given.channels else image


def read_image(path: str | Path, axes: str = "") -> Image:
    """Read a PNG, JPEG, BMP or TIFF at its full bit depth. `axes` overrides the file's own."""
    path = Path(path)
    with reading(path, "an image"):
        if path.suffix.lower() in _TIFF:
            return _read_tiff(path, axes)
        with PIL.Image.open(path) as picture:
            check_size(str(path), picture.height, picture.width)
            if picture.format == "PNG":  # Pillow would cut 16-bit colour to 8 bits
                data = imagecodecs.png_decode(path.read_bytes())
            else:
                data = np.asarray(
                    picture if picture.mode in ("L", "RGB") else picture.convert("RGB")
                )
        return Image(data, axes or "YXS"[: data.ndim], str(path))


def _read_tiff(path: Path, axes: str) -> Image:
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        check_size(str(path), series.keyframe.imagelength, series.keyframe.imagewidth)
        named = axes or (series.axes if set(series.axes) <= set("TZCYXS") else "")
        # A stand-in of the same shape has a stack refused before its pixels are read.
        Image(np.broadcast_to(np.zeros((), series.dtype), series.shape), named, str(path))
        pixel_size, channel_names = _tiff_metadata(file)
        return Image(series.asarray(), named, str(path), channel_names, pixel_size)


def _tiff_metadata(file: tifffile.TiffFile) -> tuple[tuple[float, float] | None, tuple[str, ...]]:
    """The pixel size and channel names of OME and ImageJ files. Others state a print size."""
    if file.ome_metadata:
        pixels = _listed(tifffile.xml2dict(file.ome_metadata)["OME"]["Image"])[0]["Pixels"]
        names = [channel.get("Name") for channel in _listed(pixels.get("Channel", []))]
        height, width = (
            pixels.get(f"PhysicalSize{axis}", 0)
            * _MICROMETRES.get(pixels.get(f"PhysicalSize{axis}Unit", "um"), 0)
            for axis in "YX"
        )
    else:
        names = []
        unit = _MICROMETRES.get((file.imagej_metadata or {}).get("unit", ""), 0)
        width, height = (unit / dots if dots else 0 for dots in file.pages.first.resolution)
    size = (float(height), float(width)) if height > 0 and width > 0 else None
    return size, tuple(map(str, names)) if all(names) else ()


def _listed(value: dict | list) -> list:
    return value if isinstance(value, list) else [value]


def read_labels(path: str | Path) -> np.ndarray:
    """Read a mask or label image as (H, W) numbers. Of a palette image, that is the indices."""
    path = Path(path)
    with reading(path, "a label image"):
        if path.suffix.lower() not in _TIFF:
            with PIL.Image.open(path) as picture:
                if picture.format == "JPEG":
                    raise InputError(f"{path} is a JPEG, which blurs labels. Use PNG or TIFF.")
                if picture.mode == "P":
                    return np.asarray(picture)
    planes = read_image(path).planes()
    if len(planes) > 1 or planes.min() < 0 or (planes.dtype.kind == "f" and (planes % 1).any()):
        raise InputError(
            f"{path} has colours, fractions or negative values, but a label image is expected. "
            "Save it as one plane of whole numbers, with 0 where nothing is labelled."
        )
    return planes[0].astype(np.int64) if planes.dtype.kind == "f" else planes[0]
