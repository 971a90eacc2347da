"""File > Save Selected Layers, for a Labels layer."""

from typing import Any

import numpy as np

GRID = "flim-mbnet grid"
"""The key of a result layer's metadata: its axes, pixel size and z step, or None for a part."""


def write_objects(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write the layer as it is now. Classes and measures come from its features."""
    import pandas as pd

    from napari_flim_mbnet.analysis.assay import measure
    from napari_flim_mbnet.core.errors import InputError
    from napari_flim_mbnet.core.image import Image, check_size
    from napari_flim_mbnet.core.markers import OBJECT
    from napari_flim_mbnet.core.segmentation import Segmentation
    from napari_flim_mbnet.widgets.layers.adoption import guessed_axes, micrometres
    from napari_flim_mbnet.workflows.exports import export_objects

    name, data = attributes["name"], data[0] if attributes["multiscale"] else data
    check_size(name, *data.shape)
    axes = guessed_axes(attributes["axis_labels"], data.shape) or "TZYX"[-data.ndim :]
    sizes = micrometres(axes, attributes["scale"], attributes["units"])
    if (grid := attributes["metadata"].get(GRID, (axes, *sizes))) is None:
        raise InputError(f"{name} holds only the part in view. Count the whole image under Run.")
    labels = np.asarray(data)
    image = Image(labels, grid[0], name, (), *grid[1:])
    own = [axis for axis in image.axes if axis in image.grid_axes]
    labels = labels.squeeze(tuple(i for i, axis in enumerate(image.axes) if axis == "Q"))
    labels = labels.transpose([own.index(axis) for axis in image.grid_axes])

    ids, numbers = np.unique(np.append(0, labels), return_inverse=True)
    ones = np.ones(len(ids) - 1)
    plain = Segmentation(numbers[1:].reshape(labels.shape), 0 * ids[1:], ones, (OBJECT,), ones)
    objects = measure(plain, image).iloc[:, :-1].assign(label=ids[1:])
    if GRID in attributes["metadata"]:
        known = pd.DataFrame(attributes["features"]).drop(columns="index")
        objects = known if known["label"].tolist() == ids[1:].tolist() else objects
    export_objects(labels, objects, image, path)
    return [path]
