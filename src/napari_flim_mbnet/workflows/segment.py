"""Apply a model of any kind to one image."""

import numpy as np

from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, as_image, check_size
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.segmentation import Segmentation
from napari_flim_mbnet.flim.model import FlimModel
from napari_flim_mbnet.pipeline.kinds import as_mbnet
from napari_flim_mbnet.pipeline.model_input import planes_for
from napari_flim_mbnet.pipeline.predictor import Pipeline, Predictor
from napari_flim_mbnet.pipeline.whole_image import find_in_image


def segment(
    model: Model,
    image: Image | np.ndarray,
    diameter: float | None = None,
    classifier: Model | None = None,
    *,
    corrections: Corrections | None = None,
    tile: int | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """Find and count the objects of an image. Those of a time-lapse are numbered on through it.

    An MBnet takes a `diameter`, in pixels, for objects of another size than it was trained on.
    A `classifier` drops the artifacts among the objects, and gives the rest a class and a score.
    A large image is worked in tiles, whose side `tile` overrides.
    """
    image, pipeline = as_image(image), Pipeline(model, diameter, classifier)
    check_size(image.name, *image.grid)
    predictors = [Predictor(pipeline, image, t, corrections) for t in range(image.length("T"))]
    return find_in_image(predictors, tile, progress)


def block_saliencies(model: Model, image: Image | np.ndarray) -> list[np.ndarray]:
    """A FLIM network's (H, W) saliency after each of its blocks, by the mean-based decoder."""
    if not isinstance(model, FlimModel):
        raise InputError("This model is no FLIM network, so it has no blocks. Learn or load one.")
    return list(model.block_saliencies(planes_for(model, as_image(image))))


def activation_maps(
    model: Model, image: Image | np.ndarray, diameter: float | None = None
) -> dict[str, np.ndarray]:
    """An MBnet's (maps, rows, columns) activations, by layer."""
    planes = planes_for(model, as_image(image))
    return as_mbnet(model, "has activation maps").activation_maps(planes, diameter)
