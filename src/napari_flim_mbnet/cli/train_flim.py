"""`flim-mbnet train flim`."""

from argparse import Namespace

from napari_flim_mbnet.cli import flags
from napari_flim_mbnet.cli.bars import progress_bar
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.settings.flim import FlimSettings


def register(kinds: flags.Verbs) -> None:
    summary = "Learn a FLIM network from markers, and tune it on masks."
    parser = flags.add_verb(kinds, "flim", summary, _train_flim)
    flags.add_images(parser)
    flags.add_markers(parser, required=False)
    flags.add_masks(parser, required=False)
    parser.add_argument(
        "--partly-labelled",
        action="store_true",
        help="the masks outline only some of the objects, so 0 means unknown",
    )
    flags.add_model_output(parser)
    flags.add_settings(parser, FlimSettings)


def _train_flim(options: Namespace) -> None:
    settings = flags.read_settings(options, FlimSettings)
    if not (options.markers or options.masks):
        raise InputError("There is nothing to learn from. Give --markers, --masks, or both.")
    if options.partly_labelled and not options.masks:
        raise InputError("--partly-labelled describes masks. Give them with --masks.")

    from napari_flim_mbnet.flim.model import FlimModel
    from napari_flim_mbnet.io.models import save_model
    from napari_flim_mbnet.workflows.train import learn
    from napari_flim_mbnet.workflows.tune import read_evidence, tune

    evidence = read_evidence(
        flags.read_images(options),
        options.markers,
        options.masks,
        options.partly_labelled,
        settings.class_names,
    )
    model: FlimModel
    with progress_bar() as progress:
        if options.masks:
            model, quality, outcome = tune(list(evidence.values()), settings, progress)
        else:
            model = learn(list(evidence.values()), settings, progress)
    save_model(model, options.output)
    print(
        f"Learned {', '.join(model.class_names)} from {len(evidence)} image(s), "
        f"with {model.parameters:,} parameters. Saved {options.output}"
    )
    if options.masks:
        print(outcome, quality)
