"""Comparing file names."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from napari_flim_mbnet.io.formats import IMAGE_SUFFIXES


def stem(path: Path, suffixes: Sequence[str] = IMAGE_SUFFIXES) -> str:
    """The file's name without its suffix, and without the `.ome` of an OME-TIFF."""
    suffix = next((s for s in suffixes if path.name.lower().endswith(s)), path.suffix)
    name = path.name[: len(path.name) - len(suffix)]
    return name[:-4] if name.lower().endswith(".ome") else name


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, or in how accents and spaces are coded."""
    return unicodedata.normalize("NFC", name).casefold().replace("\xa0", " ")


def in_natural_order(name: str) -> list[str | int]:
    """A key that sorts w2 before w10."""
    pieces = re.split(r"([0-9]+)", folded(name))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def absolute(path: Path) -> Path:
    """Links stay links, since people sort images into conditions by linking to them."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def beginnings(name: str) -> list[str]:
    """What stands before each separator of a name, the longest first."""
    return [name[: found.start()] for found in re.finditer(r"(?<=.)[-_ .]", name)][::-1]
