"""What a batch's workers do: count an image or a tile, and draft an image's files."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_flim_mbnet.analysis.assay import Assay
from napari_flim_mbnet.batch.measured_tiles import MeasuredTile, PaintedLabels, TileLabels
from napari_flim_mbnet.batch.sources import Source, own_version
from napari_flim_mbnet.batch.workplace import Stopped, Workplace
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.rle import NO_RUNS, relabel
from napari_flim_mbnet.io.atomic import WriteError, writing
from napari_flim_mbnet.io.results import (
    PRODUCTS,
    PROGRAM,
    Columns,
    ResultEntry,
    file_checksum,
    product_file,
)
from napari_flim_mbnet.io.writers.geojson import write_geojson
from napari_flim_mbnet.io.writers.label_files import write_labels
from napari_flim_mbnet.io.writers.rois import write_rois
from napari_flim_mbnet.io.writers.rows import columns_of
from napari_flim_mbnet.pipeline.predictor import Pipeline, Predictor, Window
from napari_flim_mbnet.pipeline.tiles import TileResult, plan_tiles, with_seams_joined, work_tile
from napari_flim_mbnet.settings.counting import CountSettings

_MOST_AT_ONE_GO = 2**25  # pixels of an image whose tiles one worker takes in turn
_LONGEST = 255  # bytes in a file's name
_OUTLINES = {"rois": write_rois, "geojson": write_geojson}
_OPENING = threading.Lock()


class Plan(NamedTuple):
    """An image whose tiles and time points are spread over the workers."""

    source: Source
    parts: list[tuple[int, Window]]
    unlike: str
    statistics: list[Any]
    """For each time point, if it has several tiles."""


class TileTask(NamedTuple):
    source: Source
    number: int
    t: int
    tile: Window
    statistics: Any


class Drafted(NamedTuple):
    entry: ResultEntry
    drafts: dict[str, Path]
    rows: Path


class Failure(NamedTuple):
    error: str


@dataclass(frozen=True)
class Job:
    """What all tasks of a batch share."""

    pipeline: Pipeline
    class_names: tuple[str, ...]
    counting: CountSettings
    tile: int | None
    products: tuple[str, ...]
    place: Workplace
    version: str
    spread: bool
    """Whether there are so few images that even a small one's tiles should be spread."""
    turn: AbstractContextManager = field(default_factory=nullcontext)
    """Held while computing, so that further threads only read and write."""
    room: Callable[[float], AbstractContextManager] = nullcontext
    """Bounds the memory of a spread image's tiles."""
    opened: OrderedDict[str, list[Predictor]] = field(default_factory=OrderedDict)

    def fields(self, source: Source, image: Image) -> list[Predictor]:
        """One for each time point."""
        corrections = source.amendments.corrections
        return [Predictor(self.pipeline, image, t, corrections) for t in range(image.length("T"))]

    def open(self, source: Source) -> list[Predictor]:
        """Open an image once for all its tiles."""
        with _OPENING:
            if source.key not in self.opened:
                while len(self.opened) > 1:
                    self.opened.popitem(last=False)
                self.opened[source.key] = self.fields(source, source.file.read())
            return self.opened[source.key]

    def assay(self, source: Source, image: Image) -> Assay:
        return Assay(image, self.counting, source.amendments.regions)

    def share(self, source: Source, image: Image, piece: TileResult) -> MeasuredTile:
        return MeasuredTile.of(piece, source.name, self.assay(source, image), self.class_names)


def attempt(task: Callable[[Job, Any], Any], job: Job, item: Source | TileTask | Plan) -> Any:
    """Run a task. Whatever goes wrong fails only its image, unless it would fail all others too."""
    source = item if isinstance(item, Source) else item.source
    job.place.check()
    if own_version() != job.version:
        raise InputError(
            f"A worker has version {own_version()} of {PROGRAM}, but this is {job.version}. "
            "Install the same one on all machines."
        )
    try:
        return task(job, item)
    except (Stopped, WriteError):
        raise
    except InputError as error:
        return Failure(str(error))
    except Exception as error:
        cause = ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])
        return Failure(
            f"{source.file.path} could not be counted ({cause}). Check the file, and that there "
            "is memory enough. If both are fine, report this as a bug."
        )


def count_image(job: Job, source: Source) -> Drafted | Plan:
    """Count an image, or plan its parts if it is better spread over the workers."""
    if any(len(Path(product_file(p, source.name)).name.encode()) > _LONGEST for p in job.products):
        raise InputError(f"{source.file.path} has too long a name for its results. Shorten it.")
    image = source.file.read()
    with job.turn:
        fields = job.fields(source, image)
        tiles = plan_tiles(fields[0], job.tile)
        plan = Plan(source, list(product(range(len(fields)), tiles)), fields[0].domain_shift(), [])
        if len(plan.parts) > 1 and (job.spread or prod(image.grid) > _MOST_AT_ONE_GO):
            for own in fields:
                job.place.check()
                plan.statistics.append(own.statistics if len(tiles) > 1 else None)
            return plan
        pieces = (work_tile(fields[t], tile, progress=job.place.check) for t, tile in plan.parts)
        shares = []
        for piece in pieces:
            job.place.check()
            shares.append(job.share(source, image, piece))
    return _draft(job, plan, image, ((share, share.runs.view) for share in shares))


def count_part(job: Job, part: TileTask) -> None:
    source, own = part.source, job.open(part.source)[part.t]
    if part.statistics is not None:
        own.statistics = part.statistics
    piece = work_tile(own, part.tile, progress=job.place.check, room=job.room)
    share = job.share(source, own.image, piece)
    source.check_unchanged()
    job.place.check()
    share.save(job.place.tiles(source.key), part.number)


def assemble(job: Job, plan: Plan) -> Drafted:
    spill, numbers = job.place.tiles(plan.source.key), range(len(plan.parts))
    shares = ((MeasuredTile.load(spill, number), partial(spill.runs, number)) for number in numbers)
    return _draft(job, plan, job.open(plan.source)[0].image, shares)


Shares = Iterable[tuple[MeasuredTile, Callable[[], np.ndarray]]]
"""Each with a way to get its runs again, so that they need not be held."""


def _with_joined(job: Job, plan: Plan, image: Image, shares: Shares) -> Iterator:
    """The shares, and after each time point's, one of the objects that its tiles share."""

    def measured(joined: TileResult) -> tuple[MeasuredTile, Callable[[], np.ndarray]]:
        share = job.share(plan.source, image, joined)
        return share, share.runs.view

    tiles = len(plan.parts) // image.length("T")
    return with_seams_joined(shares, tiles, lambda pair: pair[0].fragments, measured)


def _draft(job: Job, plan: Plan, image: Image, shares: Shares) -> Drafted:
    source, rows = plan.source, job.place.draft()
    layers, tables, offset, doubt = [], [], 0, 0.0
    sums: dict[str, np.ndarray] = {}
    with writing(rows), rows.open("wb") as file:
        for share, runs in _with_joined(job, plan, image, shares):
            job.place.check()
            share.table["label"] += offset
            file.write(share.rows % tuple(share.table["label"].tolist()))
            if len(share.runs):
                layers.append(TileLabels.of(share, runs, offset))
            if _OUTLINES.keys() & job.products:
                tables.append(pd.DataFrame(share.table))
            offset += len(share.kinds)
            sums = {name: sums.get(name, 0) + totals for name, totals in share.sums.items()}
            doubt += share.doubt / len(plan.parts)

    drafts = {}
    for kind in job.products:
        drafts[product_file(kind, source.name)] = path = job.place.draft(PRODUCTS[kind])
        if kind in _OUTLINES:
            every = [NO_RUNS, *(relabel(layer.runs(), layer.labels) for layer in layers)]
            _OUTLINES[kind](np.concatenate(every), pd.concat(tables, ignore_index=True), path)
        else:
            labels = PaintedLabels(
                layers, image.grid, image.grid_axes, job.place.check, kind == "classes"
            )
            write_labels(labels, path, image.pixel_size, image.z_step, image.grid_axes)
    source.check_unchanged()
    counts, regions = map(_plain, job.assay(source, image).rules.tables(sums))
    entry = ResultEntry(
        name=source.name,
        key=source.key,
        files={name: file_checksum(path) for name, path in drafts.items()},
        counts=counts,
        regions=regions,
        doubt=doubt,
        unlike=plan.unlike,
        columns=columns_of(share.table),
        rows=file_checksum(rows),
    )
    return Drafted(entry, drafts, rows)


def _plain(columns: dict[str, np.ndarray]) -> Columns:
    """As JSON holds them, which has no NaN."""
    return {name: [v if v == v else None for v in own.tolist()] for name, own in columns.items()}
