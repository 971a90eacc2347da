"""Train an MBnet from masks or from a teacher, and export it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, as_image
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.rle import four_axes
from napari_flim_mbnet.io.atomic import replacing
from napari_flim_mbnet.io.folders import Images, find_images
from napari_flim_mbnet.mbnet import training
from napari_flim_mbnet.mbnet.examples import Example
from napari_flim_mbnet.mbnet.grids import resize_labels
from napari_flim_mbnet.mbnet.model import MbnetModel
from napari_flim_mbnet.pipeline.kinds import as_mbnet
from napari_flim_mbnet.pipeline.model_input import describe, view, with_channels_of, zoom_to
from napari_flim_mbnet.settings.mbnet import MbnetSettings
from napari_flim_mbnet.stacks.slabs import slabs, structure_size
from napari_flim_mbnet.workflows.segment import segment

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
    first = None if start is None else as_mbnet(start, "can be retrained")
    images = [(as_image(image), mask) for image, mask in masked]
    if not images:
        raise InputError("There is no image with a mask to train on. Give some.")
    if first:
        images = [(with_channels_of(first, image), mask) for image, mask in images]
    planes = [pair for image, mask in images for pair in _masked_planes(image, mask)]
    known = describe([image for image, _ in planes], first.trained_on if first else None)
    examples = []
    for image, mask in planes:
        zoom = zoom_to(known.pixel_size, image)
        pixels = view(image, zoom)[:]
        if zoom != (1, 1):
            mask = resize_labels(mask, pixels.shape[1:])
        examples.append(Example(pixels, mask, name=image.name))
    model = training.train_mbnet(examples, settings, first, progress, on_loss)
    return model.model_copy(update={"trained_on": known})


def _masked_planes(image: Image, mask: np.ndarray) -> list[tuple[Image, np.ndarray]]:
    """A stack or a time-lapse teaches through a bounded number of its planes."""
    if mask.shape != image.grid:
        raise InputError(
            f"{image.name} has the shape {image.grid}, but its mask {mask.shape}. "
            "Use the mask that belongs to this image."
        )
    if len(image.grid) == 2:
        return [(image, mask)]
    masks = four_axes(mask, image.grid_axes)
    some = evenly(list(np.ndindex(masks.shape[:2])), _MOST_TAUGHT)
    frames = {
        t: slabs(image.frame(t), structure_size(image.frame(t)))
        for t in {place[0] for place in some}
    }
    return [(frames[t].plane(z), masks[t, z]) for t, z in some]


def label_with(
    teacher: Model, images: Images, progress: Progress = silent
) -> list[tuple[Image, np.ndarray]]:
    """Model-labelled (image, mask) pairs for `train_mbnet`, from a file, folder or glob."""
    if len(teacher.class_names) > 1:
        raise InputError(
            f"The teacher has the classes {', '.join(teacher.class_names)}, but an MBnet counts "
            "one. Learn a teacher from the markers of one class."
        )
    files = list(find_images(images).values())
    files = files[:: -(-len(files) // _MOST_TAUGHT)]
    pairs = []
    for done, file in enumerate(files):
        progress(done, len(files), f"Labelling {file.path.name}")
        image = with_channels_of(teacher, file.read())
        pairs.append((image, segment(teacher, image).labels))
    return pairs


def export(model: Model, path: str | Path) -> None:
    """Write an MBnet's network as an ONNX file."""
    from napari_flim_mbnet.mbnet.export import export_onnx  # training has no use for ONNX

    path = Path(path)
    if path.is_file() and path.suffix.lower() != ".onnx":
        raise InputError(f"{path} exists and is no ONNX file. Choose a name that ends in .onnx.")
    graph = export_onnx(as_mbnet(model, "can be exported"))
    with replacing(path) as file:
        file.write(graph)
