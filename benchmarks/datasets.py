"""The real image sets that the benchmarks use, simulated clicks, and the measures."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.markers import BACKGROUND, OBJECT, Markers
from napari_flim_mbnet.io.folders import find_images
from napari_flim_mbnet.io.images import read_labels
from napari_flim_mbnet.io.labels.markers import find_markers, read_markers
from napari_flim_mbnet.io.labels.masks import find_masks

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SETS = ("schisto", "nuclei", "blood", "leukocytes", "histology")
SPECIMENS = tuple(folder.parent.name for folder in sorted(DATA.glob("specimens/*/markers")))
LEFT_OUT = (
    "phase_3t3",
    "ecoli_phase",
    "cornea",
    "tcell_membrane",
    "tnbc",
    "colonies",
    "neuroblastoma_nuclei",
    "mito_em",
)
"""One kind of each family, which the first stages of pretraining do not see."""
MASK_CLASSES = {"leukocytes": ("cytoplasm", "nucleus")}
"""The sets whose masks hold classes in place of object IDs."""


@dataclass(frozen=True)
class Field:
    """An image with its true mask."""

    stem: str
    image: Image
    mask: np.ndarray


def folder_of(name: str) -> Path:
    return DATA / "specimens" / name if name in SPECIMENS else DATA / name


@cache
def fields(name: str, split: str) -> list[Field]:
    images = find_images(folder_of(name) / split / "images")
    masks = find_masks(images, folder_of(name) / split / "masks")
    return [Field(s, file.read(), read_labels(masks[s].path)) for s, file in images.items()]


def marked(name: str, marker_set: str) -> list[tuple[Image, Markers]]:
    """The training images of one of the marker sets a, b and c."""
    images = find_images(folder_of(name) / "train" / "images")
    folder = folder_of(name) / "markers" / marker_set
    files = find_markers(images, folder)
    return [(images[stem].read(), read_markers(path)) for stem, path in files.items()]


def simulate_clicks(field: Field, classes: tuple[str, ...], rng: np.random.Generator) -> Markers:
    """Four clicks in objects of each class, and eight on the background.

    Of those, three lie beside objects, three on unusual places and two anywhere.
    """
    points, labels = [], []

    def click(where: np.ndarray, count: int, label: str) -> None:
        places = np.argwhere(where)
        if len(places):
            points.extend(places[rng.integers(len(places), size=count)])
            labels.extend([label] * count)

    for value, label in enumerate(classes or [OBJECT], 1):
        depth = ndimage.distance_transform_edt(field.mask == value if classes else field.mask > 0)
        if depth.any():
            click(depth >= np.quantile(depth[depth > 0], 0.4), 4, label)
    inside = ndimage.distance_transform_edt(field.mask > 0)
    radius = np.quantile(inside[inside > 0], 0.9) if inside.any() else 10
    outside = ndimage.distance_transform_edt(field.mask == 0)
    clear = outside > max(2, 0.15 * radius)
    smooth = ndimage.gaussian_filter(field.image.planes().astype(np.float32), (0, 2, 2))
    oddness = np.linalg.norm(smooth - np.median(smooth[:, clear], axis=1)[:, None, None], axis=0)
    click(clear & (outside < max(6, 0.7 * radius)), 3, BACKGROUND)
    click(clear & (oddness >= np.quantile(oddness[clear], 0.9)), 3, BACKGROUND)
    click(clear, 2, BACKGROUND)
    return Markers.from_points(points, labels)
