"""Inputs for batches, and a way to compare what they write."""

from functools import cache

import numpy as np
import tifffile
from scenes import cells


@cache
def slide():
    """2 x 2 fields with 160 objects in all."""
    return np.tile(cells(3, count=40, side=8).pixels, (2, 2))


def add_fields(folder, count):
    pixels = cells().pixels
    for index in range(count):
        tifffile.imwrite(folder / f"field{index:03}.tif", np.roll(pixels, 40 * index, axis=0))


def contents(out, earlier=True):
    """All that is in a folder, hidden or not. The report has a date, so only its name counts."""
    return {
        path.relative_to(out).as_posix(): path.is_file()
        and path.name != "report.html"
        and (path.name == "run.json" or path.read_bytes())
        for path in out.rglob("*")
        if earlier or path.relative_to(out).parts[0] != "earlier"
    }


def stamps(folder):
    """Changes for each file that is written anew."""
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.iterdir()}
