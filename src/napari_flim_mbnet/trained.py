"""What every kind of model remembers of the images that it learned from."""

from pydantic import NonNegativeInt, PositiveFloat

from napari_flim_mbnet.stored import Stored


class TrainedOn(Stored):
    pixel_size: tuple[PositiveFloat, PositiveFloat] | None = None
    """In micrometres. An image with another one is resampled to it."""
    channels: tuple[NonNegativeInt, ...] = ()
    """Those that the model looked at, from 0."""
    channel_labels: tuple[str, ...] = ()
    """Of all channels that the images had."""
    looks: tuple[tuple[float, ...], ...] = ()
    """The `looks.look` of some of the images."""


class Trained(Stored):
    trained_on: TrainedOn = TrainedOn()
