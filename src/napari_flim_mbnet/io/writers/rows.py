"""The table of objects as text. It can be larger than memory, so it is put together from parts."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.io.tables import as_text, encoding_mark

FIRST_COLUMNS = ("image", "label", "class", "score", "y", "x", "ymin", "xmin", "ymax", "xmax")
_CHUNK = 2**20


class ImageRows(NamedTuple):
    """A file with one image's rows."""

    path: Path
    columns: tuple[str, ...]
    constants: Mapping[str, str]
    """Further columns, with the same text in every row."""
    start: int = 0
    """The length of its header, if it has one."""


class TableLayout(NamedTuple):
    columns: tuple[str, ...]
    offsets: list[int]
    """Where each image's rows start, and where the last one's end."""


def line(cells: Iterable[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)  # its own line ending has it quote both \r and \n
    return text.getvalue().removesuffix("\r\n").encode() + b"\n"


@lru_cache(maxsize=256)
def _cell(text: str) -> bytes:
    return line([as_text(text), ""])[:-2]


def columns_of(table: Iterable[str]) -> tuple[str, ...]:
    """Those of the rows that `format_rows` gives."""
    return tuple(dict.fromkeys((*FIRST_COLUMNS, *table)))


def format_rows(image: str, table: Mapping[str, np.ndarray]) -> bytes:
    """A table's lines, ten times as fast as pandas, which would take as long as the counting."""
    count = len(table["label"])
    formats, cells = [b"%s"], [[_cell(image)] * count]
    for values in (table[name] for name in columns_of(table)[1:]):
        form, column = b"%r", values.tolist()
        if values.dtype.kind == "U":
            form, column = b"%s", list(map(_cell, column))
        elif values.dtype.kind == "f" and np.isnan(values).any():
            form, column = b"%s", [b"%.8g" % value if value == value else b"" for value in column]
        elif values.dtype.kind == "f":
            form = b"%.8g"
        formats.append(form)
        cells.append(column)
    template = (b",".join(formats) + b"\n") * count
    return template % tuple(chain.from_iterable(zip(*cells, strict=True)))


def copy_rows(
    source: BinaryIO,
    size: int,
    columns: Sequence[str],
    target: BinaryIO,
    wanted: Sequence[str],
    constants: Mapping[str, str] | None = None,
) -> None:
    """Copy `size` bytes of rows into a table with other columns.

    Those that they lack get their text from `constants`, or stay empty.
    """
    if tuple(columns) == tuple(wanted):
        for start in range(0, size, _CHUNK):
            target.write(source.read(min(_CHUNK, size - start)))
        return
    added = {name: as_text(text) for name, text in (constants or {}).items()}
    for row in csv.reader(_lines(source, size)):
        cells = added | dict(zip(columns, row, strict=True))
        target.write(line(cells.get(name, "") for name in wanted))


def merge_rows(images: Sequence[ImageRows], path: Path) -> TableLayout:
    """Write the images' rows as one table, which has all of their columns."""
    names = [name for rows in images for name in rows.columns]
    columns = columns_of([*names, *(name for rows in images for name in rows.constants)])
    header = line(columns)
    with replacing(path) as table:
        table.write(encoding_mark(chain([header], *map(_chunks, images))) + header)
        offsets = [table.tell()]
        for rows in images:
            size = rows.path.stat().st_size - rows.start
            with rows.path.open("rb") as file:
                file.seek(rows.start)
                copy_rows(file, size, rows.columns, table, columns, rows.constants)
            offsets.append(table.tell())
    return TableLayout(columns, offsets)


def _chunks(rows: ImageRows) -> Iterator[bytes]:
    yield "".join(rows.constants.values()).encode()
    with rows.path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            yield chunk


def _lines(source: BinaryIO, size: int) -> Iterator[str]:
    while size and (text := source.readline(size)):
        size -= len(text)
        yield text.decode()
