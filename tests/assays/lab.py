"""Files for the assays' tests, and ways to read what a run wrote."""

import re
from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile


def save(name, pixels, axes="YX", pixel_size=None, **metadata):
    path = Path("images", f"{name}.tif")
    path.parent.mkdir(exist_ok=True)
    scale = {"resolution": (1 / pixel_size,) * 2} if pixel_size else {}
    metadata |= {"axes": axes} | ({"unit": "um"} if pixel_size else {})
    tifffile.imwrite(path, pixels, imagej=True, metadata=metadata, **scale)
    return path


def table(name, out="out"):
    return pd.read_csv(Path(out, f"{name}.csv"))


def true_labels(objects, truth):
    """For each row, the true object under its centroid."""
    places = objects[[axis for axis in "tzyx" if axis in objects]].round().astype(int)
    return truth[tuple(places.to_numpy().T)]


def in_raster_order(objects):
    return objects.iloc[np.lexsort((objects["x"], objects["y"]))].reset_index(drop=True)


def charts(section):
    """The SVG text of each chart in a section of the report, by its measure."""
    page = Path("out/report.html").read_text("utf-8")
    part = re.search(f'<section id="{section}">(.*?)</section>', page, re.DOTALL)[1]
    found = re.findall('<img src="[^,]*,([^"]*)" alt="([^"]*)"', part)
    return {measure: b64decode(svg).decode() for svg, measure in found}
