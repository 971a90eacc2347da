"""One image's objects under review: what a model says of each, unless the user said otherwise."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_flim_mbnet.classifier.boxes import boxes_of
from napari_flim_mbnet.classifier.examples import Labelled, fingerprint
from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.image import Image
from napari_flim_mbnet.io.boxes import box_table
from napari_flim_mbnet.io.tables import write_table
from napari_flim_mbnet.io.verdicts import Verdicts
from napari_flim_mbnet.objects.segmentation import Segmentation, keep_objects
from napari_flim_mbnet.progress import Progress, silent
from napari_flim_mbnet.settings.classifier import ARTIFACT, UNREVIEWED
from napari_flim_mbnet.workflows.intake import planes_for


class Review:
    """Verdicts are kept in `folder` under the image's fingerprint, and come back with the image."""

    def __init__(
        self,
        image: Image,
        found: Segmentation,
        folder: Path,
        classifier: ClassifierModel | None = None,
        progress: Progress = silent,
    ) -> None:
        self.image, self.found, self.boxes = image, found, boxes_of(found.labels)
        self.planes = image.planes()
        self.fingerprint = fingerprint(self.planes)
        self._journal = folder / f"field-{self.fingerprint:x}.csv"
        self._names = (classifier or found).class_names
        self.kinds = np.array(found.class_names, object)[found.classes]
        """Each object's likeliest class, should it be no artifact."""
        self.suggested, self.scores = self.kinds, found.scores
        if classifier:
            odds = classifier.classify(planes_for(classifier, image), self.boxes, progress)
            labels = classifier.decide(odds)
            self.kinds = classifier.verdicts[1 + odds[:, 1:].argmax(axis=1)].astype(object)
            self.suggested = classifier.verdicts[labels]
            self.scores = odds[np.arange(len(odds)), labels]

    @property
    def verdicts(self) -> Verdicts:
        """Read afresh, since another panel or window may have added to them."""
        return Verdicts(self._journal)

    def given(self) -> np.ndarray:
        """The user's verdict on each object, or an empty string."""
        return self.verdicts.on(self.boxes)

    def give(self, index: int, name: str) -> None:
        self.verdicts.give(self.boxes[index], name)

    def order(self) -> np.ndarray:
        """The objects, least certain first. Those with a verdict are certain."""
        return np.lexsort((self.scores, self.given() != ""))

    def class_names(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(n for n in (*self._names, *self.given()) if n not in ("", ARTIFACT))
        )

    def result(self) -> Segmentation:
        """The objects that are no artifacts."""
        given, names = self.given(), self.class_names()
        classes = np.where(given == "", self.suggested, given)
        keep = classes != ARTIFACT
        return replace(
            self.found,
            labels=keep_objects(self.found.labels, keep),
            classes=np.array([names.index(name) for name in classes[keep]], int),
            scores=np.where(given == "", self.scores, 1)[keep],
            class_names=names,
        )

    def labelled(self) -> Labelled:
        """The verdicts as examples. No artifact will be mined from an object that has none."""
        verdicts, open_boxes = self.verdicts, self.boxes[self.given() == ""]
        classes = (*verdicts.classes, *[UNREVIEWED] * len(open_boxes))
        boxes = np.vstack([verdicts.boxes, open_boxes])
        return Labelled(self.image.name, lambda: self.image, classes, boxes)


def export_verdicts(reviews: Sequence[Review], path: str | Path) -> None:
    """Write a box table that `train classifier --boxes` reads."""
    fields = [review.labelled() for review in reviews]
    tables = [box_table(f.name, f.boxes, f.classes) for f in fields if f.boxes is not None]
    write_table(pd.concat(tables), Path(path))
