"""How a batch is worked, and what it writes beside labels and tables."""

from typing import Literal

from pydantic import Field

from napari_flim_mbnet.settings.base import Settings

Export = Literal["ome-tiff", "ome-zarr", "rois", "geojson"]


class BatchSettings(Settings):
    """The results do not depend on `workers` or `scheduler`."""

    exports: tuple[Export, ...] = Field(
        (),
        description="Further formats of the objects: ome-tiff, ome-zarr, rois (for Fiji) or "
        "geojson (for QuPath).",
    )
    group_by: str = Field(
        "",
        description="Sum up the counts by folder, well, prefix, or a pattern such as "
        "{condition}_{sample}_*.",
    )
    workers: int | None = Field(
        None,
        ge=1,
        le=1024,
        description="Images or tiles that are computed at once. By default, as many as the cores "
        "and the memory allow.",
    )
    scheduler: str = Field(
        "", description="The address of a Dask scheduler, whose workers see the same files."
    )
    tile: int | None = Field(
        None,
        ge=32,
        description="The side of a large image's tiles, in pixels. By default the model chooses.",
    )
