"""What one tile adds to a batch's results, and the label image that all of them make."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.analysis.assay import Assay
from napari_flim_mbnet.analysis.measurements import Columns
from napari_flim_mbnet.analysis.objects import Objects
from napari_flim_mbnet.batch.workplace import Spill
from napari_flim_mbnet.core.lazy import LazyArray
from napari_flim_mbnet.core.rle import ROW, START, STOP, T, Z, paint, relabel
from napari_flim_mbnet.io.writers.rows import unnumbered_rows
from napari_flim_mbnet.pipeline.fragments import Fragments
from napari_flim_mbnet.pipeline.tiles import TileResult


class MeasuredTile(NamedTuple):
    """A tile's objects that count. They keep the labels that they have in their piece."""

    runs: np.ndarray
    table: np.ndarray
    """A structured array."""
    rows: bytes
    """The table as `unnumbered_rows`."""
    sums: Columns
    kinds: np.ndarray
    """For every object of the piece, counted or not, its value in the class map."""
    doubt: float
    fragments: Fragments

    @classmethod
    def of(
        cls, piece: TileResult, name: str, assay: Assay, class_names: Sequence[str]
    ) -> "MeasuredTile":
        objects = Objects(piece.runs, piece.classes, piece.scores)
        columns, keep, counted, _, sums = assay.tally(objects, class_names)
        table = np.empty(keep.sum(), [(column, values.dtype) for column, values in counted.items()])
        for column, values in counted.items():
            table[column] = values
        return cls(
            piece.runs if keep.all() else relabel(piece.runs, columns["label"] * keep),
            table,
            unnumbered_rows(name, table),
            sums,
            1 + (columns["class"][:, None] == class_names).argmax(axis=1).astype(np.uint16),
            piece.doubt,
            piece.fragments,
        )

    def save(self, spill: Spill, tile: int) -> None:
        arrays = {"table": self.table, "kinds": self.kinds, "doubt": self.doubt}
        arrays |= {f"sum of {name}": totals for name, totals in self.sums.items()}
        rows = np.frombuffer(self.rows, np.uint8)
        spill.save(tile, self.runs, {**arrays, "rows": rows, **self.fragments._asdict()})

    @classmethod
    def load(cls, spill: Spill, tile: int) -> "MeasuredTile":
        own = spill.arrays(tile)
        fragments = Fragments(*(own[name] for name in Fragments._fields))
        rows, doubt = own["rows"].tobytes(), float(own["doubt"])
        sums = {name[7:]: totals for name, totals in own.items() if name.startswith("sum of ")}
        return cls(spill.runs(tile), own["table"], rows, sums, own["kinds"], doubt, fragments)


class TileLabels(NamedTuple):
    """What is needed to paint a share."""

    runs: Callable[[], np.ndarray]
    box: tuple[int, int, int, int, int]
    """Its time point, and the top, bottom, left and right of all its runs."""
    offset: int
    """The number of objects in the shares before it."""
    kinds: np.ndarray

    @classmethod
    def of(cls, share: MeasuredTile, runs: Callable[[], np.ndarray], offset: int) -> "TileLabels":
        rows, starts, stops = (share.runs[:, column] for column in (ROW, START, STOP))
        box = share.runs[0, T], rows.min(), rows.max() + 1, starts.min(), stops.max()
        return cls(runs, box, offset, share.kinds)

    @property
    def labels(self) -> np.ndarray:
        """Those of its objects in the whole image."""
        return np.arange(len(self.kinds)) + self.offset + 1


class PaintedLabels(LazyArray):
    """An image's labels, or its class map, painted only where they are read."""

    def __init__(
        self,
        layers: Sequence[TileLabels],
        grid: tuple[int, ...],
        axes: str,
        check: Callable[[], None],
        classes: bool = False,
    ) -> None:
        self._layers, self._axes, self._check, self._classes = layers, axes, check, classes
        self._boxes = np.array([layer.box for layer in layers]).reshape(-1, 5).T
        highest = layers[-1].labels[-1] if layers and not classes else 0
        self.shape, self.dtype = grid, np.dtype(np.uint16 if highest < 2**16 else np.uint32)

    def read(self, window: tuple[range, ...]) -> np.ndarray:
        self._check()
        named = dict(zip(self._axes, window, strict=True))
        times, planes, rows, columns = full = tuple(named.get(a, range(1)) for a in "TZYX")
        out = np.zeros([len(part) for part in full], self.dtype)
        t, top, bottom, left, right = self._boxes
        seen = (t >= times.start) & (t < times.stop) & (top < rows.stop) & (bottom > rows.start)
        for index in np.flatnonzero(seen & (left < columns.stop) & (right > columns.start)):
            layer = self._layers[index]
            runs = layer.runs()
            first, last = (
                bisect_left(runs, end, key=lambda run: (run[Z], run[ROW]))
                for end in ((planes.start, rows.start), (planes.stop - 1, rows.stop))
            )
            paint(runs[first:last], full, out, layer.kinds if self._classes else layer.labels)
        return out.reshape([len(part) for part in window])
