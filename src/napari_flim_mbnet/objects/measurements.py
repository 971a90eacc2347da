"""The table of an image's objects."""

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_flim_mbnet.image import Image
from napari_flim_mbnet.objects.segmentation import Segmentation, at_frame


def measure(result: Segmentation, image: Image) -> pd.DataFrame:
    """One row per object: position, size, shape and raw intensity, with units in the names.

    `ymax` and `xmax` are one past the object's last pixel.
    """
    pixels = np.flatnonzero(result.labels)
    owner = result.labels.ravel()[pixels] - 1
    rows, columns = np.divmod(pixels, result.labels.shape[1])
    area = np.bincount(owner, minlength=result.count)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner, values, result.count) / area

    y, x = mean(rows), mean(columns)
    boxes = [(r.start, c.start, r.stop, c.stop) for r, c in ndimage.find_objects(result.labels)]
    table = {
        "label": np.arange(1, result.count + 1),
        "class": np.array(result.class_names)[result.classes],
        "score": np.round(result.scores, 4),
        "y": y,
        "x": x,
        **dict(
            zip(
                ("ymin", "xmin", "ymax", "xmax"), np.array(boxes, int).reshape(-1, 4).T, strict=True
            )
        ),
        "at_frame": at_frame(result.labels),
    }
    down, across = rows - y[owner], columns - x[owner]
    yy, xx, yx = mean(down * down), mean(across * across), mean(down * across)
    units = {"px": (1.0, 1.0)} | ({"um": image.pixel_size} if image.pixel_size else {})
    for unit, (height, width) in units.items():
        # The axes of the ellipse with the object's second moments.
        middle = (yy * height**2 + xx * width**2) / 2
        spread = np.hypot((yy * height**2 - xx * width**2) / 2, yx * height * width)
        table[f"area_{unit}2"] = area * height * width
        table[f"length_{unit}"] = 4 * np.sqrt(middle + spread)
        table[f"width_{unit}"] = 4 * np.sqrt(np.maximum(middle - spread, 0))
    planes = image.planes()
    named = len(set(image.channel_names)) == len(planes)
    for index, plane in enumerate(planes):
        name = image.channel_names[index] if named else f"channel{index + 1}"
        table[f"mean_{name}_raw"] = mean(plane[rows, columns])
    return pd.DataFrame(table)
