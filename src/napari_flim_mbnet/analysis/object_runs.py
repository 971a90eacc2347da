"""What is measured: some objects as runs, so that an image and a slide's tile are alike."""

from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.core.rle import LABEL, NO_RUNS, intersect, relabel, to_runs
from napari_flim_mbnet.core.segmentation import Segmentation


class ObjectRuns(NamedTuple):
    """Runs are in raster order and in the whole image's coordinates."""

    runs: np.ndarray
    """Labels count from 1, without gaps."""
    classes: np.ndarray
    """Each object's class name."""
    scores: np.ndarray
    class_names: tuple[str, ...] = ()
    """All that the objects could have."""
    parts: np.ndarray = NO_RUNS
    """Runs whose labels count from 1 through `part_names`. They may reach past the objects."""
    part_names: tuple[str, ...] = ()
    part_kinds: tuple[tuple[int, ...], ...] = ()
    """As `Parts.kinds`."""
    neighbours: np.ndarray | None = NO_RUNS
    """The runs of the other objects nearby, or None if those are unknown."""

    @classmethod
    def of(cls, found: Segmentation, axes: str, corner: tuple[int, ...] = (0,) * 4) -> "ObjectRuns":
        """The objects of labels with these axes, whose first pixel lies at (t, z, y, x)."""
        names = found.class_names
        runs = to_runs(found.labels, axes, corner)
        objects = cls(runs, np.array(names)[found.classes], found.scores, names)
        if not (parts := found.parts):
            return objects
        part_runs = to_runs(parts.labels, axes, corner)
        return objects._replace(parts=part_runs, part_names=parts.names, part_kinds=parts.kinds)

    def select(self, chosen: np.ndarray) -> "ObjectRuns":
        """Those for which `chosen` is true, numbered anew. The others become neighbours."""
        if chosen.all():
            return self
        runs = relabel(self.runs, np.cumsum(chosen) * chosen)
        neighbours = self.neighbours
        if neighbours is not None:
            neighbours = np.concatenate([neighbours, self.runs[~chosen[self.runs[:, LABEL] - 1]]])
        return self._replace(
            runs=runs,
            classes=self.classes[chosen],
            scores=self.scores[chosen],
            neighbours=neighbours,
        )

    def part(self, index: int) -> np.ndarray:
        """The runs of one part, with their objects' labels."""
        return intersect(self.runs, self.parts[self.parts[:, LABEL] == index + 1])[0]

    def class_runs(self, class_names: tuple[str, ...]) -> np.ndarray:
        """Runs of `Segmentation.class_map`, whose labels count from 1 through `class_names`."""
        values = 1 + (self.classes[:, None] == class_names).argmax(axis=1)
        layers = [relabel(self.runs, values)]
        if class_names[: len(self.part_names)] == self.part_names:
            for outer, *inner in self.part_kinds:
                layers += [relabel(self.part(i), (values == outer + 1) * (i + 1)) for i in inner]
        return np.concatenate(layers)
