"""What a model and a tile must tell each other, so that tiles give the whole image's objects."""

from typing import Any, NamedTuple


class Halo(NamedTuple):
    """How far a model looks, in image pixels."""

    period: int
    """A tile's corner must lie on a multiple of this."""
    context: int
    """An object depends on no pixel that is further from it than this."""
    size: int
    """How far a usual object stretches from its middle."""
    side: int
    """Of a tile that the model works in a few hundred megabytes."""


class Tile(NamedTuple):
    """Where some planes lie in their image."""

    corner: tuple[int, int]
    whole: tuple[int, ...]
    """The image's (H, W)."""
    statistics: Any
    """The statistics that the model's `statistics` took of the whole image."""
