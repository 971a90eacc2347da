"""The folder that a run writes, and the record of what is in it."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from napari_flim_mbnet.core.stored import Stored

PROGRAM: Literal["napari-flim-mbnet"] = "napari-flim-mbnet"
COUNTS, OBJECTS, FAILURES, REPORT = "counts.csv", "objects.csv", "failures.csv", "report.html"
CHECKS, REGIONS, GROUPS = "checks.csv", "regions.csv", "groups.csv"
PASSED_OVER, CHILDREN, CONDITIONS = "passed_over.csv", "children.csv", "conditions.csv"
COVERAGE, WORKBOOK, CONTACT_SHEET = "coverage.csv", "results.xlsx", "contact_sheet.html"
NOTES = (FAILURES, CHECKS, PASSED_OVER)
"""The tables that a run writes only if it has something to note."""
PRODUCTS = {
    "labels": ".tif",
    "classes": ".tif",
    "ome-tiff": ".ome.tif",
    "ome-zarr": ".ome.zarr",
    "rois": ".zip",
    "geojson": ".geojson",
    "children": ".tif",
    "children-table": ".csv",
    "overlays": ".png",
    "overlays-svg": ".svg",
    "saliency": ".tif",
    "previews": ".jpg",
}
"""What can be written for each image, and its suffix."""
_FOLDERS = {"children-table": "children", "overlays-svg": "overlays"}
"""Any other product has a folder of its own name."""

_FILE_BROWSERS = (".DS_Store", "._", "Thumbs.db", "desktop.ini")
"""How the names of the files begin that a file browser leaves in any folder that it shows."""

Columns = dict[str, list[int | float | str | None]]


def product_file(product: str, image: str) -> str:
    """Relative to the run's folder."""
    return f"{_FOLDERS.get(product, product)}/{image}{PRODUCTS[product]}"


class ResultEntry(Stored):
    """One counted image."""

    name: str
    key: str
    """Two digests, joined by a dash: of its input's place, and of all that its results rest on."""
    files: dict[str, str]
    """The checksum of each of its files."""
    counts: Columns
    regions: Columns
    doubt: float
    unlike: str
    warnings: tuple[str, ...] = ()
    """What its reader had to say."""
    columns: tuple[str, ...]
    """Those of its rows in the table of objects."""
    rows: str
    """The checksum of those rows."""

    @property
    def input_id(self) -> str:
        """Tells apart the images of one name, such as the same well of two plates."""
        return self.key.partition("-")[0]


class Record(BaseModel, extra="allow"):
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

    def written(self) -> dict[str, str | None]:
        """The run's files, each with its checksum if that is known."""
        files: dict[str, str | None] = {**dict.fromkeys(self.files), **self.checksums}
        for entry in self.images:
            files.update(entry.files)
        return files


def is_browser_file(path: Path) -> bool:
    return path.name.startswith(_FILE_BROWSERS)


def file_checksum(path: Path) -> str:
    """The SHA-256 of a file, or one of all that is in a folder."""
    if path.is_dir():
        parts = [part for part in sorted(path.iterdir()) if not is_browser_file(part)]
        checksums = [part.name + file_checksum(part) for part in parts]
        return hashlib.sha256(ascii(checksums).encode()).hexdigest()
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
