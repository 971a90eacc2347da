"""The `flim-mbnet` command. A verb imports its workflow only when it runs, so help is instant."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from napari_flim_mbnet.cli import demo, evaluate, export, run, search, suggest, train
from napari_flim_mbnet.core.errors import InputError, InputWarning

_VERBS = (demo, train, run, evaluate, suggest, search, export)


def _print_warning(message: Warning | str, *where: object, **more: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        # Redirected on Windows, they would have a code page that lacks most letters.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="flim-mbnet",
        description="Find and count cells and parasite eggs from a few clicks, "
        "with Feature Learning from Image Markers (FLIM).",
    )
    parser.add_argument("--version", action="version", version=version("napari-flim-mbnet"))
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    for verb in _VERBS:
        verb.register(verbs)
    try:
        options = parser.parse_args(arguments)
        with warnings.catch_warnings():
            warnings.simplefilter("default", InputWarning)
            warnings.showwarning = _print_warning
            options.action(options)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"error: {error}. Check the path and its permissions.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("error: Interrupted. Run the command again to finish.", file=sys.stderr)
        return 130
    return 0
