"""Train a classifier, or add a round to one."""

from collections import deque
from collections.abc import Sequence

from napari_flim_mbnet.classifier.cumulative import train_rounds
from napari_flim_mbnet.classifier.examples import Labelled
from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.pipeline.kinds import as_classifier
from napari_flim_mbnet.settings.classifier import ClassifierSettings
from napari_flim_mbnet.workflows.labelled import at_one_pixel_size


def train_classifier(
    labelled: Sequence[Labelled],
    settings: ClassifierSettings | None = None,
    start: Model | None = None,
    progress: Progress = silent,
) -> ClassifierModel:
    """Train on the examples of `read_labelled` or `label_boxes`.

    With `start` this is a further round, by default with that model's settings. The result's
    `rounds[-1].worse` says whether it forgot.
    """
    first = as_classifier(start, "takes another round") if start else None
    settings = settings or (first.settings if first else ClassifierSettings())
    labelled, known = at_one_pixel_size(labelled, first)
    model = deque(train_rounds(labelled, settings, first, progress), maxlen=1).pop()
    return model.model_copy(update={"trained_on": known})
