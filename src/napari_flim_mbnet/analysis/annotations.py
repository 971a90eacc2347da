"""Everything that a user drew on one image."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.markers import BACKGROUND, Markers
from napari_flim_mbnet.core.rle import LABEL, NO_RUNS, ROW, START, STOP, T, Z, paint
from napari_flim_mbnet.core.stored import Stored, StoredArray

NO_POINTS = np.empty((0, 4), np.int32)
_VALUES = range(1, 256)


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, Corrections):
        same_words = (first.classes, first.complete) == (second.classes, second.complete)
        return same_words and np.array_equal(first.runs, second.runs)
    return np.array_equal(first, second) if isinstance(first, np.ndarray) else first == second


class Annotations(Stored):
    """Points are (N, 4) whole (t, z, y, x)."""

    clicks: StoredArray = NO_POINTS
    click_labels: tuple[str, ...] = ()
    strokes: StoredArray = NO_RUNS
    """Runs with the values of a marker image."""
    amendments: CountAnnotations = CountAnnotations()
    hand_count: StoredArray | None = None
    """A point on each object, if the user counted this image by hand."""

    @model_validator(mode="after")
    def _check_arrays(self) -> Self:
        counted = NO_POINTS if self.hand_count is None else self.hand_count
        for array, width in ((self.clicks, 4), (self.strokes, 6), (counted, 4)):
            if array.dtype != np.int32 or array.shape[1:] != (width,) or (array < 0).any():
                raise ValueError("the marks are no positions in an image")
        if len(self.clicks) != len(self.click_labels):
            raise ValueError("each click needs a label")
        return self

    def changed(self, **fields: Any) -> "Annotations":
        """With new values for fields of the notes or their amendments; itself if none differs."""
        now = dict(self) | dict(self.amendments)
        new = {name: value for name, value in fields.items() if not _same(value, now[name])}
        count_fields = {
            name: new.pop(name) for name in CountAnnotations.model_fields if name in new
        }
        if not (new or count_fields):
            return self
        return self.model_copy(
            update=new | {"amendments": self.amendments.model_copy(update=count_fields)}
        )

    def check_fits(self, sizes: Sequence[float]) -> None:
        """Raise a ValueError unless all lies in an image with these sizes along T, Z, Y and X."""
        runs = np.concatenate([self.strokes, self.amendments.corrections.runs])
        lasts = runs[:, [T, Z, ROW, STOP]] - (0, 0, 0, 1)
        counted = NO_POINTS if self.hand_count is None else self.hand_count
        if (np.concatenate([self.clicks, counted, lasts]) >= sizes).any():
            raise ValueError("its marks lie outside the image")
        if (runs[:, START] >= runs[:, STOP]).any() or not np.isin(
            self.strokes[:, LABEL], _VALUES
        ).all():
            raise ValueError("its strokes or corrections are damaged")

    @property
    def marks(self) -> tuple[int, int]:
        """The numbers of object and background clicks. Strokes of either kind count as many."""
        background = self.click_labels.count(BACKGROUND)
        painted = self.strokes[:, LABEL] == 2
        return len(self.clicks) - background + int((~painted).sum()), background + int(
            painted.sum()
        )

    @property
    def amended(self) -> bool:
        return bool(self.amendments.regions) or not self.amendments.corrections.empty

    @property
    def empty(self) -> bool:
        return not (any(self.marks) or self.amended) and self.hand_count is None

    def painted(self, image: Image) -> np.ndarray:
        """The strokes as a (T, Z, Y, X) marker image."""
        return paint(self.strokes, tuple(range(image.length(axis)) for axis in "TZYX"))

    def markers(self, image: Image, class_names: Sequence[str]) -> Markers:
        """The clicks and strokes together. `class_names` names the strokes' values."""
        parts = [(self.clicks, np.array(self.click_labels, str), np.arange(len(self.clicks)))]
        painted = self.painted(image) if len(self.strokes) else None
        for t, z in np.unique(self.strokes[:, :2], axis=0):
            assert painted is not None
            strokes = Markers.from_label_image(painted[t, z], class_names)
            points = np.column_stack([np.tile((t, z), (len(strokes), 1)), strokes.points])
            parts.append(
                (points, strokes.labels, strokes.ids + sum(len(part[0]) for part in parts))
            )
        points, labels, ids = map(np.concatenate, zip(*parts, strict=True))
        return Markers(points.astype(np.int64), labels, ids, name=image.name, axes="TZ")
