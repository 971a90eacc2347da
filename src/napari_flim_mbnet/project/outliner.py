"""Add an object with one click, and mend it with further ones."""

from dataclasses import dataclass, replace

import numpy as np

from napari_flim_mbnet.analysis import edits
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.pipeline.predictor import Pipeline
from napari_flim_mbnet.project.results import ModelResult
from napari_flim_mbnet.workflows.outline import outline

Point = tuple[int, int]


@dataclass(frozen=True)
class _Clicks:
    image: Image
    t: int
    z: int
    plane: Image
    inside: tuple[Point, ...] = ()
    outside: tuple[Point, ...] = ()


class Outliner:
    """Remembers the clicks of the object that was added last."""

    def __init__(self) -> None:
        self._memory = Memory(2**25)
        self._last: _Clicks | None = None

    def click(
        self,
        pipeline: Pipeline,
        prediction: ModelResult,
        t: int,
        mends: bool,
        labels: np.ndarray,
        z: int,
        path: np.ndarray,
    ) -> np.ndarray:
        """With its first four arguments given, this is a tool like those of `edits`."""
        image, corner, last = prediction.image, np.array(prediction.corner[2:]), self._last
        place = np.rint(path[0]).astype(int).clip(0, np.subtract(labels.shape[1:], 1))
        point, under = tuple((place + corner).tolist()), labels[z][*place]
        if last is None or last.image.data is not image.data or (last.t, last.z) != (t, z):
            last = _Clicks(image, t, z, image.frame(t).plane(z))

        if not mends:
            if under:
                raise InputError("An object is there. To mend the one you added, hold Shift.")
            label, clicks = labels.max() + 1, replace(last, inside=(point,), outside=())
        else:
            first = np.subtract(last.inside[:1] or [(-1, -1)], corner)[0]
            is_shown = ((first >= 0) & (first < labels.shape[1:])).all()
            if not (label := labels[z][*first] if is_shown else 0):
                raise InputError("A click with Shift mends the object that you added. Add one.")
            if under == label:
                clicks = replace(last, outside=(*last.outside, point))
            elif under:
                raise InputError("Another object is there. Merge the two, or delete it first.")
            else:
                clicks = replace(last, inside=(*last.inside, point))

        arguments = clicks.plane, clicks.inside, clicks.outside, pipeline.diameter
        rows, columns = outline(pipeline.model, *arguments, memory=self._memory)
        self._last = clicks
        pixels = np.column_stack([rows, columns]) - corner
        return edits.redraw(labels, z, label, pixels, np.subtract(clicks.inside, corner))
