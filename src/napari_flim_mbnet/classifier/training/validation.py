"""The parts of cross-validation: folds that keep a field's crops together, and predictions."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_flim_mbnet.classifier.examples import Labelled
from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.classifier.training.round_data import (
    boxes_in,
    check_channels,
    name_classes,
    number_classes,
)
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.settings.classifier import ARTIFACT


def folds_of(labelled: Sequence[Labelled], folds: int, seed: int) -> np.ndarray:
    """Each image's fold, from 0.

    Fields are dealt out in turn, ordered by their rarest class, so that every fold gets its share
    of each. scikit-learn's stratified folds would refuse classes smaller than their number.
    """
    totals = Counter(name for image in labelled for name in image.classes)
    fields = [image.field or image.name for image in labelled]
    rarest: dict[str, tuple[float, str]] = dict.fromkeys(fields, (np.inf, ""))
    for field, image in zip(fields, labelled, strict=True):
        rarest[field] = min([rarest[field], *((totals[name], name) for name in image.classes)])
    if not 2 <= folds <= len(rarest):
        raise InputError(
            f"The examples come from {len(rarest)} field(s), which cannot make {folds} fold(s). "
            "Ask for two folds or more, and give at least as many fields."
        )
    order = sorted(np.random.default_rng(seed).permutation(list(rarest)), key=rarest.__getitem__)
    dealt = {field: place % folds for place, field in enumerate(order)}
    return np.array([dealt[field] for field in fields])


def predict(model: ClassifierModel, labelled: Sequence[Labelled]) -> pd.DataFrame:
    """For each example: its `image`, `true` and `said` class, and `p_<class>` for each class."""
    names = name_classes(labelled, model.settings, model.class_names)
    tables = []
    for image in labelled:
        planes = image.read()
        check_channels(image, planes, model.channels, "the model")
        labels = number_classes(image.classes, names, model.settings)
        probabilities = model.classify(planes, boxes_in(image, planes.shape)[labels >= 0])
        table = {
            "image": image.name,
            "true": np.array([ARTIFACT, *names])[labels[labels >= 0]],
            "said": model.verdicts[model.decide(probabilities)],
            **{f"p_{n}": column for n, column in zip(model.verdicts, probabilities.T, strict=True)},
        }
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)
