"""Reading CSV tables however a spreadsheet saved them, and writing them safely."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.io.reading import reading

_FORMULA = r"^(?=[=+\-@\t\r'])"


def read_table(path: Path, required: Sequence[str]) -> pd.DataFrame:
    """Read the table whose header has the `required` columns, as text, indexed by line number.

    Commas, semicolons or tabs separate. Column names come back in lower case. Lines above the
    header and empty rows are passed over.
    """
    with reading(path, "a table", "Save it as CSV UTF-8."):
        text = path.read_text("utf-8-sig")
        for separator in ",;\t":
            lines = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            rows = {n: [cell.strip() for cell in row] for n, row in enumerate(lines, 1)}
            for number, row in rows.items():
                header = [cell.lower() for cell in row]
                if set(required) <= set(header):
                    body = {n: cells for n, cells in rows.items() if n > number and any(cells)}
                    return _table(path, header, body)
    raise InputError(
        f"{path} has no header with the columns {', '.join(required)}. Add or rename the columns."
    )


def _table(path: Path, header: list[str], body: dict[int, list[str]]) -> pd.DataFrame:
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise InputError(f"{path} has two columns of one name. Remove or rename one.")
    for number, cells in body.items():
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {number}, has more cells than the header. Mend it.")
    rows = [(cells + [""] * len(header))[: len(header)] for cells in body.values()]
    table = pd.DataFrame(rows, index=list(body), columns=header, dtype=str)[named]
    return table.replace(r"^'(?=[=+\-@'])", "", regex=True)


def numbers(table: pd.DataFrame, column: str, path: Path) -> np.ndarray:
    """A column of `read_table` as floats, with a decimal point or comma."""
    values = pd.to_numeric(table[column].str.replace(",", "."), errors="coerce").astype(float)
    for line in values.index[~np.isfinite(values)]:
        raise InputError(
            f"{path}, line {line}: {column} is {table[column][line]!r}, "
            "but a number is expected. Mend or delete that row."
        )
    return values.to_numpy()


def as_text(cell: str) -> str:
    """One cell as `write_table` writes it."""
    return re.sub(_FORMULA, "'", cell)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with replacing(path) as file:
        safe = table.replace(_FORMULA, "'", regex=True)
        safe.to_csv(file, index=False, float_format="%.8g", lineterminator="\n")
