"""`flim-mbnet demo`."""

from argparse import Namespace
from pathlib import Path

from napari_flim_mbnet.cli.bars import progress_bar
from napari_flim_mbnet.cli.flags import Verbs, add_verb


def register(verbs: Verbs) -> None:
    parser = add_verb(verbs, "demo", "Count the nuclei of a sample micrograph.", _demo)
    parser.add_argument("-o", "--output", default="demo-output", metavar="OUT", help="a folder")


def _demo(options: Namespace) -> None:
    from napari_flim_mbnet.workflows.demo import demo

    with progress_bar() as progress:
        batch = demo(options.output, progress)
    print(
        f"Counted {batch.counts['count'].sum()} nuclei. See {Path(options.output, 'overlay.png')}"
    )
