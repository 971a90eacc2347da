"""`flim-mbnet train`."""

from napari_flim_mbnet.cli import train_classifier, train_flim, train_mbnet
from napari_flim_mbnet.cli.flags import Verbs


def register(verbs: Verbs) -> None:
    parser = verbs.add_parser("train", help="Learn a model.")
    kinds = parser.add_subparsers(required=True, metavar="KIND")
    for kind in (train_flim, train_mbnet, train_classifier):
        kind.register(kinds)
