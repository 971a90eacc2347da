"""From the table of an image's objects to its counts: rules, drawn regions and densities."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import shapely
from pydantic import Field, model_validator

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.image import Image
from napari_flim_mbnet.settings.counting import Condition, CountSettings
from napari_flim_mbnet.stored import Stored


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


class Tallier:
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
        keep = self._meets(objects, self.settings.keep)
        if self.settings.edge == "drop":
            keep &= ~objects["at_frame"].to_numpy()
        if self.settings.edge == "half":
            for axis in self.image.grid_axes.replace("T", ""):
                keep &= objects[f"{axis.lower()}max"].to_numpy() < self.image.length(axis)
        if self._regions:
            inside = [_within(objects, shape) for shape in self._regions.values()]
            objects = objects.assign(region=np.select(inside, list(self._regions), ""))
            keep &= np.any(inside, axis=0)
        if self.settings.positive:
            objects = objects.assign(positive=self._meets(objects, self.settings.positive))
        return objects if keep.all() else objects[keep]

    def _meets(self, objects: pd.DataFrame, conditions: Sequence[str]) -> np.ndarray:
        met = np.ones(len(objects), bool)
        for column, compare, limit in map(Condition.parse, conditions):
            numeric = list(objects.select_dtypes("number"))
            if column not in numeric:
                raise InputError(
                    f"{self.image.name} has no measure {column}. Use one of {', '.join(numeric)}."
                )
            met &= compare(objects[column].to_numpy(), limit)
        return met

    def tally(self, counted: pd.DataFrame, class_names: Sequence[str]) -> Counts:
        """Sum up the rows that `counted` gave."""
        whole = shapely.union_all(list(self._regions.values())) if self._regions else self._field
        parts = [
            pd.DataFrame(
                {"region": name} | self._sums(counted[_within(counted, shape)], shape, class_names)
            )
            for name, shape in self._regions.items()
        ]
        regions = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
        return Counts(pd.DataFrame(self._sums(counted, whole, class_names)), regions)

    def _sums(
        self, objects: pd.DataFrame, shape: shapely.Geometry, class_names: Sequence[str]
    ) -> dict[str, np.ndarray]:
        image, frames = self.image, self.image.length("T")
        times = objects["t"].to_numpy() if frames > 1 else np.zeros(len(objects), int)
        sums = {"t": np.arange(frames)} if frames > 1 else {}
        sums["count"] = count = np.bincount(times, minlength=frames)
        for name in class_names if len(class_names) > 1 else ():
            own = objects["class"].to_numpy() == name
            sums[f"count_{name}"] = np.bincount(times[own], minlength=frames)
        if "positive" in objects:
            sums["positive"] = np.bincount(times[objects["positive"].to_numpy()], minlength=frames)
            sums["positive_percent"] = 100 * sums["positive"] / np.where(count, count, np.nan)
        if image.pixel_size:
            name, unit, size = "area", "mm2", shape.area * np.prod(image.pixel_size) / 1e6
            if "Z" in image.axes and image.z_step:
                name, unit, size = "volume", "mm3", size * image.length("Z") * image.z_step / 1e3
            sums[f"{name}_{unit}"] = np.full(frames, size)
            sums[f"density_per_{unit}"] = count / (size or np.nan)
        return sums


def _within(objects: pd.DataFrame, shape: shapely.Geometry) -> np.ndarray:
    return shapely.intersects_xy(shape, objects["y"].to_numpy(), objects["x"].to_numpy())
