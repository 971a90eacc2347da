"""`flim-mbnet suggest`."""

from argparse import Namespace

from napari_flim_mbnet.cli import flags
from napari_flim_mbnet.cli.bars import progress_bar


def register(verbs: flags.Verbs) -> None:
    parser = flags.add_verb(verbs, "suggest", "Say which image to mark next.", _suggest)
    flags.add_model(parser)
    flags.add_images(parser)
    flags.add_markers(parser, required=False)
    flags.add_masks(parser, required=False)


def _suggest(options: Namespace) -> None:
    from napari_flim_mbnet.io.models import load_model
    from napari_flim_mbnet.workflows.suggest import marked_names, suggest

    model = load_model(options.model)
    marked = marked_names(flags.read_images(options), options.markers) if options.markers else []
    with progress_bar() as progress:
        ranking = suggest(model, flags.read_images(options), options.masks, marked, progress)
    print(ranking.drop(columns="path").round(3).to_string(index=False, na_rep=""))
    print(f"Mark next: {ranking['path'][0]}")
