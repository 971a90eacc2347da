"""Which objects count."""

import operator
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field

from napari_flim_mbnet.settings.base import Settings

_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_CONDITION = re.compile(r"\s*(.+?)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


class Condition(NamedTuple):
    column: str
    compare: Callable[[Any, float], Any]
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if not (found := _CONDITION.fullmatch(text)):
            raise ValueError("Write a column, one of < <= > >=, and a number, as in area_px2>=50")
        return cls(found[1], _SIGNS[found[2]], float(found[3]))


def _checked(text: str) -> str:
    Condition.parse(text)
    return text


Conditions = tuple[Annotated[str, AfterValidator(_checked)], ...]


class CountSettings(Settings):
    """Rules on the table of objects."""

    edge: Literal["count", "half", "drop"] = Field(
        "count",
        description="Objects that the frame cuts: count all; half leaves out those on the bottom "
        "and right edges, which gives an unbiased density; drop leaves out all.",
    )
    keep: Conditions = Field(
        (), description="Conditions that an object must meet to count, such as 'area_px2>=50'."
    )
    positive: Conditions = Field(
        (), description="Conditions that make an object positive, such as 'mean_GFP_raw>300'."
    )
