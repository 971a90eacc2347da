"""What a classifier learns from, and what it remembers of it."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import model_validator
from scipy import ndimage

from napari_flim_mbnet.classifier.boxes import around, centres, extents
from napari_flim_mbnet.classifier.framing import SIDES, Framing
from napari_flim_mbnet.classifier.pyramid import Pyramid
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.stored import Stored, StoredArray
from napari_flim_mbnet.settings.classifier import ClassifierSettings

PATCH_RATIO = 1.75
"""A patch is this many windows wide, so that the window can turn and move in it."""
_TILTS = np.linspace(-0.8, 0.8, 17)
_CHUNK = 256


@dataclass(frozen=True)
class Labelled:
    """A field with a class for each of its boxes, or without boxes a picture of one object."""

    name: str
    open: Callable[[], Image]
    """Images are read one at a time, so any number will do."""
    classes: tuple[str, ...]
    boxes: np.ndarray | None = None
    """(N, 4) ymin, xmin, ymax, xmax."""
    field: str = ""
    """The field that a picture was cut from, if it is known."""

    def read(self) -> np.ndarray:
        """The raw (C, H, W) planes."""
        return self.open().planes()


class Examples(Stored):
    """N patches, each centred on an object or an artifact."""

    patches: StoredArray
    """(N, C, P, P) uint8."""
    labels: StoredArray
    """(N,) 0 for an artifact, and the classes from 1."""
    ellipses: StoredArray
    """(N, 3) height and width as shares of the window, and tilt."""
    boxes: StoredArray
    """(N, 4) in the pixels of the example's image."""
    images: StoredArray
    """(N,) the `fingerprint` of that image."""
    mined: StoredArray
    """(N,) 0 if the user gave the class, 1 for a random window, 2 for a false find."""

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len({len(array) for _, array in self}) != 1:
            raise ValueError("the remembered examples are incomplete")
        return self

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(**{name: array[rows] for name, array in self})

    @staticmethod
    def join(parts: Sequence["Examples"]) -> "Examples":
        names = Examples.model_fields
        return Examples(**{n: np.concatenate([getattr(part, n) for part in parts]) for n in names})


def fingerprint(planes: np.ndarray) -> int:
    """A number by which an image is known again under any name."""
    return (
        zlib.crc32(np.ascontiguousarray(planes).data) << 31
        | zlib.crc32(b"%a" % [planes.shape]) >> 1
    )


def patch_side(settings: ClassifierSettings) -> int:
    return round(PATCH_RATIO * SIDES[settings.network])


def cut_examples(
    pyramid: Pyramid,
    image: int,
    boxes: np.ndarray,
    labels: np.ndarray,
    framing: Framing,
    settings: ClassifierSettings,
    mined: int = 0,
) -> Examples:
    """The examples of some boxes in the image of that fingerprint."""
    windows, side = framing.windows(boxes, pyramid.shape), patch_side(settings)
    surroundings = around(centres(windows), PATCH_RATIO * extents(windows))
    patches = np.empty((len(boxes), pyramid.shape[0], side, side), np.uint8)
    for start in range(0, len(boxes), _CHUNK):
        cut = pyramid.cut(surroundings[start : start + _CHUNK], side)
        if settings.standardise:  # level and contrast will not count, so use all eight bits
            cut -= cut.min(axis=(2, 3), keepdims=True)
            cut /= cut.max(axis=(1, 2, 3), keepdims=True).clip(1e-4)
        patches[start : start + _CHUNK] = (255 * cut.clip(0, 1)).round()
    shares = extents(boxes) / extents(windows)
    tilts = [
        _tilt(patch, share) if label and not framing.pictures else 0
        for patch, share, label in zip(patches, shares, labels, strict=True)
    ]
    return Examples(
        patches=patches,
        labels=labels.astype(np.int64),
        ellipses=np.column_stack([shares, tilts]).astype(np.float32),
        boxes=boxes.astype(float),
        images=np.full(len(boxes), image, np.int64),
        mined=np.full(len(boxes), mined, np.uint8),
    )


def _tilt(patch: np.ndarray, shares: np.ndarray) -> float:
    """The tilt of the ellipse that touches the box's four sides and runs along most edge.

    A box does not say along which diagonal its object lies, but the box of a turned copy depends
    on it.
    """
    grey = ndimage.gaussian_filter(patch.mean(axis=0, dtype=np.float32), 0.7)
    height, width = 0.95 * shares * len(grey) / PATCH_RATIO / 2
    turn, lag = np.linspace(0, 2 * np.pi, 64, endpoint=False), np.arccos(_TILTS)[:, None]
    y, x = np.broadcast_arrays(height * np.cos(turn), width * np.cos(turn - lag))
    places = np.stack([y, x]) + (len(grey) - 1) / 2
    down, across = (ndimage.map_coordinates(g, places, order=1) for g in np.gradient(grey))
    dy, dx = -height * np.sin(turn), -width * np.sin(turn - lag)
    # The root keeps one stretch of strong edge from deciding.
    edge = np.sqrt(np.abs(down * dx - across * dy) / np.hypot(dy, dx)).mean(axis=1)
    return float(_TILTS[edge.argmax()])
