"""`flim-mbnet run`."""

import sys
from argparse import Namespace
from pathlib import Path

from napari_flim_mbnet.cli import flags
from napari_flim_mbnet.cli.bars import progress_bar
from napari_flim_mbnet.errors import InputError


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


def _run(options: Namespace) -> None:
    from napari_flim_mbnet.io.models import load_model
    from napari_flim_mbnet.workflows.batch import run
    from napari_flim_mbnet.workflows.train_classifier import load_classifier

    model = load_model(options.model)
    classifier = load_classifier(options.classifier) if options.classifier else None
    with progress_bar() as progress:
        counts, failures = run(
            model,
            flags.read_images(options),
            options.output,
            progress,
            diameter=options.object_diameter,
            classifier=classifier,
        )
    print(
        f"Counted {counts['count'].sum()} object(s) in {len(counts)} image(s). "
        f"See {Path(options.output, 'counts.csv')}"
    )
    if failures:
        *others, last = failures.values()
        for error in others:
            print(f"error: {error}", file=sys.stderr)
        listing = Path(options.output, "failures.csv")
        raise InputError(f"{last} ({len(failures)} image(s) failed; see {listing})")
