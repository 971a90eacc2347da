"""File > Open Sample."""

from typing import Any

from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.widgets.layers.metadata import SAMPLE


def open_sample() -> list[tuple[Any, dict[str, Any], str]]:
    from napari_flim_mbnet.widgets.layers.annotation_layers import marker_size, points_style
    from napari_flim_mbnet.widgets.layers.colours import class_colours
    from napari_flim_mbnet.workflows.sample import sample

    image, markers = sample()
    labels = markers.labels.tolist()
    colours = class_colours(sorted(set(labels) - {BACKGROUND}), brightness=1)
    style = points_style(labels, colours, marker_size(image.shape))
    return [
        (image.data, {"name": "ihc", "metadata": {SAMPLE: True}}, "image"),
        (markers.points, {"name": "ihc markers", "metadata": {SAMPLE: True}, **style}, "points"),
    ]
