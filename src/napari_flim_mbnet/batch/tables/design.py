"""The design of an experiment: each image's group, condition, sample, well and factor."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from napari_flim_mbnet.analysis.concentrations import concentration_column
from napari_flim_mbnet.batch.tables.groups import UNMATCHED, group_of
from napari_flim_mbnet.batch.tables.sample_sheet import SampleSheet, plain_well
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.settings.batch import BatchSettings
from napari_flim_mbnet.settings.counting import CountSettings

_CONDITIONS = ("condition", "treatment", "group")
_SAMPLES = (
    *("sample", "replicate", "patient", "subject", "donor", "animal", "mouse"),
    *("dish", "slide", "coverslip", "well"),
)
_TIMES = ("time", "minute", "minutes", "hour", "hours", "day", "days")


@dataclass(frozen=True)
class Design:
    """Its tables have a row for each image, whose name is the index."""

    groups: pd.DataFrame
    """The columns by which counts are summed up. There may be none."""
    sheet: pd.DataFrame
    """The sample sheet's columns, as text."""
    factors: pd.Series | None
    unit: str
    wells: pd.Series
    """Such as B03, or empty."""
    plates: pd.Series
    """A column `plate`, or else the folder, if several folders hold the same well."""
    lines: pd.Series
    """Each image's line in the sample sheet, which gives the conditions their order."""
    sheet_path: Path | None = None
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        files: Mapping[str, ImageFile],
        counting: CountSettings | None = None,
        settings: BatchSettings | None = None,
    ) -> "Design":
        """Whatever does not fit is refused here, before any image is counted."""
        counting, settings = counting or CountSettings(), settings or BatchSettings()
        paths = {name: file.path for name, file in files.items()}
        stated = {name: file.well for name, file in files.items()}
        groups = columns = pd.DataFrame(index=pd.Index(list(files), str, name="image"))
        factors = None if counting.factor is None else pd.Series(counting.factor, groups.index)

        lines = pd.Series(0.0, groups.index)

        def by_rule(rule: str) -> pd.DataFrame:
            return group_of(paths, rule, stated).set_index("image")

        by, unit = settings.group_by, counting.unit
        sheet = SampleSheet.read(Path(settings.sample_sheet), by) if settings.sample_sheet else None
        named = [name.strip().lower() for name in by.split(",")]
        of_sheet = sheet is not None and set(named) <= set(sheet.other_columns)
        if by and not of_sheet:
            groups = by_rule(by)
        if sheet:
            columns, factors, lines = sheet.match(paths, groups, by_rule, counting.factor)
            unit = unit or sheet.unit
            if not by:
                named = [*filter(None, (_first(_CONDITIONS, columns), _first(_SAMPLES, columns)))]
            if of_sheet or not by:
                unmatched = UNMATCHED + columns.index.to_series()
                groups = columns[named].mask(columns[named] == "", unmatched, axis=0)
        if unit and factors is None:
            raise InputError(
                f"The unit {unit} needs a factor, by which a count becomes a concentration. "
                "Give one, or add a column factor to the sample sheet."
            )
        if factors is not None and (name := concentration_column(unit)) in (*groups, *columns):
            raise InputError(f"The unit {name} is also a column of yours. Rename one of them.")
        known = dict(columns.items()) | dict(groups.items())
        wells = known.get("well", pd.Series(stated, dtype=str)).map(plain_well)
        folders = pd.Series({name: path.parent.name for name, path in paths.items()}, dtype=str)
        several = folders.groupby(wells.where(wells != "")).nunique().max() > 1
        plates = known.get("plate", folders if several else pd.Series("", folders.index))
        notes = (sheet.path, tuple(sheet.warnings)) if sheet else (None, ())
        return cls(groups, columns, factors, unit, wells, plates, lines.fillna(np.inf), *notes)

    @property
    def concentration(self) -> str:
        """The name of that column, or empty without a factor."""
        return "" if self.factors is None else concentration_column(self.unit)

    @cached_property
    def columns(self) -> pd.DataFrame:
        """All that is known of each image."""
        return self.groups.join(self.sheet.drop(columns=list(self.groups), errors="ignore"))

    @cached_property
    def time(self) -> str | None:
        """The column that orders separate images in time, if any does."""
        name = _first(_TIMES, self.columns)
        return name if name and self.times(name).nunique() > 1 else None

    def times(self, column: str) -> pd.Series:
        """A column's numbers, such as 24 of `24h`. There are none if their units differ."""
        found = self.columns[column].str.extract(r"^([A-Za-z ]*)(\d+(?:[.,]\d+)?)([A-Za-z ]*)$")
        same_unit = (found[0] + found[2]).str.strip().str.lower().nunique() == 1
        return found[1].str.replace(",", ".").astype(float).where(pd.Series(same_unit, found.index))

    @cached_property
    def sample(self) -> str | None:
        """The column that names the unit of replication. Without one, each image is a sample."""
        return _first(_SAMPLES, self.columns)

    @cached_property
    def condition(self) -> list[str]:
        """The columns whose values are compared."""
        keys = [key for key in self.groups if key != self.time]
        above_samples = [key for key in keys if key.lower() not in _SAMPLES]
        named = _first(_CONDITIONS, self.columns)
        if named and named not in keys and set(above_samples) <= {"folder", "prefix", "plate"}:
            return [named]
        return [key for key in above_samples if key.lower() != "plate"] or keys

    def joined(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table that has the column `image`, with the sample sheet's columns after its own."""
        return table.join(self.sheet, on="image") if len(self.sheet.columns) else table


def _first(names: tuple[str, ...], table: pd.DataFrame) -> str | None:
    """The table's column with the first of these names, in any letter case."""
    columns = {column.lower(): column for column in table}
    return next((columns[name] for name in names if name in columns), None)
