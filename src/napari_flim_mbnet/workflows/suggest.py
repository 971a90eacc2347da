"""Say which image to mark next."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.io.folders import Images, find_images
from napari_flim_mbnet.io.labels.markers import find_markers
from napari_flim_mbnet.io.labels.masks import find_masks, read_mask
from napari_flim_mbnet.metrics import tally_pixels
from napari_flim_mbnet.workflows.segment import segment


def suggest(
    model: Model,
    images: Images,
    masks: str | Path | None = None,
    marked: Collection[str] = (),
    progress: Progress = silent,
) -> pd.DataFrame:
    """Rank the images that are not yet `marked`, the most useful to mark first.

    With masks, that is the one with the lowest F-beta, as in the FLIM paper. Without, it is the
    one with the most doubt. An image that cannot be counted comes last, with its `error`.
    """
    files = {name: file for name, file in find_images(images).items() if name not in marked}
    if not files:
        raise InputError("Every image is marked already. Give other images.")
    truths = find_masks(files, masks) if masks else {}
    names = list(truths or files)
    rows = []
    for done, name in enumerate(names):
        progress(done, len(names), name)
        row: dict[str, object] = {"image": name, "path": files[name].path}
        try:
            image = files[name].read()
            result = segment(model, image)
            row |= {"count": result.count, "doubt": result.doubt}
            if truths:
                truth = read_mask(truths[name], image)
                row["f_beta"] = tally_pixels(result.labels, truth).f_beta()
        except InputError as error:
            row["error"] = str(error)
        rows.append(row)
    table, measure = pd.DataFrame(rows), "f_beta" if truths else "doubt"
    if measure not in table:
        raise InputError(table["error"][0])
    return table.sort_values(measure, ascending=bool(truths), kind="stable", ignore_index=True)


def marked_names(images: Images, markers: str | Path) -> list[str]:
    """The images that have a file in the markers folder."""
    return list(find_markers(find_images(images), markers))
