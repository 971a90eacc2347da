"""Tables and numbers as the report prints them."""

from typing import NamedTuple

import pandas as pd

_MOST_ROWS = 1000


class ReportTable(NamedTuple):
    numeric: dict[str, bool]
    """For each column, by its name."""
    rows: list[tuple[str, ...]]
    left_out: int


def number(value: float) -> str:
    """Three significant digits, but every digit before the point."""
    if pd.isna(value):
        return "\N{EN DASH}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(frame: pd.DataFrame) -> ReportTable:
    numeric = {name: pd.api.types.is_numeric_dtype(frame[name]) for name in frame}
    first = frame.head(_MOST_ROWS)
    columns = [
        map(number, first[n]) if is_numeric else first[n].fillna("")
        for n, is_numeric in numeric.items()
    ]
    return ReportTable(numeric, list(zip(*columns, strict=True)), len(frame) - len(first))
