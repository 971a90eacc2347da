"""PNG, JPEG and BMP, which can only be read whole. Their resolution is for printing."""

from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image

from napari_flim_mbnet.image import check_size
from napari_flim_mbnet.io.readers.contents import Contents


def scene_names(path: Path) -> list[str]:
    return [""]


def read(path: Path, scene: int) -> Contents:
    with PIL.Image.open(path) as picture:
        check_size(str(path), picture.height, picture.width)
        if picture.mode == "P":
            palette = np.array(picture.getpalette(), np.uint8).reshape(-1, 3)
            return Contents(np.asarray(picture), "YX", palette=palette)
        if picture.format == "PNG":  # Pillow would cut 16-bit colour to 8 bits
            data = imagecodecs.png_decode(path.read_bytes())
        else:
            data = np.asarray(picture if picture.mode in ("L", "RGB") else picture.convert("RGB"))
    return Contents(data, "YXS"[: data.ndim], lossy=picture.format == "JPEG")
