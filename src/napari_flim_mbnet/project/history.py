"""Undo and redo."""

from collections import deque
from typing import NamedTuple

from napari_flim_mbnet.analysis.annotations import Annotations
from napari_flim_mbnet.project.file_format import AnnotationKey
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.setup import Setups, Target

_MOST_STEPS = 200


class Checkpoint(NamedTuple):
    """All that one change replaced. Its parts are frozen, so keeping them costs no copy."""

    what: str
    """The change in the user's words, such as "marker"."""
    setups: Setups
    target: Target
    annotations: dict[ProjectImage, dict[AnnotationKey, Annotations]]
    """Only of the images that the change touched."""


class History:
    def __init__(self) -> None:
        self.past: deque[Checkpoint] = deque(maxlen=_MOST_STEPS)
        self.undone: deque[Checkpoint] = deque()
        self.revision = 0
        """Rises with each change, undo and redo."""

    def record(self, before: Checkpoint) -> None:
        """After a new change, what was undone can no longer be redone."""
        self.past.append(before)
        self.undone.clear()
        self.revision += 1
