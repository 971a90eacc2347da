"""How well a classifier does on fields that it has not seen."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from napari_flim_mbnet.classifier.cumulative import train_rounds
from napari_flim_mbnet.classifier.evaluation import roc_curves, score_classes
from napari_flim_mbnet.classifier.examples import Labelled
from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.classifier.training.descent import within
from napari_flim_mbnet.classifier.training.validation import folds_of, predict
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.io.tables import write_table
from napari_flim_mbnet.settings.classifier import ClassifierSettings
from napari_flim_mbnet.workflows.labelled import at_one_pixel_size


class Validation(NamedTuple):
    folds: pd.DataFrame
    """The accuracy of each fold after each round."""
    classes: pd.DataFrame
    """The measures of each class, over the last rounds of all folds."""
    roc: pd.DataFrame
    predictions: pd.DataFrame

    @property
    def accuracy(self) -> float:
        return float((self.predictions["true"] == self.predictions["said"]).mean())

    def save(self, folder: str | Path) -> None:
        """Write each table as a CSV."""
        for name, table in self._asdict().items():
            write_table(table, Path(folder, f"validation_{name}.csv"))


def cross_validate(
    labelled: Sequence[Labelled],
    settings: ClassifierSettings | None = None,
    folds: int = 5,
    start: ClassifierModel | None = None,
    progress: Progress = silent,
) -> Validation:
    """Train once for each fold, on the other folds. A field's crops all lie in one fold."""
    settings = settings or (start.settings if start else ClassifierSettings())
    assigned = folds_of(labelled, folds, settings.seed)
    labelled, _ = at_one_pixel_size(labelled, start)
    rows, tables = [], []
    for fold in range(folds):
        held = [image for image, at in zip(labelled, assigned, strict=True) if at == fold]
        rest = [image for image, at in zip(labelled, assigned, strict=True) if at != fold]
        report = within(progress, fold, folds, f"Fold {fold + 1}: ")
        try:
            for model in train_rounds(rest, settings, start, report):
                table = predict(model, held).assign(fold=fold + 1)
                accuracy = (table["true"] == table["said"]).mean()
                rows.append((fold + 1, len(model.rounds), len(table), accuracy))
        except InputError as error:
            raise InputError(f"Without the fold of {held[0].name}: {error}") from error
        tables.append(table)
    predictions = pd.concat(tables, ignore_index=True).fillna(0)  # a fold may lack a rare class
    return Validation(
        pd.DataFrame(rows, columns=["fold", "round", "examples", "accuracy"]),
        score_classes(predictions).reset_index(),
        roc_curves(predictions),
        predictions,
    )
