"""Read masks of any kind, and pair them with their images."""

from pathlib import Path

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, check_size
from napari_flim_mbnet.io.folders import Images, find_images
from napari_flim_mbnet.io.folders.names import stem
from napari_flim_mbnet.io.folders.partners import Named, Partner, PartnerKind, files_in, pair
from napari_flim_mbnet.io.folders.side_files import MASK_PREFIXES, MASK_WORDS
from napari_flim_mbnet.io.formats import IMAGE_SUFFIXES
from napari_flim_mbnet.io.images import warn_of_mixed_pixel_sizes
from napari_flim_mbnet.io.labels import mask_fit
from napari_flim_mbnet.io.labels.imagej_outlines import read_roi_outlines
from napari_flim_mbnet.io.labels.json_labels import coco_images, read_coco_mask, read_json_outlines
from napari_flim_mbnet.io.labels.mask_images import read_mask_image
from napari_flim_mbnet.io.labels.orientation import shown_shape
from napari_flim_mbnet.io.labels.outlines import paint
from napari_flim_mbnet.io.reading import reading

_MASKS = PartnerKind(
    "mask",
    (*IMAGE_SUFFIXES, ".zip", ".roi", ".geojson", ".json", ".npy", ".h5"),
    f"{MASK_PREFIXES}|roiset",
    f"{MASK_WORDS}|rois?|roiset",
)


def find_masks(images: Named, source: str | Path) -> dict[str, Partner]:
    """For each image that has one, its mask in a folder or in a COCO file."""
    partners = []
    for file in files_in(source, _MASKS):
        listed = coco_images(file.path) if file.path.suffix.lower() == ".json" else []
        for entry, image in enumerate(listed):
            folders = (*file.folders, *image.file_name.parent.parts)
            partners.append(Partner(file.path, stem(Path(image.file_name.name)), folders, entry))
        partners += [] if listed else [file]
    return pair(images, partners, _MASKS, source)


def read_mask(mask: Partner, on: Image | np.ndarray) -> np.ndarray:
    """Read the true mask of an image, or of the labels that were found in one."""
    return _read_fitted(mask, on)[0]


def _read_fitted(mask: Partner, on: Image | np.ndarray) -> tuple[np.ndarray, float | None]:
    """The mask, and how well it fits, if that can be told."""
    grid, orientation = (on.grid, on.orientation) if isinstance(on, Image) else (on.shape, 1)
    check_size(str(mask.path), *grid)
    labels, fit = _read(mask, grid, orientation), None
    if len(grid) == labels.ndim == 2:
        edges = mask_fit.edges_of(on) if isinstance(on, Image) else mask_fit.edges_of_labels(on)
        labels = mask_fit.turned_to_fit(labels, (grid[0], grid[1]), edges, orientation, mask.path)
        fit = mask_fit.fit(labels, edges) if labels.shape == grid else None
    if labels.shape != grid:
        raise InputError(
            f"{mask.path} is {' x '.join(map(str, labels.shape[::-1]))} pixels, but its image is "
            f"{' x '.join(map(str, grid[::-1]))}. Use the mask that belongs to this image."
        )
    return np.ascontiguousarray(labels), fit


def _read(mask: Partner, grid: tuple[int, ...], orientation: int) -> np.ndarray:
    path, suffix = mask.path, mask.path.suffix.lower()
    if suffix == ".h5":
        raise InputError(
            f"{path} is HDF5, which cannot be read here. Export it from ilastik as TIFF."
        )
    if suffix == ".npy":
        raise InputError(
            f"{path} is not opened, since a .npy file can be a pickle, which runs code. Save the "
            "masks as PNG or TIFF. In Cellpose, choose File > Save masks as PNG/tif."
        )
    if suffix not in (".zip", ".roi", ".geojson", ".json"):
        return read_mask_image(path)
    with reading(path, "outlines"):
        if mask.entry is not None:
            return read_coco_mask(path, mask.entry, (grid[-2], grid[-1]))
        shapes = read_json_outlines(path) if "json" in suffix else read_roi_outlines(path)
        # Outlines state no size. LabelMe shows a photo turned, and ImageJ and QuPath do not.
        if suffix == ".json" and orientation != 1:
            grid = shown_shape((grid[-2], grid[-1]), orientation)
        return paint(shapes, grid, path)


def read_masked(images: Images, masks: str | Path) -> dict[str, tuple[Image, np.ndarray]]:
    """By name, the images of a file, folder or glob that have a mask."""
    files = find_images(images)
    masked, fits = {}, {}
    for name, mask in find_masks(files, masks).items():
        image = files[name].read()
        labels, fit = _read_fitted(mask, image)
        masked[name] = image, labels
        fits[mask.path if mask.entry is None else mask.path / name] = fit
    warn_of_mixed_pixel_sizes([image for image, _ in masked.values()])
    mask_fit.warn_of_misfits(fits, masks)
    return masked
