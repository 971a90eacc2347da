"""`flim-mbnet evaluate`."""

import math
import sys
from argparse import Namespace

from napari_flim_mbnet.cli.bars import progress_bar
from napari_flim_mbnet.cli.flags import Verbs, add_verb


def register(verbs: Verbs) -> None:
    parser = add_verb(verbs, "evaluate", "Score a run against the truth.", _evaluate)
    parser.add_argument("out", metavar="OUT", help="the folder that `run` wrote")
    parser.add_argument(
        "--truth",
        required=True,
        metavar="DIR_OR_CSV",
        help="masks named after the images, or a table of counts, boxes or classes",
    )


def _evaluate(options: Namespace) -> None:
    from napari_flim_mbnet.workflows.evaluate import evaluate

    with progress_bar() as progress:
        scores, unscored = evaluate(options.out, options.truth, progress)
    if unscored:
        print(f"Not scored, for want of a truth: {', '.join(unscored)}", file=sys.stderr)
    for name, value in scores.items():
        print(f"{name:<25} {'n/a' if math.isnan(value) else round(value, 4)}")
