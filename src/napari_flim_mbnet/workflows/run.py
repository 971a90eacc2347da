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
from napari_flim_mbnet.batch.report.methods import RunDescription
from napari_flim_mbnet.batch.sources import Source, describe_run
from napari_flim_mbnet.batch.tables.design import Design
from napari_flim_mbnet.batch.tables.summary import Summary, summary_files
from napari_flim_mbnet.batch.tasks import Job
from napari_flim_mbnet.batch.workplace import Stopped
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.io.atomic import FileInUseError, WriteError
from napari_flim_mbnet.io.folders import Images, find_images
from napari_flim_mbnet.io.results import PASSED_OVER, PRODUCTS, product_file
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
    warnings: list[str]
    """Sentences on what the images' files or the sample sheet lack."""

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
    children: Model | Pipeline | None = None,
    children_channels: Sequence[str | int] = (),
    counting: CountSettings | None = None,
    settings: BatchSettings | None = None,
    amendments: Mapping[str, CountAnnotations] | None = None,
    extras: Sequence[str] = (),
) -> RunResult:
    """Count the images of a file, folder or glob. One that fails does not stop the others.

    `diameter` and `classifier` are as in `segment`. `children` finds the objects inside the
    model's, in `children_channels` or else in those that it learned from. `amendments` are
    corrections and regions, by image name. `extras` names further files that the caller will write
    in `out`. Results in `out` that still hold are kept, so the same call resumes a run that was
    cancelled or killed.
    """
    pipeline, files = Pipeline(model, diameter, classifier), find_images(images)
    counting, settings = counting or CountSettings(), settings or BatchSettings()
    amended = {name: drawn for name, drawn in (amendments or {}).items() if name in files}
    added = sorted({name for drawn in amended.values() for name in drawn.corrections.class_names})
    classes = tuple(dict.fromkeys((*pipeline.class_names, *added)))
    children = Pipeline(children) if isinstance(children, Model) else children
    channels = tuple(map(str, children_channels))
    if channels and not children:
        raise InputError("Channels for children were given, but no model for them. Give one.")
    products = _products(settings, len(classes) > 1, children is not None)
    design = Design.of(files, counting, settings)
    passed_over = files.passed_over
    inputs = [path for file in files.values() for path in file.paths]
    if settings.scheduler:  # its workers have other working directories
        files = find_images({n: replace(f, path=f.path.absolute()) for n, f in files.items()})
    about = describe_run(pipeline, classes, counting, settings, children)
    if children:
        about["children"]["options"]["channels"] = channels
    common, sources = json.dumps([about, products]), []
    for done, (name, file) in enumerate(files.items()):
        progress(0, len(files), f"Looking at file {done + 1}")
        sources.append(Source.of(name, file, amended.get(name, _UNAMENDED), common))
    about["options"] |= settings.model_dump(include={"exports", "group_by", "compare"})
    about["options"] |= {"factor": counting.factor, "unit": design.unit}
    planned = [product_file(product, name) for name in files for product in products]
    regions = bool(counting.regions) or any(drawn.regions for drawn in amended.values())
    planned += summary_files(design, products, regions) + [PASSED_OVER] * bool(passed_over)

    with _explained(out), open_executor(settings) as executor, open_manifest(Path(out)) as manifest:
        keys = {source.key for source in sources}
        manifest.begin(about, keys, planned, extras, inputs, progress)
        left = [source for source in sources if source.name not in manifest.entries]
        few, version = len(left) < 2 * executor.workers, about["version"]
        job = Job(
            pipeline, classes, counting, settings.tile, products, manifest.place, version, few
        )
        job = replace(job, children=children, children_channels=channels)
        errors = Dispatcher(job, executor, settings, manifest, progress).count(left)
        failures = {name: errors[name] for name in files if name in errors}
        entries = [manifest.entries[name] for name in files if name not in errors]
        progress(len(files), len(files), "Writing the tables")
        corrected = [
            n
            for n, annotations in amended.items()
            if annotations.regions or not annotations.corrections.empty
        ]
        checked = [
            name for name, annotations in amended.items() if annotations.corrections.complete
        ]
        described = RunDescription(files, pipeline, children, counting, design, corrected, checked)
        summary = Summary(entries, failures, classes, described, settings, manifest)
        manifest.finish(entries, *summary.draft(products, passed_over))
    unlike = {entry.name: entry.unlike for entry in entries if entry.unlike}
    return RunResult(
        summary.counts,
        failures,
        unlike,
        len(files) - len(left),
        manifest.set_aside,
        manifest.earlier,
        summary.warnings,
    )


def _products(settings: BatchSettings, classes: bool, children: bool) -> tuple[str, ...]:
    """What is written for each image."""
    wanted = {
        "labels": True,
        "classes": classes,
        "children": children,
        "children-table": children,
        "previews": settings.contact_sheet,
        "overlays-svg": "overlays" in settings.exports,
    }
    return tuple(name for name in PRODUCTS if wanted.get(name, name in settings.exports))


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
