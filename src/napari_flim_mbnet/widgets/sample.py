"""File > Open Sample."""

from napari.types import LayerDataTuple

from napari_flim_mbnet.core.markers import BACKGROUND


def open_sample() -> list[LayerDataTuple]:
    from napari_flim_mbnet.widgets.layers.annotation_layers import marker_size, points_style
    from napari_flim_mbnet.workflows.sample import sample

    image, markers = sample()
    labels = markers.labels.tolist()
    style = points_style(labels, sorted(set(labels) - {BACKGROUND}), marker_size(image.shape))
    return [
        LayerDataTuple((image.data, {"name": "ihc"}, "image")),
        LayerDataTuple((markers.points, {"name": "ihc markers", **style}, "points")),
    ]
