"""Reading CSV tables however a spreadsheet saved them, and writing them safely."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.io.reading import reading

_FORMULA = r"^(?=[=+\-@\t\r'])"
_GROUPING = "grouping"  # the mark that a spreadsheet with that separator puts between thousands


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
                    table = _table(path, header, body)
                    table.attrs[_GROUPING] = "." if separator == ";" else ","
                    return table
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
    _refuse_ambiguous(table, column, path)
    # Before a decimal mark of the other kind, and for a space, grouping is beyond doubt.
    grouping = (
        r"(?<=\d)(?:,(?=\d{3}(?:,\d{3})*\.)|\.(?=\d{3}(?:\.\d{3})*,)|[ \xa0\u202f'](?=\d{3}\b))"
    )
    plain = [re.sub(grouping, "", cell).replace(",", ".") for cell in table[column]]
    values = pd.to_numeric(pd.Series(plain, table.index, str), errors="coerce").astype(float)
    for line in values.index[~np.isfinite(values)]:
        raise InputError(
            f"{path}, line {line}: {column} is {table[column][line]!r}, "
            "but a number is expected. Mend or delete that row."
        )
    return values.to_numpy()


def _refuse_ambiguous(table: pd.DataFrame, column: str, path: Path) -> None:
    """1,030 may be a thousand and thirty, unless the table shows that the mark is a decimal one."""
    mark = re.escape(table.attrs.get(_GROUPING, ","))
    grouped = re.compile(rf"[1-9]\d{{0,2}}{mark}\d{{3}}")
    doubtful = [line for line, cell in table[column].items() if grouped.fullmatch(cell)]
    if not doubtful:
        return
    cells = (cell for cell in table.to_numpy().ravel() if not grouped.fullmatch(cell))
    decimal = any(re.fullmatch(rf"-?\d*{mark}\d+", cell) for cell in cells)
    if not decimal:
        raise InputError(
            f"{path}, line {doubtful[0]}: {column} is {table[column][doubtful[0]]}, which could be "
            "a fraction or thousands. Save the numbers with two decimals."
        )


def as_text(cell: str) -> str:
    """One cell as `write_table` writes it."""
    return re.sub(_FORMULA, "'", cell)


def encoding_mark(content: Iterable[bytes]) -> bytes:
    """What a CSV file must begin with. Without the mark of UTF-8, Excel shows 10µM as 10ÂµM."""
    return b"" if all(chunk.isascii() for chunk in content) else codecs.BOM_UTF8


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.replace(_FORMULA, "'", regex=True)
    content = safe.to_csv(index=False, float_format="%.8g", lineterminator="\n").encode()
    with replacing(path) as file:
        file.write(encoding_mark([content]) + content)
