"""`flim-mbnet run`."""

import sys
from argparse import Namespace
from pathlib import Path

from napari_flim_mbnet.cli import flags
from napari_flim_mbnet.cli.bars import progress_bar
from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.settings.batch import BatchSettings
from napari_flim_mbnet.settings.counting import CountSettings


def register(verbs: flags.Verbs) -> None:
    parser = flags.add_verb(verbs, "run", "Count the objects of some images.", _run)
    flags.add_model(parser)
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
    flags.add_settings(parser, CountSettings, "which objects count")
    flags.add_settings(parser, BatchSettings, "the batch")


def _run(options: Namespace) -> None:
    from napari_flim_mbnet.io.models import load_model
    from napari_flim_mbnet.workflows.batch import run

    counting = flags.read_settings(options, CountSettings)
    settings = flags.read_settings(options, BatchSettings)
    model, classifier = load_model(options.model), None
    if options.classifier:
        from napari_flim_mbnet.workflows.train_classifier import load_classifier

        classifier = load_classifier(options.classifier)
    with progress_bar() as progress:
        batch = run(
            model,
            flags.read_images(options),
            options.output,
            progress,
            diameter=options.object_diameter,
            classifier=classifier,
            counting=counting,
            settings=settings,
        )
    for path in batch.set_aside:
        print(f"warning: An earlier result had been edited. It is now {path}", file=sys.stderr)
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
