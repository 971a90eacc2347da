"""The job that follows each click: learn, count the view, count the image."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from math import prod

from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.io.models import Model
from napari_flim_mbnet.io.projects import Setup
from napari_flim_mbnet.pipeline.predictor import Pipeline, Predictor
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.preview import (
    MOST_LIVE,
    Found,
    View,
    find_all,
    find_in_view,
    fits,
    settle,
)
from napari_flim_mbnet.project.training import marked_pairs
from napari_flim_mbnet.settings.counting import CountSettings
from napari_flim_mbnet.workflows.sample import sample
from napari_flim_mbnet.workflows.train import learn

_WORTH_A_PREVIEW = 1_000_000  # pixels that are out of view


@dataclass
class Counter:
    """Keeps what the next click will not change. Only the live worker's thread uses it."""

    memory: Memory = field(default_factory=Memory)
    _predictor: Predictor | None = None
    _whole: tuple[Pipeline | None, Image, Found] | None = None

    def learn(self, setup: Setup, sheets: list[ProjectImage], progress: Progress) -> Model:
        return learn(marked_pairs(setup, sheets), setup.learning, progress, memory=self.memory)

    def find(
        self, pipeline: Pipeline | None, image: Image, view: View, progress: Progress
    ) -> Iterator[Found]:
        """What is in view, if that is much quicker or all that fits, and then everything."""
        if self._whole and _same(pipeline, self._whole[0]) and self._whole[1] is image:
            yield self._whole[2]
            return
        everything, seen = prod(image.grid), view.pixels(image)
        if pipeline and 0 < seen <= MOST_LIVE and everything > 2 * seen + _WORTH_A_PREVIEW:
            own = self._predictor
            if not (
                own and _same(pipeline, own.pipeline) and own.image is image and own.t == view.t
            ):
                own = self._predictor = Predictor(pipeline, image, view.t)
            progress(0, 0, "Counting what is in view")
            yield find_in_view(own, view, progress)
        elif not fits(image):
            raise InputError(
                f"{image.name} is too large to count after each click. Zoom in to see its objects, "
                "or count all of it under Run."
            )
        if fits(image):
            progress(0, 0, "Counting")
            self._whole = pipeline, image, find_all(pipeline, image, progress)
            yield self._whole[2]


def _same(first: Pipeline | None, second: Pipeline | None) -> bool:
    if first is None or second is None:
        return first is second
    models = first.model is second.model and first.classifier is second.classifier
    return models and first.diameter == second.diameter


@cache
def warm_up() -> None:
    """Load, or the first time compile, the kernels while the user is still marking."""
    image, markers = sample()
    found = find_all(Pipeline(learn([(image, markers)])), image)
    settle(found, image, CountAnnotations(), CountSettings())
