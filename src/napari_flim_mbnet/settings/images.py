"""How image files are read."""

from typing import Literal

from pydantic import Field, PositiveFloat

from napari_flim_mbnet.settings.base import Settings


class ImageSettings(Settings):
    """Each setting overrides what the files say."""

    axes: str = Field(
        "",
        pattern="^[TZCYXStzcyxs]*$",
        description="A letter for each axis of the files, such as CYX or ZYX.",
    )
    channels: tuple[str, ...] = Field(
        (), description="The channels to find objects in, by name or by number from 1."
    )
    channel_names: tuple[str, ...] = Field((), description="A name for each channel.")
    pixel_size: tuple[PositiveFloat, ...] = Field(
        (), max_length=2, description="A pixel's side, or its height and width, in micrometres."
    )
    z_step: PositiveFloat | None = Field(
        None, description="The distance between the planes of a stack in micrometres."
    )
    projection: Literal["none", "max", "mean", "min"] = Field(
        "none",
        description="Flatten each stack into one plane first: max for fluorescence, min for "
        "bright-field.",
    )
    frame_interval: PositiveFloat | None = Field(
        None, description="The time between the frames of a time-lapse in seconds."
    )
    name_pattern: str = Field(
        "",
        description="How the names of files with one channel, plane or time point each are made, "
        "such as {well}_*_{channel}_t{t}. With none, each file is an image of its own.",
    )
    scenes: tuple[str, ...] = Field(
        (), description="Of files with several scenes, those to read, by name or by number from 1."
    )
