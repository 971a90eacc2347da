"""The user's table of samples, and which of its rows belongs to each image."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from napari_flim_mbnet.analysis.concentrations import RESULT_COLUMNS
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.tables import numbers, read_table

_IMAGE_KEYS = ("image", "file", "filename", "file name")
_RULE_KEYS = ("well", "folder", "prefix")
_NAMED = 5  # images or rows in a message


def plain_well(text: str) -> str:
    """B03 for b3, and nothing for what is no well."""
    found = re.fullmatch(r"([A-Pa-p])0*(2[0-4]|1[0-9]|[1-9])", text)
    return f"{found[1].upper()}{int(found[2]):02}" if found else ""


@dataclass(frozen=True)
class SampleSheet:
    path: Path
    table: pd.DataFrame
    keys: list[str]
    """The columns that say which images a row is about."""
    warnings: list[str] = field(default_factory=list)
    """What `match` found lacking."""

    @classmethod
    def read(cls, path: Path, group_by: str) -> "SampleSheet":
        """Rows name their images, or else their well, their folder or the parts of a pattern."""
        parts = [part.strip().lower() for part in re.findall(r"\{([^{}]*)\}", group_by)]
        candidates = (*_IMAGE_KEYS, *parts, *_RULE_KEYS)
        table = read_table(path, *([key] for key in candidates))
        key = next(key for key in candidates if key in table)
        sheet = cls(
            path, table, [part for part in parts if part in table] if key in parts else [key]
        )
        for name in filter(RESULT_COLUMNS.fullmatch, sheet.other_columns):
            raise InputError(f"{path} has a column {name}, as the results do. Rename it.")
        return sheet

    @property
    def other_columns(self) -> list[str]:
        return [name for name in self.table if name not in (*self.keys, "factor", "unit")]

    @property
    def unit(self) -> str:
        units = sorted(set(self.table.get("unit", ())) - {""})
        if len(units) > 1:
            raise InputError(f"{self.path} has the units {_some(units)}. Use one for all rows.")
        return "".join(units)

    def match(
        self,
        paths: Mapping[str, Path],
        groups: pd.DataFrame,
        by_rule: Callable[[str], pd.DataFrame],
        usual_factor: float | None,
    ) -> tuple[pd.DataFrame, pd.Series | None, pd.Series]:
        """Each image's columns, factor and line. `by_rule` gives the images' wells or folders."""
        known = groups.rename(columns=str.lower)
        if self.keys[0] in _IMAGE_KEYS:
            ways = {name: _ways_to_name(name, path) for name, path in paths.items()}
            known = known[[]]
        else:
            known = known[self.keys] if self.keys[0] in known else by_rule(self.keys[0])
            ways = {name: [self._key(row)] for name, *row in known.itertuples()}
        lines = pd.Series(self._lines(ways), groups.index, float)

        rows = self.table.reindex(lines).set_axis(groups.index).fillna("")
        columns = known.join(rows[self.other_columns])
        for name in groups.columns.intersection(self.other_columns):
            for image in groups.index[lines.notna() & (groups[name] != columns[name])]:
                raise InputError(
                    f"{self.path} gives {image} the {name} {columns[name][image]!r}, but its name "
                    f"says {groups[name][image]!r}. Mend the sheet, or group by something else."
                )
        return columns, self._factors(lines, usual_factor), lines

    def _key(self, cells: Iterable[str]) -> str:
        pairs = zip(self.keys, cells, strict=True)
        words = ((key == "well" and plain_well(cell)) or cell for key, cell in pairs)
        return "\n".join(words).replace("\\", "/").casefold()

    def _lines(self, ways: Mapping[str, list[str]]) -> list[int | None]:
        """For each image, the sheet's line that has one of the ways to name it."""
        line_of: dict[str, int] = {}
        for line, *cells in self.table[self.keys].itertuples():
            if any(cells) and (first := line_of.setdefault(self._key(cells), line)) != line:
                raise InputError(
                    f"{self.path}: lines {first} and {line} are both about {' '.join(cells)}. "
                    "Keep one of them."
                )
        lines = {
            name: next((line_of[way] for way in names if way in line_of), None)
            for name, names in ways.items()
        }
        missing = [name for name, line in lines.items() if line is None]
        spare = self.table[self.keys[0]][sorted(set(line_of.values()) - set(lines.values()))]
        if missing and len(missing) == len(lines):
            raise InputError(
                f"No row of {self.path} fits any image. The images are {_some(missing)}, but its "
                f"column {self.keys[0]} has {_some(list(spare)) or 'nothing'}. Mend that column."
            )
        if missing:
            self.warnings.append(
                f"{self.path} has no row for {_some(missing)}, whose columns stay empty."
            )
        if len(spare):
            self.warnings.append(f"{self.path} has rows that fit no image: {_some(list(spare))}.")
        return list(lines.values())

    def _factors(self, lines: pd.Series, usual: float | None) -> pd.Series | None:
        if "factor" not in self.table:
            return None if usual is None else pd.Series(usual, lines.index)
        filled = self.table[self.table["factor"] != ""]
        given = pd.Series(numbers(filled, "factor", self.path), filled.index)
        for line in given.index[given <= 0]:
            raise InputError(f"{self.path}, line {line}: the factor must be over 0. Mend it.")
        factors = given.reindex(lines).set_axis(lines.index).fillna(usual or np.nan)
        if lacking := list(lines.index[factors.isna() & lines.notna()]):
            self.warnings.append(
                f"{self.path} has no factor for {_some(lacking)}, and so no concentration."
            )
        return factors


def _ways_to_name(name: str, path: Path) -> list[str]:
    """The most exact come first. A file's name serves for all its scenes."""
    ways = name, f"{path.parent.name}/{path.name}", f"{path.parent.name}/{path.stem}"
    return [way.casefold() for way in (*ways, path.name, path.stem)]


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
