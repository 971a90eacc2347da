"""What a batch's workers do: count an image or a tile, and draft an image's files."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from napari_flim_mbnet.analysis.assay import Assay
from napari_flim_mbnet.batch.image_results import Drafted, ImageResults
from napari_flim_mbnet.batch.measured_tiles import MeasuredTile
from napari_flim_mbnet.batch.sources import Source, own_version
from napari_flim_mbnet.batch.workplace import Stopped, Workplace
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.rle import T
from napari_flim_mbnet.io.atomic import WriteError
from napari_flim_mbnet.io.results import (
    PROGRAM,
    product_file,
)
from napari_flim_mbnet.pipeline.model_input import with_channels_of
from napari_flim_mbnet.pipeline.predictor import Pipeline, Predictor, Window
from napari_flim_mbnet.pipeline.stated_size import with_checked_pixel_size
from napari_flim_mbnet.pipeline.tiles import (
    Room,
    TileResult,
    find_children,
    plan_tiles,
    with_seams_joined,
    work_tile,
)
from napari_flim_mbnet.settings.counting import CountSettings

_MOST_AT_ONE_GO = 2**25  # pixels of an image whose tiles one worker takes in turn
_LONGEST = 255  # bytes in a file's name
_OPENING = threading.Lock()


class Plan(NamedTuple):
    """An image whose tiles and time points are spread over the workers."""

    source: Source
    tiles: list[tuple[int, Window]]
    """Each with its time point."""
    unlike: str
    statistics: list[Any]
    """For each time point, if it has several tiles."""


class TileTask(NamedTuple):
    source: Source
    number: int
    t: int
    tile: Window
    statistics: Any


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
    children: Pipeline | None = None
    children_channels: tuple[str, ...] = ()
    turn: AbstractContextManager = field(default_factory=nullcontext)
    """Held while computing, so that further threads only read and write."""
    room: Room = nullcontext
    """Bounds the memory of a spread image's tiles."""
    opened: OrderedDict[str, "OpenImage"] = field(default_factory=OrderedDict)

    def open(self, source: Source) -> "OpenImage":
        """Open an image once for all its tiles."""
        with _OPENING:
            if source.key not in self.opened:
                while len(self.opened) > 1:
                    self.opened.popitem(last=False)
                self.opened[source.key] = OpenImage(self, source, source.file.read())
            return self.opened[source.key]


class OpenImage:
    """An image of a batch, with what its tiles share. It has a predictor for each time point."""

    def __init__(self, job: Job, source: Source, image: Image) -> None:
        if not job.pipeline.diameter:  # a false pixel size must reach no measurement either
            image = with_checked_pixel_size(job.pipeline.model, image)
        self._job, self._source, self.image = job, source, image
        annotations, times = source.amendments, range(image.length("T"))
        self.predictors = [
            Predictor(job.pipeline, image, t, annotations.corrections) for t in times
        ]
        self._child_predictors = []
        if job.children:
            stained, corrections = (
                image.choose(job.children_channels),
                annotations.child_corrections,
            )
            self._child_predictors = [
                Predictor(job.children, stained, t, corrections) for t in times
            ]

    @cached_property
    def _assay(self) -> Assay:
        regions, imaged = self._source.amendments.regions, self.predictors[0].imaged
        return Assay(self.image, self._job.counting, regions, imaged)

    def count(self, t: int, tile: Window, room: Room = nullcontext) -> MeasuredTile:
        job = self._job
        # A neighbour up to two ring widths away takes pixels from an object's ring.
        surroundings, with_saliency = 2 * job.counting.ring, "saliency" in job.products
        found = work_tile(
            self.predictors[t],
            tile,
            with_saliency=with_saliency,
            progress=job.place.check,
            room=room,
            surroundings=surroundings,
        )
        job.place.check()
        return self._measure(found, room)

    def _measure(self, found: TileResult, room: Room = nullcontext) -> MeasuredTile:
        job, children = self._job, None
        if job.children:
            predictor = self._child_predictors[found.runs[0, T] if len(found.runs) else 0]
            inside = find_children(predictor, found.runs, job.tile, job.place.check, room)
            children = inside.objects(job.children)
        objects = found.objects(job.pipeline)._replace(class_names=job.class_names)
        return MeasuredTile.of(found, objects, children, self._assay)

    def draft(self, plan: Plan, tiles: Iterable[MeasuredTile]) -> Drafted:
        """Write the image's files in the workplace, from its tiles in the plan's order."""
        job, per_frame = self._job, len(plan.tiles) // self.image.length("T")
        shown = with_channels_of(job.pipeline.model, self.image)
        names = job.class_names, job.children.class_names if job.children else ()
        results = ImageResults(self._source, shown, self._assay, job.place, job.products, *names)
        joined = with_seams_joined(tiles, per_frame, attrgetter("fragments"), self._measure)
        return results.draft(joined, plan.tiles, plan.unlike)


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
    """Count an image, or plan its tiles if it is better spread over the workers."""
    if any(len(Path(product_file(p, source.name)).name.encode()) > _LONGEST for p in job.products):
        raise InputError(f"{source.file.path} has too long a name for its results. Shorten it.")
    image = source.file.read()
    with job.turn:
        opened = OpenImage(job, source, image)
        predictors = opened.predictors
        windows = plan_tiles(predictors[0], job.tile)
        tiles = list(product(range(len(predictors)), windows))
        plan = Plan(source, tiles, predictors[0].domain_shift(), [])
        if len(tiles) > 1 and (job.spread or prod(image.grid) > _MOST_AT_ONE_GO):
            for predictor in predictors:
                job.place.check()
                plan.statistics.append(predictor.statistics if len(windows) > 1 else None)
            return plan
        measured = [opened.count(t, tile) for t, tile in tiles]
    return opened.draft(plan, measured)


def count_tile(job: Job, task: TileTask) -> None:
    opened = job.open(task.source)
    if task.statistics is not None:
        opened.predictors[task.t].statistics = task.statistics
    measured = opened.count(task.t, task.tile, job.room)
    task.source.check_unchanged()
    job.place.check()
    measured.save(job.place.tiles(task.source.key), task.number)


def assemble(job: Job, plan: Plan) -> Drafted:
    spill = job.place.tiles(plan.source.key)
    tiles = (MeasuredTile.load(spill, number) for number in range(len(plan.tiles)))
    return job.open(plan.source).draft(plan, tiles)
