"""Measure, relate, judge and count. The window, the API and a batch's tiles all come here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_flim_mbnet.analysis.concentrations import with_concentrations
from napari_flim_mbnet.analysis.counting import CountingRules
from napari_flim_mbnet.analysis.frame import Frame
from napari_flim_mbnet.analysis.measurements import Columns, Measurer
from napari_flim_mbnet.analysis.object_runs import ObjectRuns
from napari_flim_mbnet.analysis.relations import child_counts, parents_of
from napari_flim_mbnet.analysis.tracking import track_columns
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, as_image
from napari_flim_mbnet.core.rle import relabel
from napari_flim_mbnet.core.segmentation import Segmentation
from napari_flim_mbnet.preprocessing.imaged_area import ImagedArea
from napari_flim_mbnet.settings.counting import CountSettings
from napari_flim_mbnet.settings.regions import Region


class AssayTables(NamedTuple):
    """What some objects add to an image's tables."""

    measured: Columns
    """Of all the objects."""
    counted: np.ndarray
    """Whether each one counts."""
    objects: Columns
    """Of those that count, with what the rules add."""
    children: Columns
    """Of the children of those that count. It has no columns if no children were looked for."""
    sums: Columns
    """As `CountingRules.sums` gives them."""


class Assay:
    """What is measured and counted in one image. One serves all of the image's tiles."""

    def __init__(
        self,
        image: Image,
        counting: CountSettings,
        regions: Sequence[Region] = (),
        imaged: ImagedArea | None = None,
    ) -> None:
        frame = Frame(image.shape, imaged)
        self.measurer = Measurer(image, frame)
        self.rules = CountingRules(image, counting, regions, frame)

    def tally(
        self, objects: ObjectRuns, class_names: Sequence[str], children: ObjectRuns | None = None
    ) -> AssayTables:
        """Children keep their labels. Those in no object that counts are left out."""
        measured = self.measurer.columns(objects, self.rules.settings.ring)
        held = {}
        if children is not None:
            parents = parents_of(children, objects.runs)
            held = self.measurer.columns(children.select(parents > 0))
            held |= {"label": np.flatnonzero(parents) + 1, "parent": parents[parents > 0]}
            measured |= child_counts(held, children.class_names, len(objects.scores))
        counted, covering, added = self.rules.judge(measured, objects.runs)
        table = _rows(measured | added, counted)
        held = held and _rows(held, counted[held["parent"] - 1])
        runs = objects.runs if covering.all() else relabel(objects.runs, covering)
        return AssayTables(
            measured, counted, table, held, self.rules.sums(table, runs, class_names)
        )

    def tracked(self, objects: Columns) -> Columns:
        """The table of all the image's objects, with tracks if the settings ask for them."""
        settings = self.rules.settings
        if not settings.track:
            return objects
        return objects | track_columns(objects, self.rules.image, settings.track_distance)


def _rows(table: Columns, chosen: np.ndarray) -> Columns:
    return table if chosen.all() else {name: values[chosen] for name, values in table.items()}


@dataclass(frozen=True)
class Analysis:
    """One image's results. The tables are those of a batch, without the column `image`."""

    labels: np.ndarray
    """Of the objects that count."""
    objects: pd.DataFrame
    measured: pd.DataFrame
    """With the objects that the rules left out."""
    children: pd.DataFrame | None
    counts: pd.DataFrame
    """A row for each time point."""
    regions: pd.DataFrame
    """A row for each region and time point."""


def analyse(
    result: Segmentation,
    image: Image | np.ndarray,
    counting: CountSettings | None = None,
    regions: Sequence[Region] = (),
    children: Segmentation | None = None,
    corner: tuple[int, ...] | None = None,
) -> Analysis:
    """Measure an image's objects, apply the rules, and count.

    `regions` are this image's own, beside those of `counting`. `children` are another model's
    objects in the same image. If both are of a window only, `corner` is its first (t, z, y, x).
    """
    image, counting = as_image(image), counting or CountSettings()
    assay = Assay(image, counting, regions, result.imaged)
    inner = None if children is None else _objects(children, image, corner)
    tally = assay.tally(_objects(result, image, corner), result.class_names, inner)
    labels = result.labels
    if not tally.counted.all():
        labels = np.append(0, tally.measured["label"] * tally.counted).astype(np.int32)[labels]
    counts, by_region = (
        with_concentrations(pd.DataFrame(table), counting.factor, counting.unit)
        for table in assay.rules.tables(tally.sums)
    )
    return Analysis(
        labels,
        pd.DataFrame(assay.tracked(tally.objects), index=np.flatnonzero(tally.counted)),
        pd.DataFrame(tally.measured),
        None if children is None else pd.DataFrame(tally.children),
        counts,
        by_region,
    )


def measure(result: Segmentation, image: Image | np.ndarray) -> pd.DataFrame:
    """One row per object: position, size, shape and raw intensity, with units in the names."""
    image = as_image(image)
    objects = _objects(result, image)
    return pd.DataFrame(Measurer(image, Frame(image.shape, result.imaged)).columns(objects))


def _objects(
    result: Segmentation, image: Image, corner: tuple[int, ...] | None = None
) -> ObjectRuns:
    if corner is None and result.labels.shape != image.grid:
        raise InputError(
            f"The labels have the shape {result.labels.shape}, but {image.name} has {image.grid}. "
            "Measure objects in the image in which they were found."
        )
    return ObjectRuns.of(result, image.grid_axes, corner or (0, 0, 0, 0))
