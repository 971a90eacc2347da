"""`flim-mbnet train classifier`."""

import sys
from argparse import Namespace
from pathlib import Path

from napari_flim_mbnet.cli import flags
from napari_flim_mbnet.cli.bars import progress_bar
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.settings.classifier import ClassifierSettings
from napari_flim_mbnet.settings.images import ImageSettings


def register(kinds: flags.Verbs) -> None:
    summary = "Train a classifier from boxes, or from a sub-folder of pictures for each class."
    parser = flags.add_verb(kinds, "classifier", summary, _train)
    flags.add_images(parser)
    parser.add_argument("--boxes", metavar="CSV", help="a table of image,class,xmin,ymin,xmax,ymax")
    flags.add_model_output(parser)
    parser.add_argument(
        "--from",
        dest="start",
        metavar="MODEL",
        help="a classifier to add a round to; its settings hold unless others are given",
    )
    parser.add_argument(
        "--folds", type=int, metavar="N", help="also cross-validate, which trains N times more"
    )
    parser.add_argument(
        "--report", metavar="DIR", help="a folder for the cross-validation's tables and ROC curves"
    )
    flags.add_settings(parser, ClassifierSettings)


def _train(options: Namespace) -> None:
    if options.report and options.folds is None:
        raise InputError(f"There is nothing to write to {options.report}. Add --folds 5.")

    from napari_flim_mbnet.io.models import save_model
    from napari_flim_mbnet.pipeline.kinds import load_classifier
    from napari_flim_mbnet.workflows.cross_validate import cross_validate
    from napari_flim_mbnet.workflows.labelled import read_labelled
    from napari_flim_mbnet.workflows.train_classifier import train_classifier

    start = load_classifier(options.start) if options.start else None
    base = start.settings if start and not options.preset else None
    settings = flags.read_settings(options, ClassifierSettings, base)
    flags.read_images(options)  # says what was found
    labelled = read_labelled(
        options.images,
        options.boxes,
        lambda note: print(f"Left out: {note}", file=sys.stderr),
        flags.read_settings(options, ImageSettings),
    )
    if options.folds is not None:
        with progress_bar() as progress:
            validation = cross_validate(labelled, settings, options.folds, start, progress)
        for table in (validation.folds, validation.classes):
            print(table.round(3).to_string(index=False, na_rep="n/a"), end="\n\n")
        print(f"Cross-validated accuracy: {validation.accuracy:.4f}")
        if options.report:
            validation.save(options.report)

    with progress_bar() as progress:
        model = train_classifier(labelled, settings, start, progress)
    added, worse = model.rounds_since(start)
    print(*added, sep="\n")
    if start and worse:
        output = Path(options.output)
        if output.exists() and output.samefile(options.start):
            raise InputError(
                f"This round made things worse, so {output} was not replaced. "
                "Check the new examples' classes, or save the round under another name."
            )
        print(
            f"warning: this round made things worse. Check its examples, or keep {options.start}.",
            file=sys.stderr,
        )
    save_model(model, options.output)
    print(f"Learned {', '.join(model.class_names)}. Saved {options.output}")
