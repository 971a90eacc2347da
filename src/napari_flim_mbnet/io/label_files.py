"""Writing label images and pictures."""

from pathlib import Path

import numpy as np
import PIL.Image
import tifffile

from napari_flim_mbnet.io.atomic import replacing


def write_labels(
    labels: np.ndarray, path: str | Path, pixel_size: tuple[float, float] | None = None
) -> None:
    """Write a label TIFF, in 16 bits where the labels fit, with the pixel size if it is known."""
    data = labels.astype(np.uint16 if labels.max() < 2**16 else np.uint32)
    resolution = (1e4 / pixel_size[1], 1e4 / pixel_size[0]) if pixel_size else None
    with replacing(Path(path)) as file:
        tifffile.imwrite(
            file,
            data,
            compression="zlib",
            compressionargs={"level": 1},
            resolution=resolution,
            resolutionunit="CENTIMETER" if pixel_size else None,
        )


def write_picture(rgb: np.ndarray, path: Path) -> None:
    """Write an 8-bit picture as PNG."""
    with replacing(path) as file:
        PIL.Image.fromarray(rgb).save(file, "PNG")
