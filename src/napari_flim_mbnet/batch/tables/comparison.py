"""A measure by condition. The sample is the unit of replication, and never the image or the cell.

See Lord et al., SuperPlots, J Cell Biol 219:e202001064 (2020).
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_flim_mbnet.batch.tables.design import Design
from napari_flim_mbnet.batch.tables.totals import Fraction, fractions, pool

_MOST_BY_DEFAULT = 8


class Comparison(NamedTuple):
    """Its tables have the columns `condition`, `time` and `value`."""

    measure: str
    time_label: str
    """Empty if there is no course over time. Then `time` is 0 throughout."""
    images: pd.DataFrame
    """With `image`, `sample`, and the `part` and `whole` whose ratio is the value."""
    samples: pd.DataFrame
    """With `sample`. A sample's images are pooled."""
    conditions: pd.DataFrame
    """The value is the mean of the `samples`, with their `sd` and `sem`, and their `images`."""


def default_measures(counts: Iterable[str], objects: Iterable[str], design: Design) -> list[str]:
    """What the run was probably for, from the columns of its two tables."""
    shares = [name for name in counts if re.match("percent_|positive_percent|children_per", name)]
    densities = [name for name in counts if name.startswith("density_per")]
    ratios = [name for name in objects if name.startswith("ratio_")]
    first = [design.concentration or "count", *shares, *ratios, *densities]
    return [*first[: _MOST_BY_DEFAULT - 1], "covered_percent"]


def object_fractions(
    counts: pd.DataFrame, objects: Iterable[pd.DataFrame], measures: Sequence[str]
) -> dict[str, Fraction]:
    """For each row of `counts`, the sum of each measure over its objects, and their number.

    `objects` are pieces of that table, with the columns `image`, the measures and perhaps `t`.
    """

    def rows(table: pd.DataFrame) -> list[pd.Series]:
        t = table["t"].fillna(0).astype(int) if "t" in table else pd.Series(0, table.index)
        return [table["image"], t]

    pieces = [
        piece[list(measures)].astype(float).groupby(rows(piece)).agg(["sum", "count"])
        for piece in objects
    ]
    totals = pd.concat(pieces).groupby(level=[0, 1]).sum()
    totals = totals.reindex(pd.MultiIndex.from_arrays(rows(counts))).set_axis(counts.index)
    return {name: (totals[name, "sum"], totals[name, "count"]) for name in measures}


def compare(
    counts: pd.DataFrame,
    design: Design,
    measures: Sequence[str],
    of_objects: dict[str, Fraction],
    regions: pd.Series | None = None,
) -> list[Comparison]:
    """`regions` says, by image, which part of it was counted, if that is not the same for all."""
    shares, images = fractions(counts) | of_objects, counts["image"]
    places = pd.DataFrame({"image": images, "condition": "all images", "sample": images})
    if design.condition:
        places["condition"] = images.map(joined_names(design.columns[design.condition]))
    if design.sample:
        sample = images.map(design.columns[design.sample])
        places["sample"] = sample.mask(sample == "", images)
    time_label, places["time"] = _times(counts, design)

    found = []
    for measure in measures:
        rows = places
        if measure in shares:
            part, whole = shares[measure]
        else:
            part, whole = counts[measure], pd.Series(1, counts.index)
            if regions is not None:  # unlike a share, a count grows with the area
                rows = rows.assign(condition=rows["condition"] + " · " + images.map(regions))
        rows = rows.assign(part=part, whole=whole, value=part / whole.where(whole != 0))
        if len(rows := rows.dropna()):
            found.append(Comparison(measure, time_label, rows, *_by_sample(rows, design)))
    return found


def _times(counts: pd.DataFrame, design: Design) -> tuple[str, pd.Series | int]:
    if "t" in counts:
        t = counts["t"].fillna(0)  # a single picture is a first time point
        if "time_min" not in counts or (counts["time_min"].isna() & (t > 0)).any():
            return "t", t
        # The intervals of one experiment's files differ by their clocks' jitter.
        minutes = counts["time_min"].fillna(0)
        usual = minutes.groupby(t).transform("median")
        return "time_min", minutes.mask(np.isclose(minutes, usual, rtol=0.02), usual)
    if design.time:
        return design.time, counts["image"].map(design.times(design.time))
    return "", 0


def _by_sample(rows: pd.DataFrame, design: Design) -> tuple[pd.DataFrame, pd.DataFrame]:
    levels = [rows[key] for key in ("condition", "time", "sample")]
    samples = pool((rows["part"], rows["whole"]), levels).rename("value").reset_index()
    values = samples.groupby(["condition", "time"])["value"]
    conditions = values.agg(samples="size", value="mean", sd="std", sem="sem")
    conditions.insert(1, "images", rows.groupby(["condition", "time"]).size())
    lines = rows["image"].map(design.lines).groupby(rows["condition"]).min()
    order = sorted(lines.index, key=lambda name: (lines[name], _natural(name)))
    return samples, conditions.reindex(order, level="condition").reset_index()


def _natural(text: str) -> list[str | float]:
    """So that 2 µM comes before 10 µM."""
    pieces = re.split(r"(\d+(?:\.\d+)?)", text.casefold())
    return [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def joined_names(table: pd.DataFrame) -> pd.Series:
    """Each row's texts as one."""
    names = [" · ".join(filter(None, dict.fromkeys(row))) or "none" for row in table.to_numpy()]
    return pd.Series(names, table.index, str)


def conditions_table(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """A row for each measure, condition and time point."""
    tables = [each.conditions.assign(measure=each.measure) for each in comparisons]
    time = comparisons[0].time_label
    table = pd.concat(tables, ignore_index=True).rename(columns={"value": "mean", "time": time})
    first = ["measure", "condition", *filter(None, [time])]
    return table[[*first, "samples", "images", "mean", "sd", "sem"]]
