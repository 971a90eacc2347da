"""Reading tables however a spreadsheet saved them, and writing them safely."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.io.reading import reading

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FORMULA = r"^(?=[=+\-@\t\r'])"
_GROUPING = "grouping"  # the mark that a spreadsheet with that separator puts between thousands


def read_table(path: Path, required: Sequence[str], *otherwise: Sequence[str]) -> pd.DataFrame:
    """Read the table whose header has the `required` columns, as text, indexed by line number.

    It is a sheet of a workbook, or text with commas, semicolons or tabs. Column names come back in
    lower case. Lines above the header and empty rows are passed over. `otherwise` gives other sets
    of columns that would do.
    """
    with reading(path, "a table", "Save it as CSV UTF-8."):
        for lines, grouping in _readings(path):
            rows = {n: [cell.strip() for cell in row] for n, row in enumerate(lines, 1)}
            for number, row in rows.items():
                header = [cell.lower() for cell in row]
                if any(set(columns) <= set(header) for columns in (required, *otherwise)):
                    body = {n: cells for n, cells in rows.items() if n > number and any(cells)}
                    table = _table(path, header, body)
                    table.attrs[_GROUPING] = grouping
                    return table
    raise InputError(
        f"{path} has no header with the columns {', '.join(required)}. Add or rename the columns."
    )


def _readings(path: Path) -> Iterator[tuple[Iterable[list[str]], str]]:
    """The rows of each sheet, or with each separator, and the mark that could group thousands."""
    stored = path.read_bytes()
    if stored.startswith(_WORKBOOK_STARTS):  # people also rename files, so the suffix says little
        book = CalamineWorkbook.from_filelike(io.BytesIO(stored))
        for name in book.sheet_names:
            cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            yield ([_cell_text(cell) for cell in row] for row in cells), ","
        return
    text = _decoded(stored)
    for separator in ",;\t":
        lines = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
        yield lines, "." if separator == ";" else ","


def _cell_text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _decoded(stored: bytes) -> str:
    """Excel saves "Unicode text" as UTF-16, and plain CSV in the system's code page."""
    if stored.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return stored.decode("utf-16")
    try:
        return stored.decode("utf-8-sig")
    except UnicodeDecodeError:
        return stored.decode("cp1252")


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
