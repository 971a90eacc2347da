"""Write one image's objects in the format that a file's name asks for."""

from pathlib import Path

import numpy as np
import pandas as pd

from napari_flim_mbnet.batch.report.figure import export_figure
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, as_image
from napari_flim_mbnet.core.rle import to_runs
from napari_flim_mbnet.io.tables import write_table
from napari_flim_mbnet.io.writers.geojson import write_geojson
from napari_flim_mbnet.io.writers.label_files import write_labels
from napari_flim_mbnet.io.writers.rois import write_rois
from napari_flim_mbnet.io.writers.workbook import write_workbook

FORMATS = {
    "Table of objects": ".csv",
    "Table for Excel": ".xlsx",
    "Figure as PNG": ".png",
    "Figure as SVG": ".svg",
    "Label TIFF": ".tif",
    "Label OME-TIFF": ".ome.tif",
    "ImageJ ROIs": ".zip",
    "QuPath GeoJSON": ".geojson",
}


def export_objects(
    labels: np.ndarray, objects: pd.DataFrame, image: Image | np.ndarray, path: str | Path
) -> None:
    """`objects` is the table of `measure`. The suffix is one of `FORMATS`."""
    path, image = Path(path), as_image(image)
    match path.suffix.lower():
        case ".csv":
            write_table(objects, path)
        case ".xlsx":
            write_workbook({"objects": objects}, path)
        case ".png" | ".svg":
            export_figure(labels, objects, image, path)
        case ".tif" | ".tiff":
            write_labels(labels, path, image.pixel_size, image.z_step, image.grid_axes)
        case ".zip":
            write_rois(to_runs(labels, image.grid_axes), objects, path)
        case ".geojson":
            write_geojson(to_runs(labels, image.grid_axes), objects, path)
        case _:
            raise InputError(f"{path} has an unknown ending. Use {', '.join(FORMATS.values())}.")
