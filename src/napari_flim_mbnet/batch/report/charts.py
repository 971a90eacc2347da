"""The charts of a comparison, as SVG: by condition, over time, and on the plate."""

from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_flim_mbnet.batch.report.plotting import encode, new_figure
from napari_flim_mbnet.batch.tables.comparison import Comparison
from napari_flim_mbnet.batch.tables.totals import pool

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CONDITIONS, MOST_CURVES = 48, 10
_MOST_DOTS = 200  # of one condition
_LONGEST_NAME = 40  # characters
_WIDTH = 5.2  # inches
_TIME_LABELS = {"t": "time point", "time_min": "time (min)"}


def by_condition(comparison: Comparison, has_samples: bool) -> bytes:
    """A small dot for each image, a large one for each sample, and their mean and deviation."""
    conditions = comparison.conditions.head(MOST_CONDITIONS)
    with new_figure(_WIDTH, 1 + 0.42 * len(conditions), layout="constrained") as figure:
        axes = figure.subplots()
        names = list(conditions["condition"])
        if has_samples:
            _dots(axes, comparison.images, names, 0.6, s=9, color="0.6", gid="images")
        style = {"s": 42, "color": "C0", "edgecolor": "white", "alpha": 0.85, "gid": "samples"}
        _dots(axes, comparison.samples, names, 0.3 if has_samples else 0.6, **style)
        places, means = np.arange(len(names)), conditions["value"]
        axes.errorbar(means, places, xerr=conditions["sd"], fmt="|k", ms=18, lw=1, capsize=3)
        sizes = zip(names, conditions["samples"], strict=True)
        axes.set_yticks(places, [f"{_short(name)} (n = {size:,})" for name, size in sizes])
        axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=label(comparison.measure))
        if _nears_zero(comparison):
            axes.set_xlim(-0.02 * axes.get_xlim()[1])
        axes.grid(axis="x", color="0.9")
        axes.set_axisbelow(True)
        return encode(figure, "svg")


def _dots(axes: "Axes", table: pd.DataFrame, names: list[str], spread: float, **style: Any) -> None:
    across, down, groups = [], [], table.groupby("condition")["value"]
    for place, name in enumerate(names):
        values = np.sort(groups.get_group(name))
        # Even ranks keep the extremes, and steps of the golden ratio keep equal values apart.
        ranks = np.linspace(0, len(values) - 1, min(len(values), _MOST_DOTS)).astype(int)
        across.append(values[ranks])
        down.append(place + spread * ((0.5 + 0.618 * np.arange(len(ranks))) % 1 - 0.5))
    axes.scatter(np.concatenate(across), np.concatenate(down), **style)


def over_time(comparison: Comparison) -> bytes:
    """A line through each condition's means, in a band of its samples' standard deviation."""
    curves = list(comparison.conditions.groupby("condition", sort=False))[:MOST_CURVES]
    with new_figure(_WIDTH, 3.2, layout="constrained") as figure:
        axes, lines = figure.subplots(), []
        for name, curve in curves:
            time, mean, deviation = curve["time"], curve["value"], curve["sd"]
            (line,) = axes.plot(time, mean, marker="o" if len(curve) < 30 else None, ms=4)
            shade: dict[str, Any] = {"color": line.get_color(), "linewidth": 0}
            axes.fill_between(time, mean - deviation, mean + deviation, alpha=0.15, **shade)
            images = comparison.images[comparison.images["condition"] == name]
            if len(curve) < len(images) <= _MOST_DOTS:
                axes.scatter(images["time"], images["value"], s=8, alpha=0.5, **shade)
            lines.append(line)
        if len(curves) > 1:
            figure.legend(lines, [_short(name) for name, _ in curves], loc="outside right upper")
        time_label = _TIME_LABELS.get(comparison.time_label, comparison.time_label)
        axes.set(xlabel=time_label, ylabel=label(comparison.measure))
        if comparison.time_label == "t":
            axes.locator_params("x", integer=True)
        if _nears_zero(comparison):
            axes.set_ylim(0)
        return encode(figure, "svg")


def plate_map(rows: pd.DataFrame, measure: str, limits: tuple[float, float], title: str) -> bytes:
    """`rows` are some of `Comparison.images`, with a `well`. A plate has 96 wells, or else 384."""
    values = pool((rows["part"], rows["whole"]), [rows["well"]])
    down = np.array([ascii_uppercase.index(well[0]) for well in values.index])
    across = np.array([int(well[1:]) - 1 for well in values.index])
    height, width = (8, 12) if down.max() < 8 and across.max() < 12 else (16, 24)
    plate = np.full((height, width), np.nan)
    plate[down, across] = values
    with new_figure(_WIDTH, 3.3, layout="constrained") as figure:
        axes = figure.subplots()
        axes.set_facecolor("0.93")
        edges = np.arange(width + 1) - 0.5, np.arange(height + 1) - 0.5
        low, high = limits
        wells = axes.pcolormesh(*edges, plate, vmin=low, vmax=high, edgecolor="white", lw=0.8)
        axes.set_xticks(range(width), map(str, range(1, width + 1)))
        axes.set_yticks(range(height), ascii_uppercase[:height])
        axes.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=9 - width // 8)
        axes.spines[:].set_visible(False)
        axes.set(aspect="equal", ylim=(height - 0.5, -0.5), xlabel=_short(title))
        figure.colorbar(wells, label=label(measure), shrink=0.8)
        return encode(figure, "svg")


def label(column: str) -> str:
    """A column's name as an axis shows it."""
    for written, shown in (("mm2", "mm²"), ("mm3", "mm³"), ("um2", "µm²"), ("um3", "µm³")):
        column = column.replace(f"_{written}", f"_{shown}")
    return column.replace("_", " ")


def _nears_zero(comparison: Comparison) -> bool:
    """Then the axis starts at zero. Values that are all alike would be pressed together by it."""
    values = comparison.images["value"]
    return bool(0 <= values.min() <= values.max() / 2)


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
