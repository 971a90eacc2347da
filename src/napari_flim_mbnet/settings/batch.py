"""How a batch is worked, and what it writes beside labels and tables."""

from typing import Literal

from pydantic import Field

from napari_flim_mbnet.settings.base import Settings

Export = Literal["ome-tiff", "ome-zarr", "rois", "geojson", "overlays", "saliency"]


class BatchSettings(Settings):
    """The results do not depend on `workers` or `scheduler`."""

    exports: tuple[Export, ...] = Field(
        (),
        description="Further formats of the objects: ome-tiff, ome-zarr, rois (for Fiji), "
        "geojson (for QuPath), overlays (a figure as PNG and SVG) or saliency (the model's map).",
    )
    group_by: str = Field(
        "",
        description="Sum up the counts by folder, well, prefix, a pattern such as "
        "{condition}_{sample}_*, or columns of the sample sheet, such as condition,patient.",
    )
    sample_sheet: str = Field(
        "",
        description="A table with a row for each image or well. Its column factor turns counts "
        "into concentrations, and its other columns join every table.",
    )
    compare: tuple[str, ...] = Field(
        (),
        description="The columns of counts.csv or objects.csv that the report compares between "
        "conditions. By default, the count and the shares.",
    )
    contact_sheet: bool = Field(
        True, description="Write a small picture of each image, and a page that shows them all."
    )
    workbook_rows: int = Field(
        10_000,
        ge=0,
        lt=2**20,
        description="A table of objects with more rows stays out of the Excel workbook, which is "
        "slow to write.",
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
