"""`flim-mbnet run`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from napari_flim_mbnet.cli import flags
from napari_flim_mbnet.cli.bars import progress_bar
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.settings.batch import BatchSettings
from napari_flim_mbnet.settings.counting import CountSettings
from napari_flim_mbnet.settings.images import ImageSettings

if TYPE_CHECKING:
    from napari_flim_mbnet.workflows.run import RunResult


def register(verbs: flags.Verbs) -> None:
    parser = flags.add_verb(verbs, "run", "Count the objects of some images.", _run)
    flags.add_model(parser, "a model file, a project that napari saved")
    flags.add_images(parser)
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="a folder")
    parser.add_argument(
        "--classifier", metavar="MODEL", help="drops artifacts, and gives the objects their classes"
    )
    parser.add_argument(
        "--object-diameter",
        type=float,
        metavar="PIXELS",
        help="for an MBnet, if the objects have another size than it was trained on",
    )
    parser.add_argument(
        "--children",
        metavar="MODEL",
        help="finds objects inside the objects, such as foci in nuclei",
    )
    parser.add_argument(
        "--children-channels",
        nargs="+",
        default=(),
        metavar="CHANNEL",
        help="for that model; by default, the channels that it learned from",
    )
    flags.add_settings(parser, CountSettings, "which objects count, and what is measured")
    flags.add_settings(parser, BatchSettings, "the batch")


def _count(options: Namespace, progress: Progress) -> "RunResult":
    settings = flags.read_settings(options, BatchSettings)

    from napari_flim_mbnet.io.models import load_model
    from napari_flim_mbnet.pipeline.kinds import load_classifier
    from napari_flim_mbnet.project.file_format import PROJECT_SUFFIX
    from napari_flim_mbnet.workflows.run import run

    classifier = load_classifier(options.classifier) if options.classifier else None
    if not options.model.lower().endswith(PROJECT_SUFFIX):
        return run(
            load_model(options.model),
            flags.read_images(options),
            options.output,
            progress,
            diameter=options.object_diameter,
            classifier=classifier,
            children=load_model(options.children) if options.children else None,
            children_channels=options.children_channels,
            counting=flags.read_settings(options, CountSettings),
            settings=settings,
        )

    from napari_flim_mbnet.pipeline.predictor import Pipeline
    from napari_flim_mbnet.project.run import run_project
    from napari_flim_mbnet.project.storage import load_project

    project = load_project(Path(options.model))
    setup = project.setup
    if options.object_diameter and setup.pipeline:
        Pipeline(setup.pipeline.model, options.object_diameter)  # refuses what it cannot take
    setup = setup.changed(
        reading=flags.read_settings(options, ImageSettings, setup.reading),
        counting=flags.read_settings(options, CountSettings, setup.counting),
        diameter=options.object_diameter or setup.diameter,
    )
    if classifier:
        setup = setup.changed(models=setup.models_with(classifier), checked=True)
    project.replace_setup(setup)
    if options.children or options.children_channels:
        model = load_model(options.children) if options.children else None
        project.set_children(model, tuple(options.children_channels))
    return run_project(project, options.images, options.output, progress, settings)


def _run(options: Namespace) -> None:
    with progress_bar() as progress:
        batch = _count(options, progress)
    for warning in batch.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    for path in batch.set_aside:
        print(f"warning: An earlier result had been edited. It is now {path}", file=sys.stderr)
    if batch.earlier:
        print(f"The results of the run before are kept in {batch.earlier}", file=sys.stderr)
    for name, difference in batch.unlike.items():
        print(
            f"warning: {name} is unlike the training images ({difference}). Check its labels.",
            file=sys.stderr,
        )
    kept = f", {batch.reused} of them in an earlier run" if batch.reused else ""
    print(
        f"Counted {batch.counts['count'].sum()} object(s) in {batch.counts['image'].nunique()} "
        f"image(s){kept}. See {Path(options.output, 'counts.csv')}"
    )
    if batch.failures:
        *others, last = batch.failures.values()
        for error in others:
            print(f"error: {error}", file=sys.stderr)
        listing = Path(options.output, "failures.csv")
        raise InputError(f"{last} ({len(batch.failures)} image(s) failed; see {listing})")
