"""Flags derived from the settings, and the arguments that verbs share."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args, get_origin

from tqdm import tqdm

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.mbnet.ready import READY_MODELS
from napari_flim_mbnet.settings.base import Settings
from napari_flim_mbnet.settings.images import ImageSettings

if TYPE_CHECKING:
    from napari_flim_mbnet.io.folders.experiment import Experiment

Verbs = argparse._SubParsersAction
S = TypeVar("S", bound=Settings)


def add_verb(verbs: Verbs, name: str, summary: str, action: object) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = verbs.add_parser(name, help=summary, description=summary)
    parser.set_defaults(action=action)
    return parser


def add_model(parser: argparse.ArgumentParser, kinds: str = "a model file") -> None:
    ready = " or ".join(("cells", *READY_MODELS))
    parser.add_argument("model", metavar="MODEL", help=f"{kinds}, or a ready model: {ready}")


def add_images(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", metavar="IMAGES", help="a file, a folder or a quoted glob")
    add_settings(parser, ImageSettings, "reading the images")


def read_images(options: argparse.Namespace) -> "Experiment":
    """The images of the IMAGES argument. What was found is said in one line, once."""
    from napari_flim_mbnet.io.folders import find_images

    if "experiment" not in options:
        options.experiment = find_images(options.images, read_settings(options, ImageSettings))
        tqdm.write(options.experiment.summary(), sys.stderr)
    return options.experiment


def add_markers(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "--markers", required=required, metavar="DIR", help="marker files, named after the images"
    )


def add_masks(parser: argparse._ActionsContainer, required: bool = True) -> None:
    parser.add_argument(
        "--masks", required=required, metavar="DIR", help="true masks, named after the images"
    )


def add_model_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", required=True, type=_model_path, metavar="MODEL", help="the file to write"
    )


def _model_path(text: str) -> str:
    """Refuse, before any training, to replace what is not a model."""
    from napari_flim_mbnet.io.models import load_model

    if Path(text).exists() and Path(text).stat().st_size:
        try:
            load_model(Path(text).absolute())
        except InputError:
            message = f"{text} exists and is no model. Choose another name."
            raise argparse.ArgumentTypeError(message) from None
    return text


def add_settings(
    parser: argparse.ArgumentParser, settings: type[Settings], title: str = "settings"
) -> None:
    """Add a flag for each setting. The settings themselves convert and check the values."""
    group = parser.add_argument_group(title)
    if settings.presets:
        presets = ["default", *settings.presets]
        group.add_argument("--preset", choices=presets, help="paper is the method as published.")
    for name, field in settings.model_fields.items():
        options: dict[str, Any] = {"metavar": "VALUE"}
        if field.annotation is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif get_origin(field.annotation) is Literal:
            choices = get_args(field.annotation)
            options = {"choices": choices, "type": type(choices[0])}
        elif get_origin(field.annotation) is tuple:
            options["nargs"] = "+"
        shown = " ".join(map(str, field.default)) if "nargs" in options else field.default
        text = f"{field.description}" + ("" if shown in (None, "") else f" Default: {shown}.")
        group.add_argument(f"--{name.replace('_', '-')}", help=text.replace("%", "%%"), **options)


def read_settings(options: argparse.Namespace, settings: type[S], base: S | None = None) -> S:
    """What no flag gives comes from `base`, or else from the preset."""
    given = {n: value for n in settings.model_fields if (value := getattr(options, n)) is not None}
    preset = (settings.presets and options.preset) or "default"
    return settings.preset(preset, **dict(base or {}) | given)
