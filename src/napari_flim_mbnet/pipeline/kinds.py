"""Insist on a kind of model."""

from pathlib import Path

from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.io.models import load_model
from napari_flim_mbnet.mbnet.model import MbnetModel


def as_mbnet(model: Model, ability: str) -> MbnetModel:
    """The model, if it is an MBnet, the only kind with this ability."""
    if not isinstance(model, MbnetModel):
        raise InputError(f"This is a {model.kind} model, but only an MBnet {ability}. Use one.")
    return model


def as_classifier(model: Model, ability: str = "checks objects") -> ClassifierModel:
    """The model, if it is a classifier, the only kind with this ability."""
    if not isinstance(model, ClassifierModel):
        raise InputError(f"This is a {model.kind} model, but only a classifier {ability}. Use one.")
    return model


def load_classifier(path: str | Path) -> ClassifierModel:
    model = load_model(path)
    if not isinstance(model, ClassifierModel):
        raise InputError(
            f"{path} is a {model.kind} model, but a classifier is expected. Train or choose one."
        )
    return model
