"""The paper's measures of classes and of boxes."""

import numpy as np
import pandas as pd
import shapely
from sklearn import metrics

from napari_flim_mbnet.classifier.boxes import CORNERS, iou


def score_classes(predictions: pd.DataFrame) -> pd.DataFrame:
    """A row for each class against all others. What is not defined is NaN.

    The predictions have the columns `true` and `said`, and for an AUC also `p_<class>`.
    """
    rows = {}
    for name in sorted(set(predictions["true"])):
        wanted, given = predictions["true"] == name, predictions["said"] == name
        rows[name] = {
            "examples": wanted.sum(),
            "accuracy": (wanted == given).mean(),
            "precision": wanted[given].mean(),
            "recall": given[wanted].mean(),
            "f1": 2 * (wanted & given).sum() / (wanted.sum() + given.sum()),
            "sensitivity": given[wanted].mean(),
            "specificity": (~given)[~wanted].mean(),
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("class")
    for name, curve in roc_curves(predictions).groupby("class"):
        rates = curve["false_positive_rate"], curve["true_positive_rate"]
        table.loc[name, "auc"] = metrics.auc(*rates)
    return table


def roc_curves(predictions: pd.DataFrame) -> pd.DataFrame:
    """The points of each class's ROC curve against all others."""
    true = predictions["true"]
    points = [
        (name, *point)
        for name in sorted(set(true))
        if f"p_{name}" in predictions and true.nunique() > 1
        for point in zip(*metrics.roc_curve(true == name, predictions[f"p_{name}"]), strict=True)
    ]
    columns = ["class", "false_positive_rate", "true_positive_rate", "threshold"]
    return pd.DataFrame(points, columns=columns)


def score_boxes(found: pd.DataFrame, true: pd.DataFrame) -> dict[str, float]:
    """COCO's AP at IoU 0.5 and mAP over 0.5 to 0.95, as means over the true classes.

    Both tables have `image`, `class` and the corners, and `found` has `score`. The counts are at
    IoU 0.5.
    """
    found = found.sort_values("score", ascending=False, kind="stable")
    precisions, hits = {}, 0
    for name, wanted in true.groupby("class"):
        matched = _match(found[found["class"] == name], wanted, np.arange(10, 20) / 20)
        precisions[name] = [_average_precision(row, len(wanted)) for row in matched]
        hits += int(matched[0].sum())
    table = np.array(list(precisions.values()) or [[np.nan]])
    per_class = {f"ap50_{name}": row[0] for name, row in precisions.items() if len(table) > 1}
    return {
        "ap50": float(table[:, 0].mean()),
        "map": float(table.mean()),
        **per_class,
        "true_boxes": hits,
        "false_boxes": len(found) - hits,
        "missed_boxes": len(true) - hits,
    }


def _match(found: pd.DataFrame, true: pd.DataFrame, levels: np.ndarray) -> np.ndarray:
    """(levels, N) whether each box, best first, takes a true box that is still free."""
    matched = np.zeros((len(levels), len(found)), bool)
    found_boxes, rows_of = found[CORNERS].to_numpy(float), found.groupby("image").indices
    for image, wanted in true.groupby("image"):
        true_boxes = wanted[CORNERS].to_numpy(float)
        tree = shapely.STRtree(shapely.box(*true_boxes.T))
        free = np.ones((len(levels), len(wanted)), bool)
        for row in rows_of.get(image, ()):
            near = np.sort(tree.query(shapely.box(*found_boxes[row])))
            if len(near):
                overlaps = iou(found_boxes[[row]], true_boxes[near]) * free[:, near]
                hits = overlaps.max(axis=1) >= levels
                matched[:, row] = hits
                free[hits, near[overlaps.argmax(axis=1)][hits]] = False
    return matched


def _average_precision(hits: np.ndarray, true: int) -> float:
    """The mean, over 101 recalls, of the best precision at that recall or above."""
    so_far = np.cumsum(hits)
    precision = np.append(so_far / np.arange(1, len(hits) + 1), 0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[np.searchsorted(so_far / true, np.arange(101) / 100)].mean())
