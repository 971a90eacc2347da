"""`flim-mbnet search`."""

from argparse import Namespace

from napari_flim_mbnet.cli import flags
from napari_flim_mbnet.cli.bars import progress_bar
from napari_flim_mbnet.settings.flim import FlimSettings, GridSettings


def register(verbs: flags.Verbs) -> None:
    summary = "With masks: find the best FLIM architecture, or the best training images."
    parser = flags.add_verb(verbs, "search", summary, _search)
    parser.add_argument("what", choices=["architecture", "images"], help="what to choose")
    flags.add_images(parser)
    flags.add_markers(parser)
    flags.add_masks(parser)
    flags.add_model_output(parser)
    flags.add_settings(parser, GridSettings)
    flags.add_settings(parser, FlimSettings)


def _search(options: Namespace) -> None:
    settings = flags.read_settings(options, FlimSettings)
    grid = flags.read_settings(options, GridSettings)

    from napari_flim_mbnet.io.labels.masks import read_masked
    from napari_flim_mbnet.io.models import save_model
    from napari_flim_mbnet.workflows.search import search_architecture, select_images
    from napari_flim_mbnet.workflows.train import read_marked

    marked = read_marked(flags.read_images(options), options.markers, settings.class_names)
    masked = read_masked(flags.read_images(options), options.masks)
    with progress_bar() as progress:
        if options.what == "architecture":
            best, trials = search_architecture(marked, masked, settings, grid, progress)
        else:
            best, trials = select_images(marked, masked, settings, progress)
    save_model(best, options.output)
    print(trials.round(3).to_string(index=False))
    print(f"Saved the best model as {options.output}")
