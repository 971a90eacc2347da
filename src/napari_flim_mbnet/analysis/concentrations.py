"""From a count to eggs per gram, CFU per mL or cells per µL."""

import re

import pandas as pd

from napari_flim_mbnet.core.errors import InputError

RESULT_COLUMNS = re.compile(
    r"images?|failed|samples|t|time_min|region|doubt|unlike|error|factor|measure|mean|sd|sem"
    r"|label|class|score|parent(_track)?|track|[zyx](min|max)?|at_frame|aspect_ratio|circularity"
    r"|solidity|positive(_percent)?|(area|volume|length|width|perimeter|feret)_(px|um|mm)\d?|.*_raw"
    r"|(count|children|percent|(un)?covered|density_per|(total|mean|sd)_(count|positive))(_.*)?"
)
"""The names that a column of the user's cannot have."""


def concentration_column(unit: str) -> str:
    """The unit as a column's name: `CFU/mL` is `CFU_per_mL`."""
    name = "_".join(re.findall(r"[\w%]+", unit.replace("/", " per "))) or "concentration"
    name = re.sub(r"(?i)^(count_)?(?=per_)", "objects_", name)
    if RESULT_COLUMNS.fullmatch(name):
        raise InputError(
            f"The unit {unit} is also the name of another column. Give one such as 'cells per mL'."
        )
    return name


def with_concentrations(
    counts: pd.DataFrame, factor: float | pd.Series | None, unit: str
) -> pd.DataFrame:
    """Add the `factor`, and the count times that, in all and for each class."""
    if factor is None or "count" not in counts:
        return counts
    name = concentration_column(unit)
    columns = ["count", *(column for column in counts if column.startswith("count_"))]
    scaled = {name + column.removeprefix("count"): counts[column] * factor for column in columns}
    return counts.assign(factor=factor, **scaled)
