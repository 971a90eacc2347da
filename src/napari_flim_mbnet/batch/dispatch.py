"""Hand out a batch's tasks, and put each image's results in place as they come."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from napari_flim_mbnet.batch import tasks
from napari_flim_mbnet.batch.executor import Lost, Pool
from napari_flim_mbnet.batch.manifest import RunManifest
from napari_flim_mbnet.batch.sources import Source
from napari_flim_mbnet.batch.tasks import Drafted, Failure, Job, Plan, TileTask
from napari_flim_mbnet.core.progress import Progress

_READERS = 1  # threads beside the computing ones, which read and write meanwhile
_WORTH_PROCESSES = 300  # images; a process takes about two seconds to start


class Dispatcher:
    def __init__(self, job: Job, pool: Pool, manifest: RunManifest, progress: Progress) -> None:
        self._job, self._pool, self._manifest, self._progress = job, pool, manifest, progress
        self._failures: dict[str, str] = {}
        self._plans: list[Plan] = []

    def count(self, sources: Sequence[Source]) -> dict[str, str]:
        """Returns the error of each image that failed."""
        pool, reused = self._pool, len(self._manifest.entries)
        if type(pool) is Pool and pool.workers > 1 and len(sources) >= _WORTH_PROCESSES:
            from napari_flim_mbnet.batch.processes import Processes

            apart = (
                Processes(pool.workers),
                replace(self._job, turn=nullcontext(), room=nullcontext),
            )
            self._map(tasks.count_image, sources, pool.workers, reused, "{}", apart)
        else:
            self._map(tasks.count_image, sources, pool.workers + _READERS, reused, "{}")
        for first in range(0, len(self._plans), pool.tile_workers):
            plans = self._plans[first : first + pool.tile_workers]  # one for each to assemble
            parts = [
                TileTask(plan.source, number, t, tile, plan.statistics[t])
                for plan in plans
                for number, (t, tile) in enumerate(plan.parts)
            ]
            left = [p for p in parts if not self._job.place.tiles(p.source.key).has(p.number)]
            done = len(parts) - len(left)
            self._map(tasks.count_part, left, pool.tile_workers, done, "{}, in parts")
            whole = [plan for plan in plans if plan.source.name not in self._failures]
            self._map(tasks.assemble, whole, pool.tile_workers, 0, "Writing {}")
        # A message may hold a path that is no valid text, which Linux allows.
        return {n: own.encode(errors="replace").decode() for n, own in self._failures.items()}

    def _map(
        self,
        task: Callable,
        items: Sequence,
        threads: int,
        done: int,
        text: str,
        on: tuple[Pool, Job] | None = None,
    ) -> None:
        sources = [item if isinstance(item, Source) else item.source for item in items]
        total, last = done + len(items), 0

        def pulse() -> None:
            self._progress(done, total, text.format(sources[last].name))

        def report(index: int, result: object) -> None:
            nonlocal done, last
            done, last = done + 1, index
            self._take(sources[index], result)

        attempt, stop = partial(tasks.attempt, task), self._job.place.stop
        pool, job = on or (self._pool, self._job)
        pool.map(attempt, job, items, threads, report, pulse, stop)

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
