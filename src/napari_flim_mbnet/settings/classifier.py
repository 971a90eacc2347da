"""Settings of a classifier: what it looks at, how it trains, and how it searches a field."""

import re
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from napari_flim_mbnet.settings.base import Settings

ARTIFACT = "artifact"
"""The class that means "not an object"."""
UNREVIEWED = "unreviewed"
"""The class of a box that is no example, neither of an object nor of an artifact."""


class ClassifierSettings(Settings):
    """How a classifier is built, trained and read."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {
            "artifact_names": ("artifacts", "class0", "0"),
            "network": "paper",
            "context": 1,
            "square": False,
            "standardise": False,
            "schedule": "cumulative",
            "centre": True,
            "batch_size": 8,
            "learning_rate": 0.005,
            "momentum": 0.9,
            "optimiser": "sgd",
            "rehearse": False,
            "hard_mining": 0,
            "use_size": False,
            "all_views": False,
        }
    }
    architecture: ClassVar[tuple[str, ...]] = (
        "network",
        "context",
        "square",
        "standardise",
        "centre",
    )
    """The settings that give weights and remembered examples their meaning."""

    steps: int = Field(
        1200, ge=1, le=1_000_000, description="Training steps. A later round takes half as many."
    )
    seed: int = Field(0, ge=0, lt=2**31, description="The same seed gives the same model.")
    min_score: float = Field(
        0.5, gt=0, lt=1, description="What is less likely than this to be an object is dropped."
    )
    mine: bool = Field(
        True, description="Take artifacts from between the boxes. Off, only boxes are examples."
    )
    hard_mining: int = Field(
        3, ge=0, le=20, description="How often training stops to add its own false finds."
    )
    artifact_names: tuple[str, ...] = Field(
        ("artifacts", "artefact", "artefacts"),
        description=f"Further classes or folders that mean {ARTIFACT}.",
    )
    memory: int = Field(
        80, ge=1, le=5000, description="Examples of each class that the model remembers."
    )
    rehearse: bool = Field(True, description="A later round trains on remembered examples too.")

    schedule: Literal["steps", "cumulative", "conventional"] = Field(
        "steps",
        description="steps varies each example afresh. The others are the paper's: a round for the "
        "originals and each of five augmentations, or all six sets at once.",
    )
    epochs: int = Field(
        200, ge=1, le=100_000, description="In the paper's schedules, the most passes over a set."
    )
    stop_loss: float = Field(
        0.001, ge=0, description="In the paper's schedules, a pass with less loss is the last."
    )
    batch_size: int = Field(48, ge=2, le=1024, description="Examples in a step.")
    learning_rate: float = Field(0.002, gt=0, le=10, description="The highest learning rate.")
    optimiser: Literal["muon", "sgd"] = Field(
        "muon", description="Muon for kernels and AdamW for the rest, or the paper's SGD."
    )
    momentum: float = Field(0, ge=0, lt=1, description="The share of its last step that SGD keeps.")

    network: Literal["compact", "paper"] = Field(
        "compact",
        description="compact takes 64 x 64 pixels and also fits boxes. paper takes 128 x 128, and "
        "has sigmoid outputs and the mean squared error as its loss.",
    )
    context: float = Field(
        1.5, ge=1, le=4, description="The network's window is this many times an object's size."
    )
    square: bool = Field(True, description="Windows are square. Otherwise boxes are stretched.")
    standardise: bool = Field(
        True, description="Remove each window's background slope, brightness and contrast."
    )
    centre: bool = Field(
        False, description="Without standardise: give each window a mean of 0 and a deviation of 1."
    )
    use_size: bool = Field(True, description="An object's size has a say in its class.")
    all_views: bool = Field(True, description="Average over the eight flips and quarter turns.")

    @model_validator(mode="after")
    def _check_schedule(self) -> Self:
        if self.schedule != "steps" and self.network != "paper":
            raise ValueError("The paper's schedules teach no boxes. Use them with its preset")
        return self

    def means_artifact(self, name: str) -> bool:
        """Letter case, spaces, hyphens and underscores make no difference."""
        plain = [re.sub(r"[ _-]", "", n.casefold()) for n in (name, ARTIFACT, *self.artifact_names)]
        return plain[0] in plain[1:]
