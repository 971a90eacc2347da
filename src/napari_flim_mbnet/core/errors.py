"""The one error that users are meant to read."""


class InputError(ValueError):
    """Input that cannot be used. The message says what came, what was expected and what to do."""
