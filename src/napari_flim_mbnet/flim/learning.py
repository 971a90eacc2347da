"""Learn a FLIM network from markers, by the method that the settings name."""

from collections.abc import Callable, Hashable, Sequence

from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.flim.contour.training.learning import learn_contour_model
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.model import FlimModel
from napari_flim_mbnet.flim.paper import learn_paper_model
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.flim.pretrained.learning import learn_pretrained_model
from napari_flim_mbnet.settings.flim import FlimSettings


def learn_flim(
    images: Sequence[tuple[Array, Hashable]],
    markers: Sequence[Marker],
    class_names: tuple[str, ...],
    settings: FlimSettings,
    memory: Memory,
    progress: Progress = silent,
) -> FlimModel:
    """Learn from raw (C, H, W) images, each with its name in the memory and with some markers.

    Those include background and every class.
    """
    learners: dict[str, Callable[..., FlimModel]] = {
        "learned": learn_pretrained_model,
        "contour": learn_contour_model,
        "mean": learn_paper_model,
    }
    learn = learners[settings.decoder]
    return learn(images, markers, class_names, settings, memory, progress)
