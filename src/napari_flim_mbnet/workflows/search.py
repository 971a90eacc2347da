"""The FLIM paper's choices for those who have masks: the architecture, and the training images."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.markers import Markers
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.flim.model import FlimModel
from napari_flim_mbnet.metrics import tally_pixels
from napari_flim_mbnet.settings.flim import FlimSettings, GridSettings
from napari_flim_mbnet.workflows.segment import segment
from napari_flim_mbnet.workflows.train import learn

Marked = dict[str, tuple[Image, Markers]]
Masked = dict[str, tuple[Image, np.ndarray]]
Validation = Sequence[tuple[Image, np.ndarray]]


class Search(NamedTuple):
    best: FlimModel
    trials: pd.DataFrame


def _validation(marked: Marked, masked: Masked) -> Validation:
    validation = [pair for name, pair in masked.items() if name not in marked]
    if not validation:
        raise InputError("Only marked images have a mask. Add masks of unmarked ones to test on.")
    return validation


def _f1(model: FlimModel, validation: Validation) -> list[float]:
    return [tally_pixels(segment(model, image).labels, mask).f1 for image, mask in validation]


def search_architecture(
    marked: Marked,
    masked: Masked,
    settings: FlimSettings,
    grid: GridSettings | None = None,
    progress: Progress = silent,
) -> Search:
    """Try each architecture. The best mean F1 of the pixels wins, and of equals the smallest."""
    grid, validation = grid or GridSettings(), _validation(marked, masked)
    if settings.decoder == "learned":  # the pretrained network has no blocks to choose
        settings = settings.model_copy(update={"decoder": "contour"})
    choices = list(product(grid.try_kernel_sizes, grid.try_kernels_per_marker, grid.try_blocks))
    models, rows = [], []
    for done, values in enumerate(choices):
        choice = dict(zip(("kernel_size", "kernels_per_marker", "blocks"), values, strict=True))
        progress(done, len(choices), ", ".join(f"{key} {value}" for key, value in choice.items()))
        model = learn(list(marked.values()), FlimSettings.preset(**settings.model_dump() | choice))
        models.append(model)
        rows.append(
            choice | {"parameters": model.parameters, "f1": np.mean(_f1(model, validation))}
        )
    trials = pd.DataFrame(rows).sort_values(["f1", "parameters"], ascending=[False, True])
    return Search(models[trials.index[0]], trials)


def select_images(
    marked: Marked,
    masked: Masked,
    settings: FlimSettings,
    progress: Progress = silent,
) -> Search:
    """Start from a random marked image, then try the one that the model does worst on, and so on.

    An image stays in the training set only if it raises the mean F1 on the validation images.
    """
    waiting, validation = list(marked), _validation(marked, masked)
    for name in marked.keys() - masked.keys():
        raise InputError(f"{name} has markers but no mask. Add its mask, or remove its markers.")
    name = waiting[np.random.default_rng(settings.seed).integers(len(waiting))]
    kept: list[str] = []
    rows: list[dict] = []
    best, best_f1 = None, -1.0
    while True:
        progress(len(rows), len(marked), name)
        waiting.remove(name)
        model = learn([marked[other] for other in (*kept, name)], settings)
        f1 = float(np.mean(_f1(model, validation)))
        rows.append({"image": name, "f1": f1, "kept": f1 > best_f1})
        if best is None or f1 > best_f1:
            best, best_f1, kept = model, f1, [*kept, name]
        if not waiting:
            return Search(best, pd.DataFrame(rows))
        name = waiting[np.argmin(_f1(best, [masked[other] for other in waiting]))]
