"""The tables of a batch, its workbook and its report."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from napari_flim_mbnet.analysis.concentrations import with_concentrations
from napari_flim_mbnet.batch.manifest import RunManifest
from napari_flim_mbnet.batch.report.methods import RunDescription
from napari_flim_mbnet.batch.report.page import Findings, write_report
from napari_flim_mbnet.batch.tables import comparison
from napari_flim_mbnet.batch.tables.design import Design
from napari_flim_mbnet.batch.tables.totals import WHOLE_IMAGE, summarise
from napari_flim_mbnet.io import results
from napari_flim_mbnet.io.results import Columns, ResultEntry, product_file
from napari_flim_mbnet.io.tables import write_table
from napari_flim_mbnet.io.writers.rows import ImageRows, TableLayout, merge_rows
from napari_flim_mbnet.io.writers.workbook import write_workbook
from napari_flim_mbnet.settings.batch import BatchSettings

_TEXT_COLUMNS = ("image", "class", "region")
_LAST_COLUMNS = ("time_min", "percent_", "covered_", "uncovered_")  # whichever image is first
_ROWS_AT_ONCE = 200_000


def summary_files(design: Design, products: Sequence[str], regions: bool) -> list[str]:
    """Those that a batch may write beside each image's own."""
    always = [results.COUNTS, results.OBJECTS, results.FAILURES, results.CHECKS]
    always += [results.COVERAGE, results.CONDITIONS, results.WORKBOOK, results.REPORT]
    wanted = {
        results.REGIONS: regions,
        results.GROUPS: len(design.groups.columns),
        results.CHILDREN: "children" in products,
        results.CONTACT_SHEET: "previews" in products,
    }
    return always + [name for name, written in wanted.items() if written]


class Summary:
    """Puts the images' results together, in the manifest's workplace."""

    def __init__(
        self,
        entries: Sequence[ResultEntry],
        failures: Mapping[str, str],
        class_names: Sequence[str],
        run: RunDescription,
        settings: BatchSettings,
        manifest: RunManifest,
    ) -> None:
        self._entries, self._failures, self._run, self._design = entries, failures, run, run.design
        self._settings, self._manifest = settings, manifest
        self._drafts: dict[str, Path] = {}
        first = ["count", *(f"count_{name}" for name in class_names if len(class_names) > 1)]
        self._counts = self._table({entry.name: entry.counts for entry in entries}, first)
        covered = [name for name in self._counts if name.startswith(("covered_", "uncovered_"))]
        self.counts = self._design.joined(self._counts.drop(columns=covered))
        self._coverage = self._counts.filter(["image", "t", "time_min", *covered])
        self.warnings = [
            *self._design.warnings,
            *dict.fromkeys(w for entry in entries for w in entry.warnings),
        ]
        by_image = {entry.name: entry.regions for entry in entries}
        self._regions = self._table(by_image, ["region", *first])

    def draft(
        self, products: Sequence[str], passed_over: Mapping[Path, str]
    ) -> tuple[dict[str, Path], TableLayout]:
        """Write all the files. Returns where each one is, and the layout of the objects' table."""
        design, place = self._design, self._manifest.place
        objects = [
            ImageRows(place.rows(entry.key), entry.columns, self._constants(entry))
            for entry in self._entries
        ]
        layout = merge_rows(objects, self._new(results.OBJECTS))
        if "children" in products:
            merge_rows([*map(self._child_rows, self._entries)], self._new(results.CHILDREN))

        regions = self._unequal_regions()
        comparisons = self._compare(layout.columns, regions)
        rows = [(entry.name, entry.unlike, round(entry.doubt, 4)) for entry in self._entries]
        checks = pd.DataFrame(rows, columns=["image", "unlike", "doubt"])
        failures = pd.DataFrame(self._failures.items(), columns=["image", "error"])
        files = [str(file).encode(errors="replace").decode() for file in passed_over]
        optional = {
            results.CONDITIONS: comparison.conditions_table(comparisons) if comparisons else None,
            results.GROUPS: self._groups(regions),
            results.REGIONS: design.joined(self._regions),
            results.COVERAGE: design.joined(self._coverage),
            results.CHECKS: design.joined(checks[checks["unlike"] != ""]),
            results.FAILURES: design.joined(failures),
            results.PASSED_OVER: pd.DataFrame({"file": files, "reason": [*passed_over.values()]}),
        }
        tables = {results.COUNTS: self.counts}
        tables |= {name: t for name, t in optional.items() if t is not None and len(t)}
        for name, table in tables.items():
            write_table(table, self._new(name))
        self._write_workbook(tables)
        groups = optional[results.GROUPS]
        found = Findings(
            self._counts, checks, self._failures, groups, comparisons, regions, self.warnings
        )
        sheet = self._new(results.CONTACT_SHEET) if "previews" in products else None
        write_report(self._new(results.REPORT), self._run, found, self._manifest.folder, sheet)
        return self._drafts, layout

    def _new(self, name: str) -> Path:
        self._drafts[name] = self._manifest.place.draft()
        return self._drafts[name]

    def _table(self, images: Mapping[str, Columns], first: Sequence[str]) -> pd.DataFrame:
        rows = [
            {"image": image} | dict(zip(columns, row, strict=True))
            for image, columns in images.items()
            for row in zip(*columns.values(), strict=True)
        ]
        for row in rows:
            row |= {name: np.nan for name, value in row.items() if value is None}
        names = dict.fromkeys(["image", *first, *(name for row in rows for name in row)])
        table = pd.DataFrame(rows, columns=list(names))
        if (factors := self._design.factors) is not None:
            table = with_concentrations(table, table["image"].map(factors), self._design.unit)
        return table[sorted(table, key=lambda name: name.startswith(_LAST_COLUMNS))]

    def _constants(self, entry: ResultEntry) -> dict[str, str]:
        return {name: column[entry.name] for name, column in self._design.sheet.items()}

    def _child_rows(self, entry: ResultEntry) -> ImageRows:
        path = self._manifest.folder.path / product_file("children-table", entry.name)
        with path.open("rb") as file:
            header = file.readline()
        columns = next(csv.reader([header.decode()]))
        return ImageRows(path, tuple(columns), self._constants(entry), len(header))

    def _unequal_regions(self) -> pd.Series | None:
        """By image, the part of it that was counted, unless that is the same for all."""
        named = {
            entry.name: " + ".join(sorted(set(map(str, entry.regions.get("region", ())))))
            for entry in self._entries
        }
        if len(set(named.values())) < 2:
            return None
        regions = pd.Series(named).reindex(self._design.groups.index, fill_value="")
        return regions.replace("", WHOLE_IMAGE)

    def _groups(self, regions: pd.Series | None) -> pd.DataFrame | None:
        """A region's count is never averaged with a whole image's, so `regions` split a group."""
        design, keys = self._design, list(self._design.groups)
        if not keys:
            return None
        groups = design.groups
        if regions is not None:
            groups = groups.assign(region=regions)
            number = groups.groupby(keys, sort=False).ngroup()
            groups = groups.iloc[np.lexsort((regions != WHOLE_IMAGE, number))]
        table = summarise(self._counts, groups.reset_index(), design.concentration)
        by_group = design.columns.groupby(keys)
        shared = [name for name, values in by_group.nunique().items() if values.max() == 1]
        return table.join(by_group[shared].first(), on=keys) if shared else table

    def _compare(
        self, object_columns: Sequence[str], regions: pd.Series | None
    ) -> list[comparison.Comparison]:
        counts, design, asked = self._counts, self._design, self._settings.compare
        if counts.empty or not (asked or design.condition or design.time or "t" in counts):
            return []
        of_images = list(counts.select_dtypes("number"))
        of_objects = [c for c in object_columns if c not in (*_TEXT_COLUMNS, *design.sheet)]
        measures = []
        for name in dict.fromkeys(asked):
            if name in (*of_images, *of_objects):
                measures.append(name)
            else:
                self.warnings.append(
                    f"{name} is not compared: neither {results.COUNTS} nor {results.OBJECTS} has "
                    "a measure of that name."
                )
        measures = measures or comparison.default_measures(of_images, of_objects, design)
        fractions = {}
        if means := [name for name in measures if name not in of_images]:
            wanted = [name for name in ("image", "t", *means) if name in object_columns]
            pieces = self._read(results.OBJECTS, wanted, _ROWS_AT_ONCE)
            fractions = comparison.object_fractions(counts, pieces, means)
        return comparison.compare(counts, design, measures, fractions, regions)

    def _read(self, name: str, columns: list[str] | None, rows: int) -> Iterator[pd.DataFrame]:
        """A drafted table, so many rows at a time, with its text as the user gave it."""
        text = dict.fromkeys((*_TEXT_COLUMNS, *self._design.sheet), str)
        options = {"usecols": columns, "dtype": text, "keep_default_na": False, "na_values": [""]}
        with pd.read_csv(self._drafts[name], chunksize=rows, **options) as pieces:
            for piece in pieces:
                for column in piece.columns.intersection(text):
                    piece[column] = piece[column].str.removeprefix("'")
                yield piece

    def _write_workbook(self, tables: Mapping[str, pd.DataFrame]) -> None:
        sheets, most = dict(tables), self._settings.workbook_rows
        totals = {results.OBJECTS: "count", results.CHILDREN: "children"}
        for name in (name for name in totals if name in self._drafts):
            if (rows := int(np.sum(self._counts.get(totals[name], 0)))) <= most:
                (sheets[name],) = self._read(name, None, most + 1)
            else:
                note = f"Its {rows:,} rows are in {name}. Raise --workbook-rows to have them here."
                sheets[name] = pd.DataFrame({"note": [note]})
        named = {name.removesuffix(".csv"): table for name, table in sheets.items()}
        write_workbook(named, self._new(results.WORKBOOK))
