"""How long jobs report progress, and how they are cancelled."""

from collections.abc import Callable

from napari_flim_mbnet.core.errors import InputError

Progress = Callable[[int, int, str], None]
"""Called with (steps done, steps in all, what is happening). It cancels the job by raising."""


class StopTraining(InputError):
    """A `Progress` raises this to end a training early. The weights so far make the model."""

    def __init__(self) -> None:
        super().__init__("The training was stopped too early to keep anything. Start it again.")


def silent(done: int, total: int, message: str) -> None:
    """Report to nobody."""
