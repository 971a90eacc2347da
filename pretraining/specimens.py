"""The real and the synthetic specimens, resized to the network's scale and ready to be cropped."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage
from skimage import filters, measure

from napari_flim_mbnet.flim.network.architecture import THICKNESS
from napari_flim_mbnet.flim.network.geometry import HEIGHT, geometry_of, typical_thickness
from napari_flim_mbnet.flim.network.targets import targets_of
from pretraining.layouts import layout

NON_COMMERCIAL = ("blood", "histology", "mito_em")
"""Never trained on, so that anyone may use the weights."""

ZOOMS = (0.25, 0.5, 1, 2)
"""The sizes at which a real picture is kept, so that a crop of any zoom finds a sharp one."""

_UNKNOWN = -1
_MOST_SIDE = 1000  # working pixels
_FOCI = 64


class Specimen(NamedTuple):
    geometry: np.ndarray
    """(h, w, 8) float16, at the scale where the typical object has the usual thickness."""
    foci: np.ndarray
    """(N, 2) places on objects, for crops to lie near."""
    pictures: list[np.ndarray]
    """(h, w, 3) float16 for each of `ZOOMS`, normalized. A synthetic specimen has none."""


class Source(NamedTuple):
    """A labelled training image, or a plane of a stack."""

    kind: str
    path: Path
    plane: int | None = None


def sources(data: Path, left_out: list[str]) -> list[Source]:
    """The training split of every set under `data` that has masks, and of `bccd`."""
    folders = [masks.parents[1] for masks in sorted(data.glob("**/train/masks"))]
    unknown = set(left_out) - {folder.name for folder in folders} - {"bccd", *NON_COMMERCIAL}
    if unknown or not folders:
        raise SystemExit(
            f"{data} has no labelled set {', '.join(sorted(unknown))}. Check the name."
        )
    found = []
    for folder in [*folders, data / "bccd"]:
        if folder.name in (*left_out, *NON_COMMERCIAL):
            continue
        for path in sorted(folder.glob("train/images/*"))[:60]:
            depth = len(tifffile.imread(path)) if path.suffix == ".tif" else 0
            planes = range(depth // 5, depth - depth // 5, max(depth // 16, 1)) if depth else [None]
            found += [Source(folder.name, path, plane) for plane in planes]
    return found


def synthetic_specimen(seed: tuple[int, int]) -> Specimen:
    return _specimen(layout(np.random.default_rng(seed)), [])


def real_specimen(source: Source) -> Specimen | None:
    """None for an image without objects."""
    pixels = _read(source.path, source.plane).astype(np.float32)
    pixels = np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels[..., :3]
    labels = _labels(source, pixels)
    if labels.max() < 1:
        return None
    thicknesses = targets_of(labels.clip(0)).thickness[np.unique(labels[labels > 0])]
    zoom = THICKNESS / typical_thickness(thicknesses)
    side = int(_MOST_SIDE / zoom)
    pixels, labels = pixels[:side, :side], labels[:side, :side]
    size = np.array(labels.shape[::-1]) * zoom

    def resized(factor: float) -> np.ndarray:
        shape = tuple(np.round(size * min(factor, max(1 / zoom, 1))).astype(int))
        planes = [
            Image.fromarray(np.ascontiguousarray(plane)) for plane in pixels.transpose(2, 0, 1)
        ]
        return np.dstack([plane.resize(shape, Image.Resampling.BILINEAR) for plane in planes])

    pictures = [resized(factor) for factor in ZOOMS]
    working = pictures[ZOOMS.index(1)]
    background = np.median(working[::2, ::2], axis=(0, 1))
    contrast = np.quantile(np.abs(working[::2, ::2] - background), 0.99) + 1e-6
    pictures = [((p - background) / contrast).clip(-60, 60).astype(np.float16) for p in pictures]
    labels = Image.fromarray(labels).resize(working.shape[1::-1], Image.Resampling.NEAREST)
    return _specimen(np.asarray(labels), pictures)


def _read(path: Path, plane: int | None) -> np.ndarray:
    return np.asarray(Image.open(path)) if plane is None else tifffile.imread(path)[plane]


def _labels(source: Source, pixels: np.ndarray) -> np.ndarray:
    split = source.path.parents[1]
    if not (split / "masks").exists():
        return _outlines_in_boxes(pixels, split / "boxes.csv", source.path.stem)
    mask = _read(next(split.glob(f"masks/{source.path.stem}.*")), source.plane)
    # Masks that come with a table of classes hold the parts of a cell, and not its number.
    return (measure.label(mask > 0) if (split / "classes.csv").exists() else mask).astype(np.int32)


def _outlines_in_boxes(pixels: np.ndarray, table: Path, name: str) -> np.ndarray:
    """Model-labelled cells of a smear: what is stained within the ellipse of each box."""
    green = ndimage.gaussian_filter(pixels[..., 1], 1.5)
    green = np.maximum(green, np.quantile(green, 0.2))  # white cells would sway the threshold
    stained = green < filters.threshold_otsu(green)
    rows, columns = np.indices(green.shape)
    labels, least = np.where(stained, _UNKNOWN, 0).astype(np.int32), np.full(green.shape, 1.12)
    with table.open() as file:
        boxes = [row for row in csv.DictReader(file) if row["image"] == name]
    for label, box in enumerate(boxes, 1):
        left, top, right, bottom = (float(box[key]) for key in ("xmin", "ymin", "xmax", "ymax"))
        if min(bottom - top, right - left) < 0.1 * len(green):  # a platelet
            continue
        down = (2 * rows - top - bottom) / (bottom - top)
        radius = np.hypot(down, (2 * columns - left - right) / (right - left))
        cell = (radius < least) & (stained | (radius < 0.7))
        labels[cell], least[cell] = label, radius[cell]
    return labels


def _specimen(labels: np.ndarray, pictures: list[np.ndarray]) -> Specimen:
    geometry = geometry_of(labels.clip(0), known=labels != _UNKNOWN)
    places = np.argwhere(geometry[HEIGHT] >= 1)
    foci = places[np.linspace(0, len(places) - 1, _FOCI).astype(int)]
    return Specimen(np.ascontiguousarray(np.moveaxis(geometry, 0, -1), np.float16), foci, pictures)
