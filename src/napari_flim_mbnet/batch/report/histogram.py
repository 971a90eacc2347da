"""The histogram of the counts, in percent of its frame.

Every report has it, so it is drawn without matplotlib, whose import would double a small run.
"""

from typing import NamedTuple

import numpy as np

_MOST_BARS = 24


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
