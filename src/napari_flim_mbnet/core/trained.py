"""What every kind of model remembers of the images that it learned from."""

from pydantic import Field, NonNegativeInt, PositiveFloat

from napari_flim_mbnet.core.stored import Stored


class StackConstraint(Stored):
    """A marked voxel of a stack. It binds the result in that stack, and in no other."""

    point: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt]
    label: NonNegativeInt
    """0 is background, and classes count from 1."""
    view: tuple[float, ...] = Field(min_length=1)
    """The standardised pixels around it, by which the stack is known again."""


class TrainedOn(Stored):
    pixel_size: tuple[PositiveFloat, PositiveFloat] | None = None
    """In micrometres. An image with another one is resampled to it."""
    channels: tuple[NonNegativeInt, ...] = ()
    """Those that the model looked at, from 0."""
    channel_labels: tuple[str, ...] = ()
    """Of all channels that the images had."""
    looks: tuple[tuple[float, ...], ...] = ()
    """The `looks.look` of some of the images."""
    pins: tuple[StackConstraint, ...] = ()
