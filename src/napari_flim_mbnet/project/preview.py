"""The live preview, which follows each click: learn, count what is in view, count the image."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from math import prod
from typing import NamedTuple

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.pipeline.predictor import Pipeline, Predictor
from napari_flim_mbnet.project import results
from napari_flim_mbnet.project.images import ImageArray, ProjectImage
from napari_flim_mbnet.project.results import ImageResult, ModelResult, View
from napari_flim_mbnet.project.setup import Setup, Setups, Target
from napari_flim_mbnet.project.training import evidence_of
from napari_flim_mbnet.workflows.sample import sample
from napari_flim_mbnet.workflows.train import learn

_WORTH_A_PREVIEW = 1_000_000  # pixels that are out of view


class _ModelInput(NamedTuple):
    pipeline: Pipeline | None
    image: Image

    def same_as(self, other: "_ModelInput") -> bool:
        """Models and images are frozen, so it is enough that they are the same objects."""
        first, second = self.pipeline, other.pipeline
        if self.image is not other.image:
            return False
        if first is None or second is None:
            return first is second
        same_models = first.model is second.model and first.classifier is second.classifier
        return same_models and first.diameter == second.diameter


class LivePreview:
    """Keeps what the next click will not change. One thread at a time may use it."""

    def __init__(self) -> None:
        self._memory = Memory()
        self._predictors: dict[Target, tuple[_ModelInput, Predictor]] = {}
        self._whole: dict[Target, tuple[_ModelInput, ModelResult]] = {}

    def learn(self, setup: Setup, marked: list[ProjectImage], progress: Progress = silent) -> Model:
        with self._memory.in_use():
            evidence = evidence_of(setup, marked)
        start = setup.models.get("flim")
        return learn(evidence, setup.learning, progress, memory=self._memory, start=start)

    def count(
        self,
        setups: Setups,
        image: ProjectImage,
        target: Target = "objects",
        view: View | None = None,
        progress: Progress = silent,
    ) -> Iterator[ImageResult]:
        """First the view, if that is much quicker or all that can be done. Then the whole image."""
        inputs = {
            key: _ModelInput(setup.pipeline, image.open(setup.reading))
            for key, setup in setups.items()
            if key in ("objects", target) or setup.pipeline
        }
        pixels = inputs[target].image
        all_known = all(self._is_known(key, model_input) for key, model_input in inputs.items())
        if view and not all_known and inputs[target].pipeline and _is_worth_counting(view, pixels):
            progress(0, 0, "Counting what is in view")
            with self._memory.in_use():
                predictions = self._predict_view(inputs, view, progress)
            yield results.correct_and_count(predictions, setups, image, target)
        elif not results.is_counted_whole(pixels):
            raise InputError(
                f"{image.name} is too large to count after each click. Zoom in to see its objects, "
                "or count all of it under Run."
            )
        if results.is_counted_whole(pixels):
            for key, model_input in inputs.items():
                if not self._is_known(key, model_input):
                    progress(0, 0, "Counting")
                    with self._memory.in_use():
                        prediction = results.predict_image(*model_input, progress)
                    self._whole[key] = model_input, prediction
            predictions = {key: self._whole[key][1] for key in inputs}
            yield results.correct_and_count(predictions, setups, image, target)

    def _is_known(self, target: Target, model_input: _ModelInput) -> bool:
        return target in self._whole and self._whole[target][0].same_as(model_input)

    def _predict_view(
        self, inputs: dict[Target, _ModelInput], view: View, progress: Progress
    ) -> dict[Target, ModelResult]:
        predictors = {
            target: self._predictor(target, pipeline, image, view.t)
            for target, (pipeline, image) in inputs.items()
            if pipeline
        }
        if "objects" not in predictors:
            children = results.predict_view(predictors["children"], view, progress)
            nothing = results.no_objects(children.segmentation.labels.shape)
            return {"objects": replace(children, segmentation=nothing), "children": children}
        objects = results.predict_view(predictors["objects"], view, progress)
        if "children" not in predictors:
            return {"objects": objects}
        children = results.predict_children(predictors["children"], objects, progress)
        return {"objects": objects, "children": children}

    def _predictor(self, target: Target, pipeline: Pipeline, image: Image, t: int) -> Predictor:
        """A predictor is kept while the view moves, since it holds the image's statistics."""
        kept, wanted = self._predictors.get(target), _ModelInput(pipeline, image)
        if not (kept and kept[0].same_as(wanted) and kept[1].t == t):
            kept = self._predictors[target] = wanted, Predictor(pipeline, image, t)
        return kept[1]


def _is_worth_counting(view: View, image: Image) -> bool:
    in_view = view.pixels(image)
    return 0 < in_view <= results.MOST_LIVE and prod(image.grid) > 2 * in_view + _WORTH_A_PREVIEW


@cache
def warm_up() -> None:
    """Load the compiled kernels, or the first time compile them, while the user is marking."""
    pixels, markers = sample()
    setup = Setup().with_learned(learn([(pixels, markers)]))
    image = ProjectImage("sample", ImageArray(pixels.data, pixels.axes))
    list(LivePreview().count({"objects": setup}, image))
