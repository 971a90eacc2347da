"""The geometry of the report's charts, in percent of their frames, so that any width fits."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_MOST_BARS, _MOST_STRIPS, _MOST_DOTS, _MOST_POINTS = 24, 48, 100, 400


class Axis(NamedTuple):
    """A scale of whole numbers."""

    low: int
    high: int
    step: int

    @classmethod
    def over(cls, low: float, high: float, parts: int = 5) -> "Axis":
        """With a step of 1, 2 or 5 times a power of ten."""
        rough = max((high - low) / parts, 1)
        steps = np.array([1, 2, 5, 10]) * 10 ** int(np.log10(rough))
        step = int(steps[steps >= rough][0])
        first = int(low // step) * step
        return cls(first, max(int(-(-high // step)) * step, first + step), step)

    def at(self, values: np.ndarray | float) -> np.ndarray:
        return np.round(100 * (np.asarray(values, float) - self.low) / (self.high - self.low), 2)

    @property
    def ticks(self) -> dict[int, float]:
        return {tick: float(self.at(tick)) for tick in range(self.low, self.high + 1, self.step)}


def histogram(counts: np.ndarray) -> dict:
    """Bars that each hold the same number of whole counts."""
    counts = counts.round().astype(int)
    most = int(np.clip(2 * np.sqrt(len(counts)), 8, _MOST_BARS))
    bins = Axis.over(counts.min(), counts.max() + 1, most)
    heights = np.bincount((counts - bins.low) // bins.step)
    y, width, single = Axis.over(0, heights.max(), 4), 100 / len(heights), bins.step == 1
    bars = []
    for index, height in enumerate(heights):
        first = bins.low + index * bins.step
        span = f"{first:,}" if single else f"{first:,} to {first + bins.step - 1:,}"
        bars.append((index * width, y.at(height), f"{span}: {height:,} image(s)"))
    places = range(0, len(heights) + (not single), -(-len(heights) // 6))
    ticks = {bins.low + index * bins.step: (index + single / 2) * width for index in places}
    return {"bars": bars, "width": width, "x": ticks, "y": y.ticks}


def course(counts: pd.DataFrame) -> dict:
    """The mean count at each time point, in a band from the lowest to the highest."""
    over_time = counts["count"].groupby(counts["t"].fillna(0)).agg(["mean", "min", "max"])
    x, y = Axis.over(0, over_time.index.max()), Axis.over(0, over_time["max"].max(), 4)
    some = over_time.iloc[:: -(-len(over_time) // _MOST_POINTS)]
    mean, low, high = (
        [f"{a:g},{100 - b:g}" for a, b in zip(x.at(some.index), y.at(some[name]), strict=True)]
        for name in some
    )
    return {"line": " ".join(mean), "band": " ".join(low + high[::-1]), "x": x.ticks, "y": y.ticks}


def strips(images: pd.DataFrame) -> dict:
    """For each group, its images' counts as dots, and their mean and standard deviation."""
    x, rows = Axis.over(0, images["count"].max(), 4), []
    groups = images.groupby("group", sort=False)["count"]
    for name in list(groups.groups)[:_MOST_STRIPS]:
        counts = np.sort(groups.get_group(name).to_numpy())
        mean, deviation = counts.mean(), counts.std(ddof=len(counts) > 1)
        # Even ranks keep the extremes, and steps of the golden ratio keep equal counts apart.
        some = counts[np.linspace(0, len(counts) - 1, min(len(counts), _MOST_DOTS)).astype(int)]
        heights = (20 + 60 * ((0.5 + 0.618 * np.arange(len(some))) % 1)).round()
        marks = x.at(mean + deviation * np.array([-1, 0, 1])).clip(0, 100)
        rows.append((name, len(counts), list(zip(x.at(some), heights, strict=True)), *marks))
    return {"rows": rows, "x": x.ticks, "left_out": groups.ngroups - len(rows)}
