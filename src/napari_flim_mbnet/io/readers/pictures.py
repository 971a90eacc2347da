"""PNG, JPEG and BMP, which can only be read whole. Their resolution is for printing."""

import io
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, ExifTags, JpegImagePlugin, PngImagePlugin

from napari_flim_mbnet.core.image import check_size
from napari_flim_mbnet.io.readers.contents import Contents, Metadata, Scene

_OPENERS: dict[bytes, Any] = {
    b"\x89PNG": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_END = b"\xff\xd9"
_SPACES = {"L": "GRAYSCALE", "RGB": "RGB"}


def scenes(path: Path) -> list[Scene]:
    return [Scene()]


def read(path: Path, scene: int) -> Contents:
    stored = path.read_bytes()
    # `PIL.Image.open` has a size limit of its own, and tries dozens of other formats.
    opener = next((_OPENERS[start] for start in _OPENERS if stored.startswith(start)), None)
    if opener is None:
        raise ValueError("it is no PNG, JPEG or BMP")
    with opener(io.BytesIO(stored)) as picture:
        check_size(str(path), picture.height, picture.width)
        if picture.format == "JPEG" and _ends_in_zeros(stored):
            raise ValueError("its end was overwritten with zeros")
        if picture.mode == "P":
            palette = np.array(picture.getpalette(), np.uint8).reshape(-1, 3)
            return Contents(np.asarray(picture), "YX", palette=palette)
        if picture.format == "PNG":  # Pillow would cut 16-bit colour to 8 bits
            data = imagecodecs.png_decode(stored)
        elif picture.format == "JPEG" and picture.mode in _SPACES and stored.endswith(_END):
            # It is faster than Pillow, but would fill up a truncated file with grey.
            data = imagecodecs.jpeg8_decode(stored, outcolorspace=_SPACES[picture.mode])
        else:
            data = np.asarray(picture if picture.mode in _SPACES else picture.convert("RGB"))
        lossy = picture.format == "JPEG"
        orientation = picture.getexif().get(ExifTags.Base.Orientation) if lossy else 1
    metadata = Metadata(orientation=orientation if orientation in range(1, 9) else 1)
    return Contents(data, "YXS"[: data.ndim], metadata, lossy=lossy)


def _ends_in_zeros(jpeg: bytes) -> bool:
    """As an interrupted copy leaves it. Decoders would make up the missing part."""
    return jpeg.endswith(bytes(256)) and _END not in jpeg.rstrip(b"\0")[-256:]
