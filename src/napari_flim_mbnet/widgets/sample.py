"""File > Open Sample."""

from napari.types import LayerDataTuple

from napari_flim_mbnet.widgets.marker_layers import points_style


def open_sample() -> list[LayerDataTuple]:
    from napari_flim_mbnet.workflows.sample import sample

    image, markers = sample()
    style = points_style(markers.labels.tolist(), image.shape)
    return [
        LayerDataTuple((image.data, {"name": "ihc"}, "image")),
        LayerDataTuple((markers.points, {"name": "ihc markers", **style}, "points")),
    ]
