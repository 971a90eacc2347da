"""The pixels that a user marked in one image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np
from skimage import measure

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image

BACKGROUND = "background"
OBJECT = "object"
PAGE = "P"
"""In `Markers.axes`, ImageJ's one number for a plane: it runs through C, then Z, then T."""


@dataclass(frozen=True)
class Markers:
    """Clicks and strokes. A click is one pixel, and a stroke all of its pixels."""

    points: np.ndarray
    """(N, 2) whole (row, column) positions. In a stack, the plane's numbers come before them."""
    labels: np.ndarray
    """(N,) each point's class name, or "background"."""
    ids: np.ndarray
    """(N,) the click or stroke that each point belongs to."""
    shape: tuple[int, int] | None = None
    """The size of the image that they were made for, if that is known."""
    name: str = "the markers"
    axes: str = ""
    """A letter for each column of `points` before the row, such as "TZ". Left empty, they follow
    the image's own order."""
    in_file: np.ndarray | None = None
    """Of markers from a file, the (N, 2) rows and columns before they were rounded. They may yet
    turn out to be in micrometres, or on a turned photo."""

    @classmethod
    def from_points(
        cls, points: np.ndarray | Sequence, labels: Sequence[str], name: str = "the markers"
    ) -> "Markers":
        """Clicks at (row, column) positions, each with a class name or "background"."""
        array = np.asarray(points, float) if len(points) else np.empty((0, 2))
        fits = array.ndim == 2 and len(array) == len(labels) and array.shape[1] >= 2
        if not fits:
            raise InputError(f"{name}: each click needs a row, a column and a label. Add them.")
        if not (np.abs(array) < 2**31).all():
            raise InputError(f"{name}: a click lies at no position of any image. Remove it.")
        names = [normalize("NFC", str(label)).strip() for label in labels]
        if "" in names:
            raise InputError(
                f"{name}: click {names.index('') + 1} has no label. "
                f"Label it {BACKGROUND}, or with the name of a class."
            )
        names = [BACKGROUND if label.casefold() == BACKGROUND else label for label in names]
        # Pixel i spans i - 0.5 to i + 0.5, as in napari.
        pixels = np.floor(array + 0.5).astype(np.int64)
        return cls(pixels, np.array(names, str), np.arange(len(names)), name=name)

    @classmethod
    def from_label_image(
        cls, image: np.ndarray, class_names: Sequence[str] = (), name: str = "the markers"
    ) -> "Markers":
        """Strokes: 0 is unmarked, 1 object, 2 background, and 3 and up are further classes.

        `class_names` names the values 1, 3, 4 and so on.
        """
        fractions = image.dtype.kind == "f" and not (np.floor(image) == image).all()
        if image.ndim < 2 or fractions or not 0 <= image.min() <= image.max() < 2**32:
            raise InputError(
                f"{name} is no label image. Use whole numbers: 0 unmarked, 1 object, 2 background."
            )
        shape, marked = (image.shape[-2], image.shape[-1]), image > 0
        return cls.from_pixels(np.argwhere(marked), image[marked], shape, class_names, name)

    @classmethod
    def from_pixels(
        cls,
        points: np.ndarray,
        values: np.ndarray,
        shape: tuple[int, int],
        class_names: Sequence[str],
        name: str,
    ) -> "Markers":
        """The marked pixels of a label image, each once, with their values."""
        kinds, which = np.unique(values, return_inverse=True)
        names = np.array([class_name(int(value), class_names) for value in kinds], str)
        ids = _strokes(points, which + 1) if len(points) else which
        return cls(points.astype(np.int64), names[which], ids, shape, name)

    def __len__(self) -> int:
        return len(self.points)

    def by_plane(self, image: Image) -> dict[tuple[int, int], "Markers"]:
        """The markers of each marked (t, z), with rows and columns alone."""
        flat = replace(self, points=self.points[:, -2:], axes="")
        flat._check_fits(image.shape, image.name)
        if not len(self):
            return {}
        given = dict(zip(self.axes or self._guess_axes(image), self.points.T, strict=False))
        places = np.column_stack([given.get(axis, np.zeros(len(self), int)) for axis in "TZ"])
        if PAGE in given:
            places += np.column_stack(
                np.divmod(given[PAGE] // image.length("C"), image.length("Z"))
            )
        if ((places < 0) | (places >= [image.length("T"), image.length("Z")])).any():
            raise InputError(
                f"{self.name} has markers in planes that {image.name} lacks. "
                "Use the markers that belong to this image."
            )
        found = {}
        for t, z in np.unique(places, axis=0).tolist():
            in_plane = (places == (t, z)).all(axis=1)
            found[t, z] = replace(
                flat,
                points=flat.points[in_plane],
                labels=self.labels[in_plane],
                ids=self.ids[in_plane],
            )
        return found

    def _guess_axes(self, image: Image) -> str:
        """napari writes a column for each axis that it shows, which may include the channels."""
        count = self.points.shape[1] - 2
        if self.shape and count == len(image.grid) - 2:  # a label image has its planes in order
            return image.grid_axes[:-2]
        every = [axis for axis in image.axes if axis not in "YXS"]
        for ignored in ("", "C", "Q", "CQ"):
            if len(axes := "".join(a for a in every if a not in ignored)) == count:
                return axes
        if len(image.grid) == 2 and count > len(every):
            return "Z" if self.points[:, :-2].any() else ""
        raise InputError(
            f"{self.name} has {count + 2} coordinates a marker, but {image.name} has the axes "
            f"{image.grid_axes}. Mark the image itself, so that each marker has its plane."
        )

    def _check_fits(self, shape: tuple[int, int], image_name: str) -> None:
        """Refuse markers that were made for an image of another size."""
        size = f"{image_name} is {shape[1]} x {shape[0]} pixels"
        if self.shape and self.shape != shape:
            raise InputError(
                f"{self.name} was made for an image of {self.shape[1]} x {self.shape[0]} pixels, "
                f"but {size}. Use the markers that belong to this image."
            )
        outside = ((self.points < 0) | (self.points >= shape)).any(axis=1)
        if outside.any():
            row, column = self.points[outside][0]
            raise InputError(
                f"{self.name}: a marker lies at row {row}, column {column}, but {size}. "
                "Remove it, or use the markers that belong to this image."
            )


def _strokes(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """From 0, each point's connected region of one value within its plane."""
    *planes, rows, columns = points.T
    stacked = np.ravel_multi_index([*planes, rows], points.max(axis=0)[:-1] + 2)
    # With the gaps between strokes closed to one pixel, a few in a large image cost little.
    places = []
    for positions in (stacked, columns):
        used, place = np.unique(positions, return_inverse=True)
        places.append(np.diff(used, prepend=used[0]).clip(max=2).cumsum()[place])
    packed = np.zeros(np.max(places, axis=1) + 1, np.int32)
    packed[*places] = values
    return measure.label(packed)[*places] - 1


def class_name(value: int, class_names: Sequence[str]) -> str:
    """That of a label image's value from 1."""
    if value == 2:
        return BACKGROUND
    index = max(value - 2, 0)
    if index < len(class_names):
        return class_names[index]
    return OBJECT if value == 1 else f"class{value}"
