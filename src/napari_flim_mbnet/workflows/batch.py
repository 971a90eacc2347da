"""Apply a model to files, and write the results."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.io.atomic import WriteError
from napari_flim_mbnet.io.folders import Images, find_images
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.io.ledger import Ledger, open_ledger
from napari_flim_mbnet.io.models import Model, checksum
from napari_flim_mbnet.io.results import product_file
from napari_flim_mbnet.io.workplace import Stopped
from napari_flim_mbnet.objects.amendments import Amendments
from napari_flim_mbnet.progress import Progress, silent
from napari_flim_mbnet.settings.batch import BatchSettings
from napari_flim_mbnet.settings.counting import CountSettings
from napari_flim_mbnet.workflows import tasks
from napari_flim_mbnet.workflows.field import Recipe
from napari_flim_mbnet.workflows.groups import group_of
from napari_flim_mbnet.workflows.pools import Lost, Pool, open_pool
from napari_flim_mbnet.workflows.room import Room
from napari_flim_mbnet.workflows.summary import Summary, summary_files
from napari_flim_mbnet.workflows.tasks import Drafted, Failure, Job, Part, Plan, Source

_READERS = 1  # threads beside the computing ones, which read and write meanwhile
_UNAMENDED = Amendments()


@dataclass(frozen=True)
class Batch:
    """It unpacks as `counts, failures`."""

    counts: pd.DataFrame
    failures: dict[str, str]
    """The error of each image that could not be counted."""
    unlike: dict[str, str]
    """The images that differ from all that the model learned from, and in what."""
    reused: int
    """The number of images whose results an earlier run had left."""
    set_aside: list[Path]
    """Where earlier results that someone had edited were moved."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self.counts, self.failures))


def run(
    model: Model,
    images: Images,
    out: str | Path,
    progress: Progress = silent,
    *,
    diameter: float | None = None,
    classifier: Model | None = None,
    counting: CountSettings | None = None,
    settings: BatchSettings | None = None,
    amendments: Mapping[str, Amendments] | None = None,
    extras: Sequence[str] = (),
) -> Batch:
    """Count the images of a file, folder or glob. One that fails does not stop the others.

    `diameter` and `classifier` are as in `segment`. `amendments` are corrections and regions, by
    image name. `extras` names further files that the caller will write in `out`. Results in `out`
    that still hold are kept, so the same call resumes a run that was cancelled or killed.
    """
    recipe, files = Recipe(model, diameter, classifier), find_images(images)
    counting, settings = counting or CountSettings(), settings or BatchSettings()
    amended = {name: own for name, own in (amendments or {}).items() if name in files}
    added = sorted({name for own in amended.values() for name in own.corrections.class_names})
    classes = tuple(dict.fromkeys((*recipe.class_names, *added)))
    products = ("labels", *["classes"] * (len(classes) > 1), *sorted(set(settings.exports)))
    paths = {name: file.path for name, file in files.items()}
    groups = group_of(paths, settings.group_by) if settings.group_by else None
    if settings.scheduler:  # its workers have other working directories
        files = {name: replace(file, path=file.path.absolute()) for name, file in files.items()}
    about = _about(recipe, classes, counting, settings)
    common, sources = json.dumps([about, products]), []
    for done, (name, file) in enumerate(files.items()):
        progress(0, len(files), f"Looking at file {done + 1}")
        sources.append(_source(name, file, amended.get(name, _UNAMENDED), common))
    about["options"] |= {"exports": settings.exports, "group_by": settings.group_by}
    planned = [product_file(product, name) for name in files for product in products]
    planned += summary_files(any(own.regions for own in amended.values()), groups is not None)

    try:
        with open_pool(settings) as pool, open_ledger(Path(out)) as ledger:
            keys = {source.key for source in sources}
            ledger.begin(about, keys, planned, extras, paths.values(), progress)
            left = [source for source in sources if source.name not in ledger.entries]
            few = len(left) < 2 * pool.workers
            job = Job(
                recipe,
                classes,
                counting,
                settings.tile,
                products,
                ledger.place,
                about["version"],
                few,
            )
            if not settings.scheduler:
                job = replace(job, turn=threading.Semaphore(pool.workers))
                job = job if settings.workers else replace(job, room=Room().hold)
            errors = _Counter(job, pool, ledger, progress).count(left)
            failures = {name: errors[name] for name in files if name in errors}
            entries = [ledger.entries[name] for name in files if name not in errors]
            progress(len(files), len(files), "Writing the tables")
            summary = Summary.of(entries, failures, classes, groups)
            corrected = [n for n, own in amended.items() if own.corrections.classes or own.regions]
            ledger.finish(entries, summary.draft(ledger, files, recipe, counting, corrected))
    except WriteError as error:
        cause = getattr(error.__cause__, "strerror", None) or error.__cause__ or error
        raise WriteError(
            f"{out} cannot be written: {cause}. Free some space and run the same command again, "
            "which goes on where this one stopped, or choose another folder."
        ) from error
    except Stopped:
        raise InputError(
            f"A worker cannot see {Path(out).absolute()}. Keep it, and the images, on a file "
            "system that all workers share."
        ) from None
    unlike = {entry.name: entry.unlike for entry in entries if entry.unlike}
    return Batch(summary.counts, failures, unlike, len(files) - len(left), ledger.set_aside)


def _about(
    recipe: Recipe, classes: Sequence[str], counting: CountSettings, settings: BatchSettings
) -> dict[str, Any]:
    """All that the results depend on, beside each image's own file and amendments."""

    def describe(model: Model) -> dict[str, Any]:
        return {"kind": model.kind, "checksum": checksum(model), "classes": model.class_names}

    about = {
        "version": tasks.own_version(),
        "classes": classes,
        "model": describe(recipe.model),
        "settings": recipe.model.settings.model_dump(mode="json"),
        "options": {"object_diameter": recipe.diameter, "tile": settings.tile}
        | counting.model_dump(mode="json"),
    }
    if checker := recipe.classifier:
        own = checker.settings.model_dump(mode="json")
        about["classifier"] = describe(checker) | {"settings": own}
    return about


def _source(name: str, file: ImageFile, amendments: Amendments, common: str) -> Source:
    # A copy can keep a file's size and date, but not the time at which its entry last changed.
    changed = file.path.stat().st_ctime_ns if file.path.exists() else None
    fingerprint = file.fingerprint()
    own = name, str(file.path.resolve()), changed, fingerprint, amendments.model_dump_json()
    key = hashlib.sha256(ascii((common, *own)).encode()).hexdigest()[:32]
    return Source(name, file, amendments, fingerprint, key)


class _Counter:
    """Hands out the tasks, and puts each image's results in place as they come."""

    def __init__(self, job: Job, pool: Pool, ledger: Ledger, progress: Progress) -> None:
        self._job, self._pool, self._ledger, self._progress = job, pool, ledger, progress
        self._failures: dict[str, str] = {}
        self._plans: list[Plan] = []

    def count(self, sources: Sequence[Source]) -> dict[str, str]:
        """Returns the error of each image that failed."""
        pool, reused = self._pool, len(self._ledger.entries)
        self._map(tasks.count_image, sources, pool.workers + _READERS, reused, "{}")
        for first in range(0, len(self._plans), pool.tile_workers):
            plans = self._plans[first : first + pool.tile_workers]  # one for each to assemble
            parts = [
                Part(plan.source, number, t, tile, plan.surveys[t])
                for plan in plans
                for number, (t, tile) in enumerate(plan.parts)
            ]
            left = [p for p in parts if not self._job.place.tiles(p.source.key).has(p.number)]
            done = len(parts) - len(left)
            self._map(tasks.count_part, left, pool.tile_workers, done, "{}, in parts")
            whole = [plan for plan in plans if plan.source.name not in self._failures]
            self._map(tasks.assemble, whole, pool.tile_workers, 0, "Writing {}")
        return self._failures

    def _map(self, task: Callable, items: Sequence, threads: int, done: int, text: str) -> None:
        sources = [item if isinstance(item, Source) else item.source for item in items]
        total, last = done + len(items), 0

        def pulse() -> None:
            self._progress(done, total, text.format(sources[last].name))

        def report(index: int, result: object) -> None:
            nonlocal done, last
            done, last = done + 1, index
            self._take(sources[index], result)

        attempt, stop = partial(tasks.attempt, task), self._job.place.stop
        self._pool.map(attempt, self._job, items, threads, report, pulse, stop)

    def _take(self, source: Source, result: object) -> None:
        if isinstance(result, Drafted):
            self._ledger.add(*result)
        elif isinstance(result, Plan):
            self._plans.append(result)
        elif isinstance(result, Failure):
            self._failures.setdefault(source.name, result.error)
        elif isinstance(result, Lost):
            self._failures[source.name] = (
                f"{source.file.path} took down every worker that tried it. Give the workers more "
                "memory, or use smaller tiles."
            )
