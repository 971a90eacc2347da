"""Each image's sample, well or condition, as folders or file names give them."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.folders import stem

UNMATCHED = "(no match) "
"""Before its name, this is the group of an image that the rule does not fit."""

_WELL = r"(?:(?<![A-Za-z0-9])|(?<=[Ww]ell))({})(?![0-9]|[A-Z](?![0-9]))"
# In lower case, c1 or f3 is more often a channel or a field than a well.
_WELLS = "[A-P](?:2[0-4]|1[0-9]|0?[1-9])", "[a-p](?:2[0-4]|1[0-9]|0[1-9])"
_PREFIX = re.compile(r"(.*[^-_ ])[-_ ]+[^-_ ]+|(.*[^0-9._ -])\.?[0-9]+")
_TAKEN = re.compile(
    r"images?|failed|t|region|doubt|unlike|positive(_percent)?|(area|volume)_mm\d|count"
    r"|time_min|factor|children(_per_object)?|(un)?covered_(percent|px\d|mm\d)|percent_.*"
    r"|(count|density_per|(total|mean|sd)_(count|positive))(_.*)?"
)
_RULES = "folder, well, prefix, or a pattern such as {condition}_{sample}_*"


def group_of(
    paths: Mapping[str, Path], by: str, wells: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """A row for each image: its name under `image`, then its group in one or more columns.

    `by` is `folder`, `well`, `prefix`, or a pattern such as `{condition}_{sample}_*`.
    An image that does not fit becomes a group of its own, marked by `UNMATCHED`.
    `wells` has those that the files themselves state, by image.
    """
    # Links are not followed, since people sort images into conditions by linking to them.
    paths = {name: Path(os.path.abspath(path)) for name, path in paths.items()}  # noqa: PTH100
    rule = by.strip().lower()
    if rule == "folder":
        found = pd.DataFrame({rule: _folders(list(paths.values()))})
    elif rule == "well":
        stated = wells or {}
        named = [stated.get(name) or well_in(_bare(name, path)) for name, path in paths.items()]
        found = pd.DataFrame({rule: named})
    elif rule == "prefix":
        found = pd.DataFrame({rule: [_prefix(_bare(*image)) for image in paths.items()]})
    else:
        found = _match(by, paths)
    missed = found.isna().any(axis=1)
    if paths and missed.all():
        raise InputError(
            f"Grouping by {by} fits none of the images, such as {next(iter(paths))}. "
            f"Group by {_RULES}."
        )
    names = pd.Series(list(paths), name="image", dtype=str)
    return pd.concat([names, found.astype(str).mask(missed, UNMATCHED + names, axis=0)], axis=1)


def _bare(name: str, path: Path) -> str:
    """The name without the folder and extension that it has where two files share a stem."""
    _, found, scene = name.rpartition(path.name)
    return stem(path) + scene if found else name


def _folders(paths: list[Path]) -> list[str | None]:
    folders = {path.parent for path in paths}
    if len(folders) <= 1:
        return [path.parent.name for path in paths]
    root = Path(os.path.commonpath(list(folders)))
    return ["/".join(path.parent.relative_to(root).parts) or None for path in paths]


def well_in(name: str) -> str | None:
    """Such as B03."""
    for spelling in _WELLS:
        found = re.findall(_WELL.format(spelling), name)
        wells = dict.fromkeys(f"{well[0].upper()}{int(well[1:]):02}" for well in found)
        if len(wells) > 1:
            raise InputError(
                f"In the name {name}, any of {', '.join(found)} could be the well. "
                "Group by a pattern that says where it stands, such as *_{well}_*."
            )
        if wells:
            return next(iter(wells))
    return None


def _prefix(name: str) -> str | None:
    found = _PREFIX.fullmatch(name)
    return found[1] or found[2] if found else None


def _match(pattern: str, paths: Mapping[str, Path]) -> pd.DataFrame:
    parts = re.split(r"\{([^{}]*)\}", pattern)
    texts, columns = parts[::2], [column.strip() for column in parts[1::2]]
    if not columns or not all(columns) or re.search("[{}]", "".join(texts)):
        raise InputError(f"{pattern!r} is no way to group images. Group by {_RULES}.")
    for column in columns:
        if _TAKEN.fullmatch(column) or columns.count(column) > 1:
            raise InputError(f"In {pattern}, another column is called {column}. Rename that part.")
    if any(not text.strip("*") for text in texts[1:-1]) or re.search(r"\*\{|\}\*", pattern):
        raise InputError(
            f"{pattern} does not say where one part ends and the next begins. "
            "Put the text that separates them in between, as in {condition}_{sample}_*."
        )
    pieces = ("[^/]*?".join(map(re.escape, re.split(r"\*+", text))) for text in texts)
    regex, depth = re.compile("([^/]+?)".join(pieces), re.IGNORECASE), pattern.count("/")
    rows = []
    for name, path in paths.items():
        text = "/".join([*path.parts[-1 - depth : -1], _bare(name, path)])
        found = regex.fullmatch(text) or regex.fullmatch(text + path.name[len(stem(path)) :])
        rows.append(found.groups() if found else (None,) * len(columns))
    return pd.DataFrame(rows, columns=columns)
