"""Train an MBnet from masks or from a teacher, and export it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.image import Image, as_image
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.io.folders import find_images
from napari_flim_mbnet.io.images import read_image
from napari_flim_mbnet.io.models import Model
from napari_flim_mbnet.mbnet import training
from napari_flim_mbnet.mbnet.examples import Example
from napari_flim_mbnet.mbnet.export import export_onnx
from napari_flim_mbnet.mbnet.model import MbnetModel
from napari_flim_mbnet.progress import Progress, silent
from napari_flim_mbnet.settings.mbnet import MbnetSettings
from napari_flim_mbnet.workflows.segment import as_mbnet, segment

_MOST_TAUGHT = 48  # images; a larger folder is sampled evenly


def train_mbnet(
    masked: Sequence[tuple[Image | np.ndarray, np.ndarray]],
    settings: MbnetSettings | None = None,
    start: Model | None = None,
    progress: Progress = silent,
    on_loss: Callable[[float], None] = lambda loss: None,
) -> MbnetModel:
    """Train on (image, mask) pairs, from the weights of `start` if there is one.

    A mask has one ID per object, or one value for all. `on_loss` gets each step's loss.
    """
    images = [(as_image(image), mask) for image, mask in masked]
    examples = [Example(image.planes(), mask, name=image.name) for image, mask in images]
    first = None if start is None else as_mbnet(start, "can be retrained")
    return training.train_mbnet(examples, settings, first, progress, on_loss)


def label_with(
    teacher: Model, images: str | Path, progress: Progress = silent
) -> list[tuple[Image, np.ndarray]]:
    """Model-labelled (image, mask) pairs for `train_mbnet`, from a file, folder or glob."""
    if len(teacher.class_names) > 1:
        raise InputError(
            f"The teacher has the classes {', '.join(teacher.class_names)}, but an MBnet counts "
            "one. Learn a teacher from the markers of one class."
        )
    paths = list(find_images(images).values())
    paths = paths[:: -(-len(paths) // _MOST_TAUGHT)]
    pairs = []
    for done, path in enumerate(paths):
        progress(done, len(paths), f"Labelling {path.name}")
        image = read_image(path)
        pairs.append((image, segment(teacher, image).labels))
    return pairs


def export(model: Model, path: str | Path) -> None:
    """Write an MBnet's network as an ONNX file."""
    graph = export_onnx(as_mbnet(model, "can be exported"))
    with replacing(Path(path)) as file:
        file.write(graph)
