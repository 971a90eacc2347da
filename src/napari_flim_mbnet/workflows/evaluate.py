"""Score results against true masks or true counts."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet import metrics
from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.io.folders import find_partners, stem
from napari_flim_mbnet.io.images import IMAGE_SUFFIXES, read_labels
from napari_flim_mbnet.io.results import ResultFolder
from napari_flim_mbnet.io.tables import numbers, read_table
from napari_flim_mbnet.metrics import Tally
from napari_flim_mbnet.objects.segmentation import as_objects
from napari_flim_mbnet.progress import Progress, silent
from napari_flim_mbnet.workflows.masks import read_mask


def score_masks(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """All measures over (labels, true mask) pairs.

    F-beta, weighted F and MAE are means over the images; the others pool all images.
    """
    pixels, objects, errors, weighted = [], [], [], []
    for labels, truth in pairs:
        pixels.append(metrics.tally_pixels(labels, truth))
        objects.append(metrics.tally_objects(labels, as_objects(truth)))
        errors.append(metrics.mean_absolute_error(labels > 0, truth))
        weighted.append(metrics.weighted_f(labels > 0, truth))
    pooled = Tally.pooled(pixels)
    return {
        "f_beta": float(np.mean([tally.f_beta() for tally in pixels])),
        "weighted_f": float(np.mean(weighted)),
        "mae": float(np.mean(errors)),
        "dice": pooled.f1,
        "iou": pooled.iou,
        "precision": pooled.precision,
        "recall": pooled.recall,
        "object_f1": Tally.pooled(objects).f1,
    } | score_counts([t.found for t in objects], [t.true for t in objects])


def score_counts(found: list[int], true: list[int]) -> dict[str, float]:
    """The measures that need only counts. One that these images do not define is NaN."""
    alarms = [ours > 0 for ours, theirs in zip(found, true, strict=True) if theirs == 0]
    return {
        "count_error": metrics.count_error(
            [Tally(0, *pair) for pair in zip(found, true, strict=True)]
        ),
        "false_alarms": float(np.mean(alarms)) if alarms else np.nan,
        **metrics.count_agreement(found, true)._asdict(),
        "images": len(found),
    }


class Evaluation(NamedTuple):
    scores: dict[str, float]
    unscored: list[str]
    """The counted images that have no truth."""


def evaluate(out: str | Path, truth: str | Path, progress: Progress = silent) -> Evaluation:
    """Score a run's folder against a folder of masks, or a CSV of `image,count` or of boxes."""
    folder, truth = ResultFolder(out), Path(truth)
    if not folder.counts.is_file():
        raise InputError(f"{out} holds no finished run. Give the folder that `run` wrote.")
    table = read_table(folder.counts, ["image", "count"])
    found = dict(zip(table["image"], numbers(table, "count", folder.counts), strict=True))
    if not found:
        raise InputError(f"{folder.counts} lists no image. See {folder.failures}, and run again.")
    if truth.suffix.lower() == ".csv":
        true = _true_counts(truth, list(found))
        scores = score_counts([int(found[name]) for name in true], list(true.values()))
        return Evaluation(scores, [name for name in found if name not in true])
    masks = find_partners(list(found), truth, IMAGE_SUFFIXES, "mask")

    def pairs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for done, (name, path) in enumerate(masks.items()):
            progress(done, len(masks), name)
            labels = read_labels(folder.labels(name))
            yield labels, read_mask(path, labels.shape)

    return Evaluation(score_masks(pairs()), [name for name in found if name not in masks])


def _true_counts(path: Path, names: list[str]) -> dict[str, int]:
    table = read_table(path, ["image"])
    known = {name.casefold(): name for name in names}
    images = [
        known.get(n.casefold()) or known.get(stem(Path(n)).casefold()) for n in table["image"]
    ]
    if not any(images):
        raise InputError(f"{path} lists none of the run's images. Name them like {names[0]}.")
    if "count" in table:
        counts = numbers(table, "count", path)
        listed = [image for image in images if image]
        if len(set(listed)) < len(listed) or (counts < 0).any() or (counts % 1).any():
            raise InputError(f"{path} needs one whole count for each image. Mend its rows.")
        return {image: int(n) for image, n in zip(images, counts, strict=True) if image}
    if not {"class", "xmin", "ymin", "xmax", "ymax"} <= set(table):
        raise InputError(f"{path} needs a column count, or class,xmin,ymin,xmax,ymax. Add it.")
    true = dict.fromkeys(names, 0)  # an image without a box is empty
    for image, kind in zip(images, table["class"], strict=True):
        if image and kind.casefold() != "artifact":
            true[image] += 1
    return true
