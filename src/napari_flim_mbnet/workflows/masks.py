"""Read masks, and pair them with their images."""

from pathlib import Path

import numpy as np

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.image import Image
from napari_flim_mbnet.io.folders import find_images, find_partners
from napari_flim_mbnet.io.images import IMAGE_SUFFIXES, read_image, read_labels


def read_mask(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Read the true mask of an image of `shape`."""
    mask = read_labels(path)
    if mask.shape != shape:
        raise InputError(
            f"{path} is {mask.shape[1]} x {mask.shape[0]} pixels, but its image is "
            f"{shape[1]} x {shape[0]}. Use the mask that belongs to this image."
        )
    return mask


def read_masked(images: str | Path, masks: str | Path) -> dict[str, tuple[Image, np.ndarray]]:
    """By name, the images of a file, folder or glob that have a mask."""
    paths = find_images(images)
    files = find_partners(list(paths), masks, IMAGE_SUFFIXES, "mask")
    loaded = {name: read_image(paths[name]) for name in files}
    return {name: (image, read_mask(files[name], image.shape)) for name, image in loaded.items()}
