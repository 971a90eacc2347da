"""File > Save Selected Layers, for a Labels layer."""

from typing import Any

import numpy as np

from napari_flim_mbnet.widgets.layers.metadata import GRID


def write_objects(path: str, layers: list[tuple[Any, dict[str, Any], str]]) -> list[str]:
    """Write the layer as it is now. Classes and measures come from its features."""
    import pandas as pd

    from napari_flim_mbnet.analysis.assay import measure
    from napari_flim_mbnet.core.errors import InputError
    from napari_flim_mbnet.core.image import Image, check_size
    from napari_flim_mbnet.core.markers import OBJECT
    from napari_flim_mbnet.core.segmentation import Segmentation
    from napari_flim_mbnet.widgets.layers.adoption import guessed_axes, micrometres
    from napari_flim_mbnet.workflows.exports import export_objects

    if len(layers) > 1:
        raise InputError("This saves one Labels layer. Its table has the tracks: select it alone.")
    data, attributes, _ = layers[0]
    name, data = attributes["name"], data[0] if attributes["multiscale"] else data
    check_size(name, *data.shape)
    axes = guessed_axes(attributes["axis_labels"], data.shape) or "TZYX"[-data.ndim :]
    sizes = micrometres(axes, attributes["scale"], attributes["units"])
    if (grid := attributes["metadata"].get(GRID, (axes, *sizes))) is None:
        raise InputError(f"{name} holds only the part in view. Count the whole image under Run.")
    axes, pixel_size, z_step = grid
    image = Image(np.asarray(data), axes, name, (), pixel_size, z_step)
    long_axes = [axis for axis in image.axes if axis in image.grid_axes]
    labels = image.data.squeeze(tuple(i for i, axis in enumerate(image.axes) if axis == "Q"))
    labels = labels.transpose([long_axes.index(axis) for axis in image.grid_axes])

    ids, numbers = np.unique(np.append(0, labels), return_inverse=True)
    ids, numbered = ids[1:], numbers[1:].reshape(labels.shape)
    features = pd.DataFrame(attributes["features"])
    if GRID in attributes["metadata"] and features["label"].tolist() == ids.tolist():
        objects = features.drop(columns="index")
    else:
        ones = np.ones(len(ids))
        plain = Segmentation(numbered, np.zeros(len(ids), int), ones, (OBJECT,), ones)
        objects = measure(plain, image).assign(label=ids)
        objects = objects.drop(columns=objects.filter(like="_raw"))  # those of the labels' values
    export_objects(labels, objects, image, path)
    return [path]
