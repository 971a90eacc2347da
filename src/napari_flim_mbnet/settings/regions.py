"""A named part of an image, such as a dish, to which counting is limited."""

import re
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from napari_flim_mbnet.core.stored import Stored

_TEXT = re.compile(r"(?:(.+)=)?\s*(circle|rectangle|ellipse|polygon)\s*:([^=]+)", re.I | re.S)
_FORMS = (
    "Write NAME=circle:ROW,COLUMN,RADIUS, NAME=rectangle:TOP,LEFT,BOTTOM,RIGHT or "
    "NAME=polygon:ROW,COLUMN,ROW,COLUMN,... in pixels"
)


class Region(Stored):
    """It holds for every plane and time point. As text, it is `dish=circle:512,512,480`."""

    name: str
    corners: tuple[tuple[float, float], ...] = Field(min_length=3)
    """(row, column), with whole numbers at the pixels' centres."""
    shape: Literal["polygon", "ellipse"] = "polygon"
    """An ellipse has the four corners of the box around it, as in napari."""

    @classmethod
    def circle(cls, name: str, centre: tuple[float, float], radius: float) -> Self:
        return cls(name=name, corners=_square(*centre, radius), shape="ellipse")

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if not (found := _TEXT.fullmatch(given)):
            raise ValueError(_FORMS)
        name, form = (found[1] or found[2]).strip(), found[2].lower()
        try:
            numbers = [float(number) for number in found[3].split(",")]
        except ValueError:
            raise ValueError(_FORMS) from None
        if form == "circle" and len(numbers) == 3 and numbers[2] > 0:
            return {"name": name, "corners": _square(*numbers), "shape": "ellipse"}
        if form == "rectangle" and len(numbers) == 4:
            return {"name": name, "corners": _box(*numbers)}
        if form in ("ellipse", "polygon") and len(numbers) >= 6 and len(numbers) % 2 == 0:
            corners = tuple(zip(numbers[::2], numbers[1::2], strict=True))
            return {"name": name, "corners": corners, "shape": form}
        raise ValueError(_FORMS)

    @model_validator(mode="after")
    def _check_corners(self) -> Self:
        if any(abs(number) >= 2**31 for corner in self.corners for number in corner):
            raise ValueError("a region lies far outside any image")
        if self.shape == "ellipse" and len(self.corners) != 4:
            raise ValueError("an ellipse needs the four corners of the box around it")
        return self

    def __str__(self) -> str:
        numbers = (f"{number:.10g}" for corner in self.corners for number in corner)
        return f"{self.name}={self.shape}:{','.join(numbers)}"


def _box(top: float, left: float, bottom: float, right: float) -> tuple[tuple[float, float], ...]:
    return (top, left), (top, right), (bottom, right), (bottom, left)


def _square(row: float, column: float, radius: float) -> tuple[tuple[float, float], ...]:
    return _box(row - radius, column - radius, row + radius, column + radius)
