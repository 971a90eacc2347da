"""The frame of an image: its four sides, and the edge of any part of it that was not imaged."""

from functools import cached_property

import numpy as np

from napari_flim_mbnet.core.rle import LABEL, ROW, START, STOP, T, Z, intersect, to_runs
from napari_flim_mbnet.preprocessing.imaged_area import ImagedArea

FAR_SIDES = ((1, 0), (0, 1))
"""One step down, and one to the right."""
ALL_SIDES = (*FAR_SIDES, (-1, 0), (0, -1))


class Frame:
    def __init__(self, shape: tuple[int, int], imaged: ImagedArea | None = None) -> None:
        self.imaged = imaged or ImagedArea(tuple(map(range, shape)), shape)

    @cached_property
    def _inside(self) -> np.ndarray:
        step, (height, width) = self.imaged.step, self.imaged.shape
        coarse = to_runs(self.imaged.overview)
        runs = np.tile(coarse, (step, 1))
        runs[:, ROW:LABEL] *= step
        runs[:, ROW] += np.arange(step, dtype=np.int32).repeat(len(coarse))
        runs[:, STOP] = runs[:, STOP].clip(max=width)
        runs = runs[runs[:, ROW] < height]
        return runs[np.argsort(runs[:, ROW], kind="stable")]

    def imaged_part(self, runs: np.ndarray) -> np.ndarray:
        """Of runs in the first plane."""
        return runs if self.imaged.is_whole else intersect(runs, self._inside)[0]

    def beside_gaps(
        self, runs: np.ndarray, count: int, sides: tuple[tuple[int, int], ...] = ALL_SIDES
    ) -> np.ndarray:
        """Whether each object borders on what was not imaged. A slide's gaps are too rough."""
        found = np.zeros(count, bool)
        if self.imaged.is_whole or self.imaged.step > 1:
            return found
        gaps = to_runs(~self.imaged.overview)
        for down, right in sides:
            moved = runs + np.array([0, 0, down, right, right, 0], np.int32)
            moved[:, [T, Z]] = 0
            moved[:, START] = moved[:, START].clip(0)
            moved = moved[(moved[:, ROW] >= 0) & (moved[:, START] < moved[:, STOP])]
            found[intersect(moved, gaps)[0][:, LABEL] - 1] = True
        return found
