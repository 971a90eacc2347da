"""Hand out a batch's tasks, and put each image's results in place as they come."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from napari_flim_mbnet.batch import tasks
from napari_flim_mbnet.batch.executor import Executor, Listener, Lost, ProcessExecutor
from napari_flim_mbnet.batch.manifest import RunManifest
from napari_flim_mbnet.batch.memory_budget import MemoryBudget
from napari_flim_mbnet.batch.sources import Source
from napari_flim_mbnet.batch.tasks import Drafted, Failure, Job, Plan, TileTask
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.settings.batch import BatchSettings

_READERS = 1  # threads beside the computing ones, which read and write meanwhile
_WORTH_PROCESSES = 300  # images; a process takes about two seconds to start


@contextmanager
def open_executor(settings: BatchSettings) -> Iterator[Executor]:
    if settings.scheduler:
        from napari_flim_mbnet.batch.cluster import connect  # Dask takes a second to import

        with connect(settings.scheduler) as cluster:
            yield cluster
    else:
        yield Executor(settings.workers)


class _Workers(NamedTuple):
    """Who runs one kind of task."""

    executor: Executor
    number: int
    job: Job


class Dispatcher:
    def __init__(
        self,
        job: Job,
        executor: Executor,
        settings: BatchSettings,
        manifest: RunManifest,
        progress: Progress,
    ) -> None:
        self._job, self._executor, self._settings = job, executor, settings
        self._manifest, self._progress = manifest, progress
        self._failures: dict[str, str] = {}
        self._plans: list[Plan] = []

    def count(self, sources: Sequence[Source]) -> dict[str, str]:
        """Returns the error of each image that failed."""
        reused = len(self._manifest.entries)
        self._map(tasks.count_image, sources, self._image_workers(len(sources)), reused, "{}")
        workers = self._tile_workers()
        for first in range(0, len(self._plans), workers.number):
            # So many large images at a time that each worker has one to assemble.
            self._count_in_tiles(self._plans[first : first + workers.number], workers)
        # A message may hold a path that is no valid text, which Linux allows.
        return {
            name: error.encode(errors="replace").decode() for name, error in self._failures.items()
        }

    def _image_workers(self, image_count: int) -> _Workers:
        executor, count = self._executor, self._executor.workers
        if self._settings.scheduler:
            return _Workers(executor, count, self._job)
        if count > 1 and image_count >= _WORTH_PROCESSES:
            return _Workers(ProcessExecutor(count), count, self._job)
        taking_turns = replace(self._job, turn=threading.Semaphore(count))
        return _Workers(executor, count + _READERS, taking_turns)

    def _tile_workers(self) -> _Workers:
        job = self._job
        if not (self._settings.scheduler or self._settings.workers):
            job = replace(job, room=MemoryBudget().hold)
        return _Workers(self._executor, self._executor.tile_workers, job)

    def _count_in_tiles(self, plans: Sequence[Plan], workers: _Workers) -> None:
        tiles = [
            TileTask(plan.source, number, t, tile, plan.statistics[t])
            for plan in plans
            for number, (t, tile) in enumerate(plan.tiles)
        ]
        saved = self._job.place.tiles
        left = [tile for tile in tiles if not saved(tile.source.key).has(tile.number)]
        self._map(tasks.count_tile, left, workers, len(tiles) - len(left), "{}, in parts")
        counted = [plan for plan in plans if plan.source.name not in self._failures]
        self._map(tasks.assemble, counted, workers, 0, "Writing {}")

    def _map(
        self, task: Callable, items: Sequence, workers: _Workers, done: int, message: str
    ) -> None:
        sources = [item if isinstance(item, Source) else item.source for item in items]
        total, latest = done + len(items), 0

        def pulse() -> None:
            self._progress(done, total, message.format(sources[latest].name))

        def report(index: int, result: object) -> None:
            nonlocal done, latest
            done, latest = done + 1, index
            self._take(sources[index], result)

        listener = Listener(report, pulse, self._job.place.stop)
        attempt = partial(tasks.attempt, task)
        workers.executor.map(attempt, workers.job, items, workers.number, listener)

    def _take(self, source: Source, result: object) -> None:
        if isinstance(result, Drafted):
            self._manifest.add(*result)
        elif isinstance(result, Plan):
            self._plans.append(result)
        elif isinstance(result, Failure):
            self._failures.setdefault(source.name, result.error)
        elif isinstance(result, Lost):
            self._failures[source.name] = (
                f"{source.file.path} took down every worker that tried it. Give the workers more "
                "memory, or use smaller tiles."
            )
