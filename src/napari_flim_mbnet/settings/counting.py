"""Which objects count, and what is measured of them beside the usual."""

import operator
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field

from napari_flim_mbnet.settings.base import Settings
from napari_flim_mbnet.settings.regions import Region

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
    regions: tuple[Region, ...] = Field(
        (),
        description="Count only inside these regions, in every image: "
        "dish=circle:ROW,COLUMN,RADIUS, left=rectangle:TOP,LEFT,BOTTOM,RIGHT or "
        "a=polygon:ROW,COLUMN,ROW,COLUMN,... in pixels.",
    )
    ring: int = Field(
        0,
        ge=0,
        le=200,
        description="Also measure a ring of this many pixels around each object, such as the "
        "cytoplasm around a nucleus.",
    )
    track: bool = Field(
        False, description="Link the objects of a time-lapse into tracks, through divisions."
    )
    track_distance: float | None = Field(
        None,
        gt=0,
        description="The furthest that an object moves between two time points, in pixels. By "
        "default, twice the objects' median length.",
    )
    factor: float | None = Field(
        None, gt=0, description="Multiply each count by this, to get a concentration."
    )
    unit: str = Field(
        "",
        max_length=60,
        description="The concentration's unit, such as 'eggs per gram' or CFU/mL. It names the "
        "column.",
    )
