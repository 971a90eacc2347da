"""Gather the report's parts and fill in its template."""

import re
from collections.abc import Iterable, Mapping, Sequence
from os.path import realpath
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import jinja2
import numpy as np
import pandas as pd

from napari_flim_mbnet.batch.report.charts import (
    MOST_CONDITIONS,
    MOST_CURVES,
    by_condition,
    over_time,
    plate_map,
)
from napari_flim_mbnet.batch.report.concerns import concerns, examples
from napari_flim_mbnet.batch.report.histogram import histogram
from napari_flim_mbnet.batch.report.methods import RunDescription, methods
from napari_flim_mbnet.batch.report.overlays import Overlay, data_address, overlay
from napari_flim_mbnet.batch.report.tables import ReportTable, number, table
from napari_flim_mbnet.batch.tables.comparison import Comparison, conditions_table, joined_names
from napari_flim_mbnet.batch.tables.design import Design
from napari_flim_mbnet.batch.tables.groups import UNMATCHED
from napari_flim_mbnet.batch.tables.totals import fractions, pool
from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.io.images import read_image
from napari_flim_mbnet.io.results import (
    CONDITIONS,
    CONTACT_SHEET,
    REPORT,
    ResultFolder,
    product_file,
)
from napari_flim_mbnet.pipeline.model_input import with_channels_of

_MOST_CONCERNS = 50
_HEADLINES = {
    "positive_percent": "Positive, %",
    "children_per_object": "Children per object",
    "density_per_mm2": "Per mm²",
    "density_per_mm3": "Per mm³",
    "covered_percent": "Covered, %",
}
_OTHER_FOLDERS = re.compile(r"(?<![^\s'\"(=])(?:[A-Za-z]:)?(?:[\\/]+[^\\/\s]+)+[\\/]+")
_MOST_PLATES, _MOST_ON_PLATES = 8, 3  # plates, and measures on each
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["number"] = number


class Chart(NamedTuple):
    measure: str
    address: str
    note: str


class Findings(NamedTuple):
    """What a run found."""

    counts: pd.DataFrame
    checks: pd.DataFrame
    """With the columns `image`, `doubt` and `unlike`."""
    failures: Mapping[str, str]
    groups: pd.DataFrame | None = None
    comparisons: Sequence[Comparison] = ()
    regions: pd.Series | None = None
    """By image, which part of it was counted, if that is not the same for all."""
    warnings: Sequence[str] = ()


def write_report(
    path: str | Path,
    run: RunDescription,
    found: Findings,
    folder: ResultFolder,
    contact_sheet: Path | None = None,
) -> None:
    """Write the page, and a contact sheet. They hold no absolute path, so they can be passed on."""
    files, design, counts = run.files, run.design, found.counts
    counted = counts["count"].astype(float).groupby(counts["image"], sort=False)
    images = counted.mean().to_frame().join(found.checks.set_index("image")[["doubt", "unlike"]])
    images = images.fillna({"doubt": 0, "unlike": ""})
    keys = design.groups if found.regions is None else design.groups.assign(region=found.regions)
    images["group"] = joined_names(keys.loc[images.index]) if len(keys.columns) else ""
    reasons = concerns(images, run.checked)

    def safe(name: str, message: str) -> str:
        return _without_folders(message, [files[name].path, folder.labels(name), Path(path)])

    def picture(name: str) -> Overlay | str:
        try:
            image = with_channels_of(run.pipeline.model, files[name].read())
            several = len(run.pipeline.class_names) > 1
            classes = read_image(folder.path / product_file("classes", name)) if several else None
            return overlay(image, read_image(folder.labels(name)), classes)
        except InputError as error:  # the counts are sound even if a file has since gone
            return safe(name, str(error))

    shown = examples(images, reasons)
    pictures = dict(zip(shown, each(picture, list(shown)), strict=True))

    failed = list(found.failures.items())[:_MOST_CONCERNS]
    rows = counts.drop(columns=counts.filter(regex="^(un)?covered_(px|mm)").columns)
    rows = design.columns.merge(rows, left_index=True, right_on="image")
    rows = rows[["image", *rows.columns.drop("image")]]
    notes = dict.fromkeys(run.corrected, "edited by hand") | dict.fromkeys(reasons, "needs a look")
    inputs = [*(file.path for file in files.values()), *filter(None, [design.sheet_path])]
    common = {"images": images, "timed": "t" in counts, "failed_count": len(found.failures)}
    page = _TEMPLATES.get_template("page.html").render(
        **common,
        summary=_summary(counts, design, alike=found.regions is None),
        failures={name: safe(name, message) for name, message in failed},
        warnings=[_without_folders(text, inputs) for text in found.warnings[:_MOST_CONCERNS]],
        concern_count=len(reasons),
        concerns=dict(list(reasons.items())[:_MOST_CONCERNS]),
        compared=any(run.pipeline.model.trained_on.looks),
        shown=shown,
        pictures=pictures,
        contact_sheet=CONTACT_SHEET if contact_sheet else "",
        histogram=histogram(images["count"].to_numpy()) if len(images) > 4 else None,
        design=design,
        charts=_charts(found.comparisons, design),
        plates=_plates(found.comparisons, design),
        conditions=_conditions(found.comparisons),
        unmatched=images["group"].str.startswith(UNMATCHED).sum(),
        groups=None if found.groups is None else table(found.groups),
        counts=table(rows.assign(note=rows["image"].map(notes)) if notes else rows),
        methods=methods(run, images.index),
    )
    _write(page, Path(path))
    if contact_sheet:
        links = {name: quote(product_file("previews", name)) for name in images.index}
        # Samples are mostly too small to fill a row of pictures, so only conditions get a heading.
        named = design.condition if design.condition != [design.sample] else []
        images["heading"] = (
            joined_names(design.columns[named]).reindex(images.index) if named else ""
        )
        template = _TEMPLATES.get_template("contact_sheet.html")
        _write(
            template.render(**common, links=links, reasons=reasons, report=REPORT), contact_sheet
        )


def _write(page: str, path: Path) -> None:
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))  # a file's name may be no valid Unicode


def _charts(comparisons: Sequence[Comparison], design: Design) -> list[Chart]:
    found = []
    for comparison in comparisons:
        timed = bool(comparison.time_label)
        svg = over_time(comparison) if timed else by_condition(comparison, bool(design.sample))
        most = MOST_CURVES if timed else MOST_CONDITIONS
        more = comparison.conditions["condition"].nunique() - most
        note = f"Another {more:,} conditions are in {CONDITIONS}." if more > 0 else ""
        found.append(Chart(comparison.measure, data_address(svg, "svg+xml"), note))
    return found


def _plates(comparisons: Sequence[Comparison], design: Design) -> list[Chart]:
    """Of a course over time, the last time point. One measure has one colour scale."""
    found = []
    for comparison in comparisons[:_MOST_ON_PLATES]:
        rows = comparison.images.assign(well=comparison.images["image"].map(design.wells))
        rows = rows[(rows["well"] != "") & (rows["time"] == rows["time"].max())]
        if rows["well"].nunique() < 2:
            continue
        rows = rows.assign(plate=rows["image"].map(design.plates))
        wells = pool((rows["part"], rows["whole"]), [rows["plate"], rows["well"]])
        limits = min(wells.min(), 0), wells.max()
        note = "At the last time point." if comparison.time_label else ""
        for plate, on_plate in list(rows.groupby("plate"))[:_MOST_PLATES]:
            svg = plate_map(on_plate, comparison.measure, limits, plate)
            found.append(Chart(comparison.measure, data_address(svg, "svg+xml"), note))
    return found


def _conditions(comparisons: Sequence[Comparison]) -> ReportTable | None:
    """A course over time has too many rows to read."""
    if not comparisons or comparisons[0].time_label:
        return None
    return table(conditions_table(comparisons))


def _summary(counts: pd.DataFrame, design: Design, alike: bool) -> dict[str, str]:
    """The headline figures. Over a time-lapse, a total would count each object many times.

    Counts have a mean only if they are `alike`: of the same part of each image.
    """
    if counts.empty:
        return {}
    count, figures = counts["count"], {}
    pooled = {
        name: pool(f, [np.zeros(len(counts))]).iloc[0] for name, f in fractions(counts).items()
    }
    if "t" not in counts:
        figures["Objects"] = number(count.sum())
        for name in (column[6:] for column in counts if column.startswith("count_")):
            total, share = counts[f"count_{name}"].sum(), pooled[f"percent_{name}"]
            figures[f"Class {name}"] = number(total) + (f" ({number(share)}%)" if total else "")
    if len(count) > 1 and alike:
        title = "Per frame, mean ± SD" if "t" in counts else "Mean ± SD"
        figures[title] = f"{number(count.mean())} ± {number(count.std())}"
        figures["Median"] = number(count.median())
        figures["Range"] = f"{number(count.min())} to {number(count.max())}"
    if design.concentration and alike:
        figures[f"{design.unit or 'Concentration'}, mean"] = number(
            counts[design.concentration].mean()
        )
    return figures | {title: number(pooled[n]) for n, title in _HEADLINES.items() if n in pooled}


def _without_folders(message: str, paths: Iterable[Path]) -> str:
    """Only a known path can be found for certain, since folders' names may hold spaces."""
    folders = {
        str(form.parent) for path in paths for form in (path.absolute(), Path(realpath(path)))
    }
    for folder in sorted(folders, key=len, reverse=True):
        message = re.sub(re.escape(folder) + r"[\\/]", "", message)
    return _OTHER_FOLDERS.sub("", message)
