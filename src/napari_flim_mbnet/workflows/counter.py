"""The job that follows each click: learn, count the view, count the image."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from math import prod

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.image import Image
from napari_flim_mbnet.io.models import Model
from napari_flim_mbnet.io.projects import Setup
from napari_flim_mbnet.objects.amendments import Amendments
from napari_flim_mbnet.progress import Progress
from napari_flim_mbnet.settings.counting import CountSettings
from napari_flim_mbnet.workflows.field import Field, Recipe
from napari_flim_mbnet.workflows.live import (
    MOST_LIVE,
    Found,
    View,
    find_all,
    find_in_view,
    fits,
    settle,
)
from napari_flim_mbnet.workflows.sample import sample
from napari_flim_mbnet.workflows.sheets import Sheet
from napari_flim_mbnet.workflows.teach import marked_pairs
from napari_flim_mbnet.workflows.train import learn

_WORTH_A_PREVIEW = 1_000_000  # pixels that are out of view


@dataclass
class Counter:
    """Keeps what the next click will not change. Only the live worker's thread uses it."""

    memory: Memory = field(default_factory=Memory)
    _field: Field | None = None
    _whole: tuple[Recipe | None, Image, Found] | None = None

    def learn(self, setup: Setup, sheets: list[Sheet], progress: Progress) -> Model:
        return learn(marked_pairs(setup, sheets), setup.learning, progress, memory=self.memory)

    def find(
        self, recipe: Recipe | None, image: Image, view: View, progress: Progress
    ) -> Iterator[Found]:
        """What is in view, if that is much quicker or all that fits, and then everything."""
        if self._whole and _same(recipe, self._whole[0]) and self._whole[1] is image:
            yield self._whole[2]
            return
        everything, seen = prod(image.grid), view.pixels(image)
        if recipe and 0 < seen <= MOST_LIVE and everything > 2 * seen + _WORTH_A_PREVIEW:
            own = self._field
            if not (own and _same(recipe, own.recipe) and own.image is image and own.t == view.t):
                own = self._field = Field(recipe, image, view.t)
            progress(0, 0, "Counting what is in view")
            yield find_in_view(own, view, progress)
        elif not fits(image):
            raise InputError(
                f"{image.name} is too large to count after each click. Zoom in to see its objects, "
                "or count all of it under Run."
            )
        if fits(image):
            progress(0, 0, "Counting")
            self._whole = recipe, image, find_all(recipe, image, progress)
            yield self._whole[2]


def _same(first: Recipe | None, second: Recipe | None) -> bool:
    if first is None or second is None:
        return first is second
    models = first.model is second.model and first.classifier is second.classifier
    return models and first.diameter == second.diameter


@cache
def warm_up() -> None:
    """Load, or the first time compile, the kernels while the user is still marking."""
    image, markers = sample()
    found = find_all(Recipe(learn([(image, markers)])), image)
    settle(found, image, Amendments(), CountSettings())
