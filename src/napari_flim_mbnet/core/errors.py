"""The error and the warning that users are meant to read."""

import warnings


class InputError(ValueError):
    """Input that cannot be used. The message says what came, what was expected and what to do."""


class InputWarning(UserWarning):
    """Input that is used, but that the user should look at."""


def warn(message: str) -> None:
    """The command prints it, napari shows it, and Python gives an `InputWarning`."""
    warnings.warn(message, InputWarning, stacklevel=2)
