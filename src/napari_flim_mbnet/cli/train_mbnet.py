"""`flim-mbnet train mbnet`."""

from argparse import Namespace

from napari_flim_mbnet.cli import flags
from napari_flim_mbnet.cli.bars import progress_bar
from napari_flim_mbnet.settings.mbnet import MbnetSettings


def register(kinds: flags.Verbs) -> None:
    parser = flags.add_verb(kinds, "mbnet", "Train an MBnet from masks or a teacher.", _train)
    flags.add_images(parser)
    source = parser.add_mutually_exclusive_group(required=True)
    flags.add_masks(source, required=False)
    source.add_argument("--teacher", metavar="MODEL", help="a model that labels the images")
    flags.add_model_output(parser)
    parser.add_argument("--from", dest="start", metavar="MODEL", help="an MBnet to start from")
    flags.add_settings(parser, MbnetSettings)


def _train(options: Namespace) -> None:
    settings = flags.read_settings(options, MbnetSettings)

    from napari_flim_mbnet.io.labels.masks import read_masked
    from napari_flim_mbnet.io.models import load_model, save_model
    from napari_flim_mbnet.workflows.distil import distil
    from napari_flim_mbnet.workflows.train_mbnet import label_with, train_mbnet

    start = load_model(options.start) if options.start else None
    with progress_bar() as progress:
        if options.teacher:
            masked = label_with(load_model(options.teacher), flags.read_images(options), progress)
            distillation = distil(masked, settings, start, progress)
            model = distillation.model
        else:
            masked = list(read_masked(flags.read_images(options), options.masks).values())
            model = train_mbnet(masked, settings, start, progress)
    save_model(model, options.output)
    print(
        f"Trained on {len(masked)} image(s), with {model.parameters:,} parameters. "
        f"Saved {options.output}"
    )
    if options.teacher:
        print(distillation)
