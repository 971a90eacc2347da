"""Box tables: `image,class,xmin,ymin,xmax,ymax`, in pixels, the maxima one past the last pixel."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from napari_flim_mbnet.classifier.boxes import CORNERS, extents
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.folders import folded, stem
from napari_flim_mbnet.io.labels.json_labels import coco_images
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.io.tables import numbers, read_table

_COLUMNS = ["image", "class", "xmin", "ymin", "xmax", "ymax"]


def rows_of_images(table: pd.DataFrame, names: Sequence[str], path: Path) -> pd.DataFrame:
    """The rows of `read_table` that are about these images, under these names.

    Letter case, a suffix and a folder make no difference, nor do the leading zeros that a
    spreadsheet drops.
    """
    known = {name.lstrip("0") or "0": name for name in names if name.isdigit()}
    known |= {folded(name): name for name in names}
    images: dict[str, str | None] = {}
    folders: dict[str, str] = {}
    for cell in filter(None, table["image"].unique()):
        file = PureWindowsPath(cell)  # which takes either kind of slash
        numbered = file.suffix[1:2].isdigit()  # dose_1.5 is no file of dose_1
        bare = file.name if numbered else stem(Path(file.name))
        images[cell] = name = known.get(folded(cell)) or known.get(folded(bare))
        if name and file.parent.parts:
            first = folders.setdefault(name, cell)
            if PureWindowsPath(first).parent != file.parent:
                raise InputError(
                    f"{path} lists {first} and {cell}, and either could be the image {name}. "
                    "Keep only the rows of these images' folder."
                )
    if not any(images.values()):
        raise InputError(f"{path} lists none of the images. Name them like {names[0]}.")
    return table.assign(image=table["image"].map(images)).dropna(subset="image")


def _coco_boxes(path: Path) -> pd.DataFrame:
    """As `read_table` would give them."""
    rows = []
    with reading(path, "COCO boxes"):
        for image in coco_images(path):
            for annotation in image.annotations:
                x, y, width, height = annotation["bbox"]
                corners = {"xmin": x, "ymin": y, "xmax": x + width, "ymax": y + height}
                cells = {corner: f"{value:.2f}" for corner, value in corners.items()}
                rows.append({"image": str(image.file_name), "class": annotation["class"], **cells})
        if not rows:
            raise ValueError("it lists no annotations")
    return pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype=str)


def read_boxes(path: Path, names: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """The boxes of these images, and a sentence on each kind of row that was left out."""
    every = _coco_boxes(path) if path.suffix.lower() == ".json" else read_table(path, _COLUMNS)
    table = rows_of_images(every, names, path)[_COLUMNS]
    notes = []
    if len(others := every["image"].drop(table.index)):
        notes.append(
            f"{path}: {len(others)} row(s) are for other images, such as {others.iloc[0]}."
        )
    table = table.assign(**{corner: numbers(table, corner, path) for corner in CORNERS})
    shortest = extents(table[CORNERS].to_numpy()).min(axis=1)
    for line in table.index[(shortest < 0) | (table["class"] == "")]:
        raise InputError(
            f"{path}, line {line}: a box needs a class, xmin below xmax, and ymin below ymax. "
            "Mend or delete that row."
        )
    if len(flat := table.index[shortest == 0]):
        notes.append(f"{path}: {len(flat)} box(es) have no area, such as that in line {flat[0]}.")
    table["class"] = table["class"].str.normalize("NFC")
    table["class"] = table.groupby(table["class"].str.casefold())["class"].transform("min")
    return table[shortest > 0], notes


def box_table(image: str, boxes: np.ndarray, classes: Sequence[str] | np.ndarray) -> pd.DataFrame:
    """One image's rows of a box table."""
    return pd.DataFrame(boxes, columns=CORNERS).assign(image=image, **{"class": classes})[_COLUMNS]
