"""The table of objects as text. It can be larger than memory, so it is put together from parts."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import BinaryIO

import numpy as np

from napari_flim_mbnet.io.tables import as_text

FIRST_COLUMNS = ("image", "label", "class", "score", "y", "x", "ymin", "xmin", "ymax", "xmax")
_CHUNK = 2**20


def line(cells: Iterable[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)  # its own line ending has it quote both \r and \n
    return text.getvalue().removesuffix("\r\n").encode() + b"\n"


@lru_cache(maxsize=256)
def _cell(text: str) -> bytes:
    return line([as_text(text), ""])[:-2].replace(b"%", b"%%")


def columns_of(table: np.ndarray) -> tuple[str, ...]:
    """Those of the rows that `unnumbered_rows` gives."""
    return tuple(dict.fromkeys((*FIRST_COLUMNS, *(table.dtype.names or ()))))


def unnumbered_rows(image: str, table: np.ndarray) -> bytes:
    """The lines of a structured array, with `%d` for each label, which is known only later.

    This is ten times as fast as pandas, which would take as long as finding the objects.
    """
    formats, cells = [b"%s", b"%%d"], [[_cell(image)] * len(table)]
    for values in (table[name] for name in columns_of(table)[2:]):
        kind, column = values.dtype.kind, values.tolist()
        if kind == "f" and np.isnan(values).any():
            formats.append(b"%s")
            cells.append([b"%.8g" % value if value == value else b"" for value in column])
            continue
        formats.append({"f": b"%.8g", "U": b"%s"}.get(kind, b"%r"))
        cells.append(list(map(_cell, column)) if kind == "U" else column)
    template = (b",".join(formats) + b"\n") * len(table)
    return template % tuple(chain.from_iterable(zip(*cells, strict=True)))


def copy_rows(
    source: BinaryIO, size: int, columns: Sequence[str], target: BinaryIO, wanted: Sequence[str]
) -> None:
    """Copy `size` bytes of rows into a table with other columns. Those they lack stay empty."""
    if tuple(columns) == tuple(wanted):
        for start in range(0, size, _CHUNK):
            target.write(source.read(min(_CHUNK, size - start)))
        return
    for row in csv.reader(_lines(source, size)):
        cells = dict(zip(columns, row, strict=True))
        target.write(line(cells.get(name, "") for name in wanted))


def _lines(source: BinaryIO, size: int) -> Iterator[str]:
    while size and (text := source.readline(size)):
        size -= len(text)
        yield text.decode()
