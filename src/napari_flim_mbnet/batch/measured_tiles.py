"""What one tile adds to a batch's results, and how it waits on disk for the image's other tiles."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.analysis.assay import Assay
from napari_flim_mbnet.analysis.measurements import Columns
from napari_flim_mbnet.analysis.object_runs import ObjectRuns
from napari_flim_mbnet.batch.workplace import Spill
from napari_flim_mbnet.core.rle import NO_RUNS, ROW, Z, relabel
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.pipeline.fragments import Fragments
from napari_flim_mbnet.pipeline.tiles import TileResult

Fetch = Callable[[], np.ndarray]
"""Gives an array each time that it is needed, so that a slide's are not all held."""

_TABLES = ("objects", "children", "sums", "numbered")


class MeasuredTile(NamedTuple):
    """A tile's objects that count. They keep the labels that they have in the tile."""

    runs: Mapping[str, Fetch]
    """For the images `labels`, `classes` and `children`, sorted by plane and row."""
    objects: Columns
    children: Columns
    sums: Columns
    numbered: Columns
    """How many `labels` and `children` the tile numbered, whether they count or not."""
    doubt: float
    fragments: Fragments
    saliency: Fetch | None

    @classmethod
    def of(
        cls, found: TileResult, objects: ObjectRuns, children: ObjectRuns | None, assay: Assay
    ) -> "MeasuredTile":
        tally = assay.tally(objects, objects.class_names, children)
        runs = {"labels": _only(objects, tally.objects), "classes": NO_RUNS, "children": NO_RUNS}
        numbered = {"labels": np.array(len(objects.scores)), "children": np.array(0)}
        if len(objects.class_names) > 1:
            classes = objects._replace(runs=runs["labels"]).class_runs(objects.class_names)
            runs["classes"] = classes[np.lexsort(classes.T[[ROW, Z]])]
        if children is not None:
            runs["children"] = _only(children, tally.children)
            numbered["children"] = np.array(len(children.scores))
        return cls(
            {name: array.view for name, array in runs.items()},
            *(tally.objects, tally.children, tally.sums, numbered),
            found.doubt,
            found.fragments,
            None if found.saliency is None else found.saliency.view,
        )

    def save(self, spill: Spill, tile: int) -> None:
        if self.saliency:
            with replacing(spill.path / f"{tile}.npy") as file:
                np.save(file, self.saliency())
        runs = {name: fetch() for name, fetch in self.runs.items()}
        tables = {name: getattr(self, name) for name in _TABLES}
        tables["fragments"] = self.fragments._asdict()
        tables["lengths"] = {name: np.array(len(array)) for name, array in runs.items()}
        arrays = {"doubt": np.array(self.doubt)}
        for name, table in tables.items():  # a column's own name may be no good in a zip file
            arrays[name] = np.array(list(table), str)
            arrays |= {f"{name}{index}": column for index, column in enumerate(table.values())}
        spill.save(tile, np.concatenate(list(runs.values())), arrays)

    @classmethod
    def load(cls, spill: Spill, tile: int) -> "MeasuredTile":
        saved, saliency = spill.arrays(tile), spill.path / f"{tile}.npy"

        def table(name: str) -> Columns:
            return {column: saved[f"{name}{i}"] for i, column in enumerate(saved[name].tolist())}

        runs, start = {}, 0
        for name, length in table("lengths").items():
            runs[name] = partial(_saved_runs, spill, tile, slice(start, start + int(length)))
            start += int(length)
        objects, children, sums, numbered = map(table, _TABLES)
        return cls(
            *(runs, objects, children, sums, numbered),
            float(saved["doubt"]),
            Fragments(**table("fragments")),
            partial(np.load, saliency, mmap_mode="r") if saliency.exists() else None,
        )


def _only(objects: ObjectRuns, table: Columns) -> np.ndarray:
    """The runs of the objects in a table."""
    if len(table["label"]) == len(objects.scores):
        return objects.runs
    labels = np.zeros(len(objects.scores), int)
    labels[table["label"] - 1] = table["label"]
    return relabel(objects.runs, labels)


def _saved_runs(spill: Spill, tile: int, some: slice) -> np.ndarray:
    return spill.runs(tile)[some]
