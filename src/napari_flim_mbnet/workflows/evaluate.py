"""Score results against true masks, boxes, counts or classes."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_flim_mbnet import metrics
from napari_flim_mbnet.classifier.boxes import CORNERS
from napari_flim_mbnet.classifier.evaluation import score_boxes, score_classes
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import OBJECT
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.segmentation import as_objects
from napari_flim_mbnet.io.images import read_labels
from napari_flim_mbnet.io.labels.boxes import read_boxes, rows_of_images
from napari_flim_mbnet.io.labels.masks import find_masks, read_mask
from napari_flim_mbnet.io.results import ResultFolder
from napari_flim_mbnet.io.tables import TABLE_SUFFIXES, numbers, read_table
from napari_flim_mbnet.metrics import Tally
from napari_flim_mbnet.settings.classifier import ARTIFACT, UNREVIEWED

Frame = tuple[str, float | None]
"""An image's name, and the time point if it is a time-lapse."""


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
    """Score a run's folder against a folder of masks, or a CSV of boxes, counts or classes.

    With `image,class`, an image's class is that of its surest object. Each time point of a
    time-lapse is scored as an image, against a mask or against `image,t,count`.
    """
    folder, truth = ResultFolder(out), Path(truth)
    if not folder.counts.is_file():
        raise InputError(f"{out} holds no finished run. Give the folder that `run` wrote.")
    table = read_table(folder.counts, ["image", "count"])
    counts = numbers(table, "count", folder.counts).astype(int).tolist()
    found = dict(zip(_frames(table, folder.counts), counts, strict=True))
    names = list(dict.fromkeys(table["image"]))
    if not found:
        raise InputError(f"{folder.counts} lists no image. See {folder.failures}, and run again.")
    if truth.suffix.lower() in TABLE_SUFFIXES:
        scores, scored = _score_table(folder, found, truth)
        return Evaluation(scores, sorted(set(names) - set(scored)))
    masks = find_masks(names, truth)

    def pairs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for done, (name, mask_file) in enumerate(masks.items()):
            progress(done, len(masks), name)
            labels = read_labels(folder.labels(name))
            mask = read_mask(mask_file, labels)
            yield from [(labels, mask)] if (name, None) in found else zip(labels, mask, strict=True)

    return Evaluation(score_masks(pairs()), [name for name in names if name not in masks])


def _frames(table: pd.DataFrame, path: Path) -> list[Frame]:
    timed = table[table["t"] != ""] if "t" in table else table.assign(t="").iloc[:0]
    times = dict(zip(timed.index, numbers(timed, "t", path).tolist(), strict=True))
    return [(image, times.get(line)) for line, image in table["image"].items()]


def _score_table(
    folder: ResultFolder, found: dict[Frame, int], path: Path
) -> tuple[dict[str, float], Iterable[str]]:
    """The scores, and the images that have a truth."""
    table, names = read_table(path, ["image"]), list(dict.fromkeys(name for name, _ in found))
    timed = [name for name, t in found if t is not None]
    if timed and not {"t", "count"} <= set(table):
        raise InputError(
            f"{path} has no counts by time point, but {timed[0]} is a time-lapse. Give a table "
            "with the columns image, t (from 0) and count, or a folder of masks."
        )
    if "count" not in table and set(CORNERS) & set(table):
        # An image that has only artifacts in the table is known to be empty.
        listed = list(rows_of_images(table, names, path)["image"].unique())
        boxes = read_boxes(path, names)[0]
        boxes = boxes[~boxes["class"].str.casefold().isin([ARTIFACT, UNREVIEWED])]
        true = boxes["image"].value_counts().reindex(listed, fill_value=0)
        counts = score_counts([found[name, None] for name in listed], list(true))
        objects = _found_objects(folder, boxes["class"])
        return score_boxes(objects[objects["image"].isin(listed)], boxes) | counts, listed
    table = rows_of_images(table, names, path)
    frames = [(n, None) if (n, None) in found else (n, t) for n, t in _frames(table, path)]
    for name, _ in (frame for frame in frames if frame not in found):
        raise InputError(f"{path} lists a time point that {name} does not have. Count t from 0.")
    if len(set(frames)) < len(frames):
        raise InputError(f"{path} lists an image twice, but has no boxes. Keep one row for each.")
    if "count" in table:
        true = numbers(table, "count", path)
        if (true < 0).any() or (true % 1).any():
            raise InputError(f"{path} needs one whole count for each image. Mend its rows.")
        return score_counts([found[frame] for frame in frames], list(true)), table["image"]
    if "class" not in table:
        raise InputError(f"{path} needs a column count or class, or boxes. Add one.")
    best = _found_objects(folder, table["class"]).sort_values("score").groupby("image").last()
    said = table["image"].map(best["class"]).fillna(ARTIFACT)
    true = table["class"].mask(table["class"].str.casefold() == ARTIFACT, ARTIFACT)
    measures = score_classes(pd.DataFrame({"true": true, "said": said})).drop(columns="accuracy")
    per_class = {f"{measure}_{name}": v for (name, measure), v in measures.stack().items()}
    return {"accuracy": float((true == said).mean()), **per_class}, table["image"]


def _found_objects(folder: ResultFolder, classes: pd.Series) -> pd.DataFrame:
    """The run's objects, with their classes spelled as the truth spells them."""
    table = read_table(folder.objects, ["image", "class", "score", *CORNERS])
    names = {name.casefold(): name for name in classes}
    if len(names) == 1:  # so that any model can be scored against boxes of one kind
        names.setdefault(OBJECT, *names.values())
    table["class"] = [names.get(name.casefold(), name) for name in table["class"]]
    return table.assign(**{c: numbers(table, c, folder.objects) for c in ("score", *CORNERS)})
