"""`flim-mbnet train flim`."""

from argparse import Namespace

from napari_flim_mbnet.cli import flags
from napari_flim_mbnet.cli.bars import progress_bar
from napari_flim_mbnet.settings.flim import FlimSettings


def register(kinds: flags.Verbs) -> None:
    parser = flags.add_verb(kinds, "flim", "Learn a FLIM network from markers.", _train_flim)
    flags.add_images(parser)
    flags.add_markers(parser)
    flags.add_model_output(parser)
    flags.add_settings(parser, FlimSettings)


def _train_flim(options: Namespace) -> None:
    settings = flags.read_settings(options, FlimSettings)

    from napari_flim_mbnet.io.models import save_model
    from napari_flim_mbnet.workflows.train import learn, read_marked

    marked = read_marked(flags.read_images(options), options.markers, settings.class_names)
    with progress_bar() as progress:
        model = learn(list(marked.values()), settings, progress)
    save_model(model, options.output)
    print(
        f"Learned {', '.join(model.class_names)} from {len(marked)} image(s), "
        f"with {model.parameters:,} parameters. Saved {options.output}"
    )
