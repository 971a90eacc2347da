"""The verdicts on one image, written through to a file so that none is ever lost."""

from pathlib import Path

import numpy as np

from napari_flim_mbnet.classifier.boxes import CORNERS, SAME_OBJECT, iou
from napari_flim_mbnet.io.boxes import box_table, read_boxes
from napari_flim_mbnet.io.tables import write_table


class Verdicts:
    """Each belongs to a box, so it outlasts the segmentation that it was given on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.boxes, self.classes = np.empty((0, 4)), np.empty(0, object)
        if path.exists():
            table = read_boxes(path, [path.stem])[0]
            self.boxes, self.classes = table[CORNERS].to_numpy(), table["class"].to_numpy(object)

    def __len__(self) -> int:
        return len(self.classes)

    def on(self, boxes: np.ndarray) -> np.ndarray:
        """The verdict on each box, or an empty string."""
        overlaps = np.column_stack([np.full(len(boxes), SAME_OBJECT), iou(boxes, self.boxes)])
        return np.append("", self.classes)[overlaps.argmax(axis=1)]

    def give(self, box: np.ndarray, name: str) -> None:
        """Replace the verdict on a box. An empty name withdraws it."""
        others = iou(box[None], self.boxes)[0] <= SAME_OBJECT
        self.boxes, self.classes = self.boxes[others], self.classes[others]
        if name:
            self.boxes, self.classes = np.vstack([self.boxes, box]), np.append(self.classes, name)
        if len(self):
            write_table(box_table(self._path.stem, self.boxes, self.classes), self._path)
        else:
            self._path.unlink(missing_ok=True)
