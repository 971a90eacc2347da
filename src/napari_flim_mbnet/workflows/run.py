"""Apply a model to files, and write the results."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.batch.dispatch import Dispatcher, open_executor
from napari_flim_mbnet.batch.manifest import open_manifest
from napari_flim_mbnet.batch.sources import Source, describe_run
from napari_flim_mbnet.batch.tables.groups import group_of
from napari_flim_mbnet.batch.tables.summary import Summary, summary_files
from napari_flim_mbnet.batch.tasks import Job
from napari_flim_mbnet.batch.workplace import Stopped
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.io.atomic import FileInUseError, WriteError
from napari_flim_mbnet.io.folders import Images, find_images
from napari_flim_mbnet.io.results import PASSED_OVER, product_file
from napari_flim_mbnet.io.tables import write_table
from napari_flim_mbnet.pipeline.predictor import Pipeline
from napari_flim_mbnet.settings.batch import BatchSettings
from napari_flim_mbnet.settings.counting import CountSettings

_UNAMENDED = CountAnnotations()


@dataclass(frozen=True)
class RunResult:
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
    earlier: Path | None
    """The folder that holds the results of the run before, if this run did not replace them all."""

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
    amendments: Mapping[str, CountAnnotations] | None = None,
    extras: Sequence[str] = (),
) -> RunResult:
    """Count the images of a file, folder or glob. One that fails does not stop the others.

    `diameter` and `classifier` are as in `segment`. `amendments` are corrections and regions, by
    image name. `extras` names further files that the caller will write in `out`. Results in `out`
    that still hold are kept, so the same call resumes a run that was cancelled or killed.
    """
    pipeline, files = Pipeline(model, diameter, classifier), find_images(images)
    counting, settings = counting or CountSettings(), settings or BatchSettings()
    amended = {name: own for name, own in (amendments or {}).items() if name in files}
    added = sorted({name for own in amended.values() for name in own.corrections.class_names})
    classes = tuple(dict.fromkeys((*pipeline.class_names, *added)))
    products = ("labels", *["classes"] * (len(classes) > 1), *sorted(set(settings.exports)))
    paths = {name: file.path for name, file in files.items()}
    groups = group_of(paths, settings.group_by) if settings.group_by else None
    passed_over = files.passed_over
    inputs = [path for file in files.values() for path in file.paths]
    if settings.scheduler:  # its workers have other working directories
        files = find_images({n: replace(f, path=f.path.absolute()) for n, f in files.items()})
    about = describe_run(pipeline, classes, counting, settings)
    common, sources = json.dumps([about, products]), []
    for done, (name, file) in enumerate(files.items()):
        progress(0, len(files), f"Looking at file {done + 1}")
        sources.append(Source.of(name, file, amended.get(name, _UNAMENDED), common))
    about["options"] |= {"exports": settings.exports, "group_by": settings.group_by}
    planned = [product_file(product, name) for name in files for product in products]
    planned += summary_files(any(own.regions for own in amended.values()), groups is not None)
    planned += [PASSED_OVER] if passed_over else []

    with _explained(out), open_executor(settings) as executor, open_manifest(Path(out)) as manifest:
        keys = {source.key for source in sources}
        manifest.begin(about, keys, planned, extras, inputs, progress)
        left = [source for source in sources if source.name not in manifest.entries]
        few, version = len(left) < 2 * executor.workers, about["version"]
        job = Job(
            pipeline, classes, counting, settings.tile, products, manifest.place, version, few
        )
        errors = Dispatcher(job, executor, settings, manifest, progress).count(left)
        failures = {name: errors[name] for name in files if name in errors}
        entries = [manifest.entries[name] for name in files if name not in errors]
        progress(len(files), len(files), "Writing the tables")
        summary = Summary.of(entries, failures, classes, groups)
        corrected = [n for n, own in amended.items() if own.corrections.classes or own.regions]
        drafts = summary.draft(manifest, files, pipeline, counting, corrected)
        if passed_over:
            drafts[PASSED_OVER] = manifest.place.draft()
            _write_passed_over(passed_over, drafts[PASSED_OVER])
        manifest.finish(entries, drafts)
    unlike = {entry.name: entry.unlike for entry in entries if entry.unlike}
    return RunResult(
        summary.counts,
        failures,
        unlike,
        len(files) - len(left),
        manifest.set_aside,
        manifest.earlier,
    )


def _write_passed_over(reasons: Mapping[Path, str], path: Path) -> None:
    names = [str(file).encode(errors="replace").decode() for file in reasons]
    write_table(pd.DataFrame({"file": names, "reason": list(reasons.values())}), path)


@contextmanager
def _explained(out: str | Path) -> Iterator[None]:
    """Speak of the user's folder, and not of the hidden file in it at which something failed."""
    try:
        yield
    except FileInUseError:
        raise
    except WriteError as error:
        cause = getattr(error.__cause__, "strerror", None) or error.__cause__ or error
        raise WriteError(
            f"{out} cannot be written: {cause}. Free some space and run the same command again, "
            "which goes on where this one stopped, or choose another folder."
        ) from error
    except Stopped:
        raise InputError(
            f"A worker cannot see {Path(out).absolute()}. Keep it, and the images, on a file "
            "system that all workers share, and let only one run write to it."
        ) from None
