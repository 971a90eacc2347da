"""From the table of an image's objects to its counts: rules, regions, shares and densities."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import shapely

from napari_flim_mbnet.analysis.frame import FAR_SIDES, Frame
from napari_flim_mbnet.analysis.measurements import Columns, ratio, time_columns
from napari_flim_mbnet.analysis.regions import named_shapes, shape_runs
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.rle import LABEL, NO_RUNS, ROW, START, STOP, T, intersect
from napari_flim_mbnet.settings.counting import Condition, CountSettings
from napari_flim_mbnet.settings.regions import Region

Table: TypeAlias = pd.DataFrame | Columns


class Judgement(NamedTuple):
    """What the rules say of each object."""

    counted: np.ndarray
    covering: np.ndarray
    """It meets the conditions, so it covers area, even if an edge or a region cuts it."""
    columns: Columns
    """`region` and `positive`, where those apply."""


class CountingRules:
    """The rules for one image. With regions, only objects whose centre lies in one count."""

    def __init__(
        self,
        image: Image,
        settings: CountSettings,
        regions: Sequence[Region] = (),
        frame: Frame | None = None,
    ) -> None:
        self.image, self.settings = image, settings
        self._frame = frame or Frame(image.shape)
        self._regions = named_shapes(settings.regions, regions)

    @property
    def region_shapes(self) -> list[shapely.Geometry]:
        return list(self._regions.values())

    @cached_property
    def _places(self) -> list[shapely.Geometry]:
        """All that is counted, and then each region, as far as they lie in the image."""
        height, width = self.image.shape
        field = shapely.box(-0.5, -0.5, height - 0.5, width - 0.5)
        regions = [shape & field for shape in self._regions.values()]
        return [shapely.union_all(regions) if regions else field, *regions]

    def counted(self, objects: pd.DataFrame) -> pd.DataFrame:
        """The rows that count, with the columns `region` and `positive` where those apply."""
        judgement = self.judge(objects)
        return objects.assign(**judgement.columns)[judgement.counted]

    def judge(self, objects: Table, runs: np.ndarray = NO_RUNS) -> Judgement:
        """An object in several regions counts in each, and is listed under the first."""
        covering = self._meets(objects, self.settings.keep)
        counted, columns = covering.copy(), {}
        if self.settings.edge == "drop":
            counted &= ~np.asarray(objects["at_frame"])
        if self.settings.edge == "half":
            for axis in self.image.grid_axes.replace("T", ""):
                counted &= np.asarray(objects[f"{axis.lower()}max"]) < self.image.length(axis)
            counted &= ~self._frame.beside_gaps(runs, len(counted), FAR_SIDES)
        if self._regions:
            inside = self._within_regions(objects)
            columns["region"] = np.select(inside, list(self._regions), "")
            counted &= np.any(inside, axis=0)
        if self.settings.positive:
            columns["positive"] = self._meets(objects, self.settings.positive)
        return Judgement(counted, covering, columns)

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

    def _within_regions(self, objects: Table) -> list[np.ndarray]:
        y, x = np.asarray(objects["y"]), np.asarray(objects["x"])
        return [shapely.intersects_xy(shape, y, x) for shape in self._regions.values()]

    def sums(self, counted: Columns, covering: np.ndarray, class_names: Sequence[str]) -> Columns:
        """Totals by name, each (1 + regions, T). Those of an image's tiles add up to the image's.

        `covering` are the runs of the objects that cover area.
        """
        frames, everything = self.image.length("T"), np.ones(len(counted["label"]), bool)
        times = counted.get("t", np.zeros(len(everything), int))
        amounts = {"count": everything}
        for name in class_names if len(class_names) > 1 else ():
            part_size = counted.get(f"{name}_area_px2", counted.get(f"{name}_volume_px3", 0))
            amounts[f"count_{name}"] = (counted["class"] == name) | (np.asarray(part_size) > 0)
        amounts |= {name: counted[name] for name in ("positive", "children") if name in counted}
        places = [everything, *self._within_regions(counted)]
        sums = {
            name: np.array([np.bincount(times, amount * inside, frames) for inside in places], int)
            for name, amount in amounts.items()
        }
        sums["covered"] = np.array([self._covered(covering, place) for place in self._places], int)
        return sums

    def _covered(self, runs: np.ndarray, place: shapely.Geometry) -> np.ndarray:
        """For each time point, the pixels of the runs that lie in a place."""
        # A region holds for every plane and time point, so the time point takes the label's column.
        flat = np.zeros_like(runs)
        flat[:, ROW:LABEL], flat[:, LABEL] = runs[:, ROW:LABEL], runs[:, T]
        if self._regions:
            flat, _ = intersect(flat, shape_runs(place))
        flat = self._frame.imaged_part(flat)
        return np.bincount(flat[:, LABEL], flat[:, STOP] - flat[:, START], self.image.length("T"))

    def tables(self, sums: Columns) -> tuple[Columns, Columns]:
        """A row for each time point, and a row for each region and time point."""
        whole, *regions = (
            self._columns({name: totals[index] for name, totals in sums.items()}, place)
            for index, place in enumerate(self._places)
        )
        by_region = {"region": np.repeat(list(self._regions), self.image.length("T"))}
        by_region |= {name: np.ravel([region[name] for region in regions]) for name in whole}
        return whole, by_region if regions else {}

    def _columns(self, sums: Columns, place: shapely.Geometry) -> Columns:
        image, frames, depth = self.image, self.image.length("T"), self.image.length("Z")
        count, covered = sums["count"], sums.pop("covered")
        columns = time_columns(image, np.arange(frames)) | sums
        if "positive" in sums:
            columns["positive_percent"] = ratio(100 * sums["positive"], count)
        if "children" in sums:
            columns["children_per_object"] = ratio(sums["children"], count)

        place_runs = self._frame.imaged_part(shape_runs(place))
        pixels = int((place_runs[:, STOP] - place_runs[:, START]).sum())
        area = place.area if self._frame.imaged.is_whole else pixels
        pixel_sizes = {"px2" if depth == 1 else "px3": 1.0}
        if image.pixel_size:
            name, unit, pixel_mm = "area", "mm2", float(np.prod(image.pixel_size)) / 1e6
            size = area * pixel_mm
            if depth > 1 and image.z_step:
                name, unit, pixel_mm = "volume", "mm3", pixel_mm * image.z_step / 1e3
                size = area * depth * pixel_mm
            columns[f"{name}_{unit}"] = np.full(frames, size)
            columns[f"density_per_{unit}"] = ratio(count, size)
            if depth == 1 or image.z_step:
                pixel_sizes[unit] = pixel_mm
        for name in (name for name in sums if name.startswith("count_")):
            columns[name.replace("count", "percent", 1)] = ratio(100 * sums[name], count)

        columns["covered_percent"] = ratio(100 * covered, depth * pixels)
        for unit, pixel_size in pixel_sizes.items():
            columns[f"covered_{unit}"] = covered * pixel_size
            columns[f"uncovered_{unit}"] = (depth * pixels - covered) * pixel_size
        return columns
