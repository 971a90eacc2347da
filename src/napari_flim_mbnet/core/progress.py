"""How long jobs report progress, and how they are cancelled."""

from collections.abc import Callable

Progress = Callable[[int, int, str], None]
"""Called with (steps done, steps in all, what is happening). It cancels the job by raising."""


def silent(done: int, total: int, message: str) -> None:
    """Report to nobody."""
