"""From the table of an image's objects to its counts: rules, drawn regions and densities."""

from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
import shapely
from pydantic import Field, model_validator

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.settings.counting import Condition, CountSettings

Columns = dict[str, np.ndarray]
Table: TypeAlias = pd.DataFrame | Columns


class Region(Stored):
    """A polygon that was drawn on an image. It holds for every plane and time point."""

    name: str
    corners: tuple[tuple[float, float], ...] = Field(min_length=3)
    """(row, column), with whole numbers at the pixels' centres."""

    @model_validator(mode="after")
    def _check_corners(self) -> Self:
        if np.abs(self.corners).max() >= 2**31:
            raise ValueError("a region lies far outside any image")
        return self


class Counts(NamedTuple):
    counts: pd.DataFrame
    """A row for each time point."""
    regions: pd.DataFrame
    """A row for each region and time point."""


class CountingRules:
    """The rules for one image. With regions, only objects whose centre lies in one count."""

    def __init__(
        self, image: Image, settings: CountSettings, regions: Sequence[Region] = ()
    ) -> None:
        self.image, self.settings = image, settings
        self._field = shapely.box(-0.5, -0.5, image.shape[0] - 0.5, image.shape[1] - 0.5)
        self._regions: dict[str, shapely.Geometry] = {}
        for region in regions:  # polygons of one name are one region
            shape = shapely.make_valid(shapely.Polygon(region.corners)) & self._field
            self._regions[region.name] = self._regions.get(region.name, shape) | shape

    def counted(self, objects: pd.DataFrame) -> pd.DataFrame:
        """The rows that count, with the columns `region` and `positive` where those apply.

        An object in several regions counts in each, and is listed under the first.
        """
        keep, added = self.judge(objects)
        objects = objects.assign(**added)
        return objects if keep.all() else objects[keep]

    def judge(self, objects: Table) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Which rows count, and the columns that `counted` adds."""
        keep, added = self._meets(objects, self.settings.keep), {}
        if self.settings.edge == "drop":
            keep &= ~np.asarray(objects["at_frame"])
        if self.settings.edge == "half":
            for axis in self.image.grid_axes.replace("T", ""):
                keep &= np.asarray(objects[f"{axis.lower()}max"]) < self.image.length(axis)
        if self._regions:
            inside = [_within(objects, shape) for shape in self._regions.values()]
            added["region"] = np.select(inside, list(self._regions), "")
            keep &= np.any(inside, axis=0)
        if self.settings.positive:
            added["positive"] = self._meets(objects, self.settings.positive)
        return keep, added

    def _meets(self, objects: Table, conditions: Sequence[str]) -> np.ndarray:
        met = np.ones(len(objects["label"]), bool)
        # A blank field of a colour camera has no objects, and no measures of its colours either.
        for column, compare, limit in map(Condition.parse, conditions if len(met) else ()):
            numeric = [name for name in objects if objects[name].dtype.kind in "iuf"]
            if column not in numeric:
                raise InputError(
                    f"{self.image.name} has no measure {column}. Use one of {', '.join(numeric)}."
                )
            met &= compare(np.asarray(objects[column]), limit)
        return met

    def tally(self, counted: pd.DataFrame, class_names: Sequence[str]) -> Counts:
        """Sum up the rows that `counted` gave."""
        tables = self.tables(self.sums(counted, class_names), class_names)
        return Counts(*map(pd.DataFrame, tables))

    def sums(self, counted: Table, class_names: Sequence[str]) -> np.ndarray:
        """(1 + regions, 2 + classes, T) numbers of all, positive and each class's objects.

        Those of an image's tiles add up to the image's.
        """
        frames, everything = self.image.length("T"), np.ones(len(counted["label"]), bool)
        times = np.asarray(counted["t"]) if frames > 1 else np.zeros(len(everything), int)
        positive = np.asarray(counted["positive"]) if self.settings.positive else ~everything
        classes = np.asarray(counted["class"])
        kinds = [everything, positive, *(classes == name for name in class_names)]
        places = [everything, *(_within(counted, shape) for shape in self._regions.values())]
        return np.array(
            [[np.bincount(times[kind & at], minlength=frames) for kind in kinds] for at in places]
        )

    def tables(self, sums: np.ndarray, class_names: Sequence[str]) -> tuple[Columns, Columns]:
        """The columns of `Counts`."""
        whole = shapely.union_all(list(self._regions.values())) if self._regions else self._field
        parts = [
            {"region": np.full(sums.shape[2], name)} | self._columns(own, shape, class_names)
            for own, (name, shape) in zip(sums[1:], self._regions.items(), strict=True)
        ]
        names = parts[0] if parts else ()
        regions = {name: np.concatenate([part[name] for part in parts]) for name in names}
        return self._columns(sums[0], whole, class_names), regions

    def _columns(
        self, sums: np.ndarray, shape: shapely.Geometry, class_names: Sequence[str]
    ) -> Columns:
        image, frames = self.image, self.image.length("T")
        count, positive, *per_class = sums
        columns = {"t": np.arange(frames)} if frames > 1 else {}
        columns["count"] = count
        if len(class_names) > 1:
            columns |= {f"count_{n}": own for n, own in zip(class_names, per_class, strict=True)}
        if self.settings.positive:
            columns["positive"] = positive
            columns["positive_percent"] = 100 * positive / np.where(count, count, np.nan)
        if image.pixel_size:
            name, unit, size = "area", "mm2", shape.area * np.prod(image.pixel_size) / 1e6
            if "Z" in image.axes and image.z_step:
                name, unit, size = "volume", "mm3", size * image.length("Z") * image.z_step / 1e3
            columns[f"{name}_{unit}"] = np.full(frames, size)
            columns[f"density_per_{unit}"] = count / (size or np.nan)
        return columns


def _within(objects: Table, shape: shapely.Geometry) -> np.ndarray:
    return shapely.intersects_xy(shape, np.asarray(objects["y"]), np.asarray(objects["x"]))
