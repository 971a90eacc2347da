"""The folder that a run writes, and the record of what is in it."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from napari_flim_mbnet.core.stored import Stored

PROGRAM: Literal["napari-flim-mbnet"] = "napari-flim-mbnet"
COUNTS, OBJECTS, FAILURES, REPORT = "counts.csv", "objects.csv", "failures.csv", "report.html"
CHECKS, REGIONS, GROUPS = "checks.csv", "regions.csv", "groups.csv"
PRODUCTS = {
    "labels": ".tif",
    "classes": ".tif",
    "ome-tiff": ".ome.tif",
    "ome-zarr": ".ome.zarr",
    "rois": ".zip",
    "geojson": ".geojson",
}
"""What can be written for each image: its folder, and its suffix."""

Columns = dict[str, list[int | float | str | None]]


def product_file(product: str, image: str) -> str:
    """Relative to the run's folder."""
    return f"{product}/{image}{PRODUCTS[product]}"


class ResultEntry(Stored):
    """One counted image."""

    name: str
    key: str
    """A digest of everything that its results depend on."""
    files: dict[str, str]
    """The checksum of each of its files."""
    counts: Columns
    regions: Columns
    doubt: float
    unlike: str
    columns: tuple[str, ...]
    """Those of its rows in the table of objects."""
    rows: str
    """The checksum of those rows."""


class Record(BaseModel):
    """`run.json`. Its other fields say what made the run."""

    program: Literal["napari-flim-mbnet"]
    files: list[str]
    checksums: dict[str, str] = {}
    """Of the tables and the report."""
    columns: tuple[str, ...] = ()
    """Of `objects.csv`."""
    offsets: list[int] = []
    """Where in it each image's rows start, and where the last one's end."""
    images: list[ResultEntry] = []


def file_checksum(path: Path) -> str:
    """The SHA-256 of a file, or one of all that is in a folder."""
    if path.is_dir():
        parts = (part.name + file_checksum(part) for part in sorted(path.iterdir()))
        return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class ResultFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.record = self.path / "run.json"
        self.counts, self.objects = self.path / COUNTS, self.path / OBJECTS
        self.failures = self.path / FAILURES

    def labels(self, name: str) -> Path:
        return self.path / product_file("labels", name)
