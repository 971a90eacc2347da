"""Read masks, and pair them with their images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.io.folders import Images, find_images, find_partners
from napari_flim_mbnet.io.formats import IMAGE_SUFFIXES
from napari_flim_mbnet.io.images import read_labels


def find_masks(names: Sequence[str], folder: str | Path) -> dict[str, Path]:
    """For each image name that has one, its mask in `folder`."""
    return find_partners(names, folder, IMAGE_SUFFIXES, "mask")


def read_mask(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Read the true mask of an image of `shape`."""
    mask = read_labels(path)
    if mask.shape != shape:
        raise InputError(
            f"{path} is {' x '.join(map(str, mask.shape[::-1]))} pixels, but its image is "
            f"{' x '.join(map(str, shape[::-1]))}. Use the mask that belongs to this image."
        )
    return mask


def read_masked(images: Images, masks: str | Path) -> dict[str, tuple[Image, np.ndarray]]:
    """By name, the images of a file, folder or glob that have a mask."""
    files = find_images(images)
    paths = find_masks(list(files), masks)
    loaded = {name: files[name].read() for name in paths}
    return {name: (image, read_mask(paths[name], image.grid)) for name, image in loaded.items()}
