"""`flim-mbnet export`."""

from argparse import Namespace

from napari_flim_mbnet.cli.flags import Verbs, add_model, add_verb


def register(verbs: Verbs) -> None:
    parser = add_verb(verbs, "export", "Write an MBnet's network as ONNX.", _export)
    add_model(parser)
    parser.add_argument(
        "-o", "--output", required=True, metavar="FILE.onnx", help="the file to write"
    )


def _export(options: Namespace) -> None:
    from napari_flim_mbnet.io.models import load_model
    from napari_flim_mbnet.workflows.train_mbnet import export

    export(load_model(options.model), options.output)
    print(f"Saved {options.output}")
