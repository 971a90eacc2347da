"""Several tables as one Excel workbook."""

from collections.abc import Mapping
from datetime import datetime
from io import BytesIO
from math import isfinite
from pathlib import Path

import pandas as pd
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.atomic import replacing

MOST_ROWS, _MOST_COLUMNS = 1_048_575, 16_384  # Excel's limits, without the header
_COLUMN_WIDTHS = 10, 40  # characters


def write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """A sheet for each table. Text is written as text, so it never runs as a formula."""
    for name, table in tables.items():
        if len(table) > MOST_ROWS or len(table.columns) > _MOST_COLUMNS:
            raise InputError(f"{path}: the table {name} is too large for Excel. Save it as .csv.")
    with replacing(path) as file:
        try:
            file.write(_workbook(tables))
        except FileCreateError as error:
            raise error.args[0] from None  # the system's own error, which `replacing` explains


def _workbook(tables: Mapping[str, pd.DataFrame]) -> bytes:
    with xlsxwriter.Workbook(content := BytesIO(), {"constant_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same tables, the same file
        bold = book.add_format({"bold": True})
        for name, table in tables.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for column, title in enumerate(table.columns):
                narrowest, widest = _COLUMN_WIDTHS
                sheet.set_column(column, column, min(max(len(title) + 2, narrowest), widest))
                sheet.write_string(0, column, title, bold)
            for row, cells in enumerate(table.to_numpy(object, na_value=None).tolist(), 1):
                for column, cell in enumerate(cells):
                    if isinstance(cell, str):
                        sheet.write_string(row, column, cell)
                    elif isinstance(cell, bool):
                        sheet.write_boolean(row, column, cell)
                    elif cell is not None and isfinite(cell):
                        sheet.write_number(row, column, cell)
    return content.getvalue()
