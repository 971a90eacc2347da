"""What all settings share: presets, and errors that a user can read."""

from typing import Any, ClassVar, Self

from pydantic import ValidationError

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.stored import Stored


class Settings(Stored):
    """The settings of one task."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    """Named sets of values that differ from the defaults."""

    @classmethod
    def preset(cls, name: str = "default", /, **overrides: Any) -> Self:
        """The settings of a preset, with some of them overridden."""
        known = {"default": {}, **cls.presets}
        if name not in known:
            raise InputError(f"There is no preset {name!r}. Choose one of: {', '.join(known)}.")
        try:
            return cls(**{**known[name], **overrides})
        except ValidationError as error:
            fault = error.errors()[0]
            cause = fault["msg"].removeprefix("Value error, ")
            if fault["loc"]:
                cause = f"The setting {fault['loc'][0]} cannot be {fault['input']!r}. {cause}"
            raise InputError(f"{cause}.") from error
