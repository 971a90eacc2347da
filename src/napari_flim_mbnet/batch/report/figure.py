"""A figure for a paper: the image with outlines in their classes' colours, and a scale bar."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely

from napari_flim_mbnet.analysis.polygons import trace
from napari_flim_mbnet.batch.report.plotting import encode, new_figure
from napari_flim_mbnet.batch.report.snapshot import (
    Outlined,
    Viewpoint,
    choose_viewpoint,
    class_colours,
    display,
)
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, as_image
from napari_flim_mbnet.core.rle import LABEL, to_runs
from napari_flim_mbnet.io.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIGURE_SIDE = 4096  # pixels of the image that a figure shows along a side, at most
_LEAST_SIDE = 1200  # pixels of a PNG; a small image is enlarged by a whole number
_INCHES = 6  # of the longer side
_BAR_SHARE = 0.25  # of the width, at most
_BACKING = {"facecolor": "black", "edgecolor": "none", "alpha": 0.6}


def export_figure(
    labels: np.ndarray,
    objects: pd.DataFrame,
    image: Image | np.ndarray,
    path: str | Path,
    class_names: Sequence[str] = (),
    t: int | None = None,
    z: int | None = None,
) -> None:
    """Write the objects of a table as .png or .svg. `class_names` orders the colours.

    Of a time-lapse or stack it shows the plane `t`, `z`, or else one with many objects.
    """
    image, path = as_image(image), Path(path)
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("png", "svg"):
        raise InputError(f"{path} has an unknown ending for a figure. Use .png or .svg.")
    for axis, index in (("t", t), ("z", z)):
        if index is not None and index not in range(length := image.length(axis.upper())):
            raise InputError(f"{image.name} has no {axis} = {index}. Choose 0 to {length - 1}.")
    near = objects[["y", "x"]].to_numpy()
    viewpoint = choose_viewpoint(Image(labels, image.grid_axes), FIGURE_SIDE, t=t, z=z, near=near)
    write_figure(image, [Outlined.of(labels, objects, class_names)], viewpoint, {kind: path})


def write_figure(
    image: Image,
    layers: Sequence[Outlined],
    viewpoint: Viewpoint,
    paths: Mapping[str, Path],
    regions: Sequence[shapely.Geometry] = (),
) -> None:
    """Write it in each format of `paths`. The axes count the pixels that are shown."""
    picture = display(image, viewpoint)
    height, width = picture.shape[:2]
    names = [name for layer in layers for name in layer.class_names or ("object",)]
    outlines = [rings for layer in layers for rings in _rings(layer, viewpoint, image.grid_axes)]
    colours = class_colours(picture, len(names))
    zoom = -(-_LEAST_SIDE // max(height, width))
    dpi = -(-zoom * max(height, width) // _INCHES)
    # A hair more than whole pixels, since matplotlib rounds down.
    with new_figure((zoom * width + 0.01) / dpi, (zoom * height + 0.01) / dpi, dpi=dpi) as figure:
        from matplotlib.collections import PolyCollection

        axes = figure.add_axes((0, 0, 1, 1))
        axes.imshow(picture, extent=(0, width, height, 0), interpolation="none")
        axes.set_axis_off()
        for rings, colour in zip(outlines, colours, strict=True):
            lines = PolyCollection(rings, facecolor="none", edgecolor=colour, linewidth=0.9)
            axes.add_collection(lines, autolim=False)
        _draw_regions(axes, regions, viewpoint)
        axes.set(xlim=(0, width), ylim=(height, 0))
        _draw_scale_bar(axes, image, viewpoint.columns.step, width)
        _draw_legend(axes, names, colours, viewpoint.describe(image))
        files = {path: encode(figure, kind) for kind, path in paths.items()}
    for path, content in files.items():
        with replacing(path) as file:
            file.write(content)


def _rings(layer: Outlined, viewpoint: Viewpoint, axes: str) -> list[list[np.ndarray]]:
    """For each class, the (N, 2) x and y of its objects' outlines."""
    labels, classes = layer.read(viewpoint, axes)
    found = []
    for value in range(1, max(len(layer.class_names), 1) + 1):
        runs = to_runs(labels * (classes == value))
        outlines = trace(runs, pd.DataFrame({"label": np.unique(runs[:, LABEL])}))
        found.append([ring for outline in outlines for piece in outline.pieces for ring in piece])
    return found


def _draw_regions(axes: "Axes", regions: Sequence[shapely.Geometry], viewpoint: Viewpoint) -> None:
    corner = viewpoint.rows.start - 0.5, viewpoint.columns.start - 0.5
    for ring in shapely.get_rings(shapely.get_parts(regions)) if regions else ():
        y, x = ((shapely.get_coordinates(ring) - corner) / viewpoint.rows.step).T
        axes.plot(x, y, color="white", gapcolor="black", linestyle="--", linewidth=0.8)


def _draw_scale_bar(axes: "Axes", image: Image, step: int, width: int) -> None:
    """Its length is 1, 2 or 5 times a power of ten, in pixels where their size is unknown."""
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    per_pixel = step * (image.pixel_size[1] if image.pixel_size else 1)
    longest = _BAR_SHARE * width * per_pixel
    lengths = np.array([1, 2, 5]) * 10 ** np.floor(np.log10(longest))
    length = lengths[lengths <= longest][-1]
    text = f"{length:g} px"
    if image.pixel_size:
        text = f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
    bar = AnchoredSizeBar(
        axes.transData,
        length / per_pixel,
        text,
        "lower right",
        pad=0.4,
        borderpad=0.6,
        sep=3,
        color="white",
        size_vertical=width / 150,
    )
    bar.patch.set(**_BACKING)
    bar.size_bar.get_children()[0].set(linewidth=0, gid="scale-bar")  # an edge would lengthen it
    axes.add_artist(bar)


def _draw_legend(axes: "Axes", names: Sequence[str], colours: Sequence[str], part: str) -> None:
    from matplotlib.lines import Line2D

    if len(names) > 1:
        keys = [Line2D([], [], color=colour, linewidth=2) for colour in colours]
        legend = axes.legend(keys, names, loc="upper right", labelcolor="white", frameon=True)
        legend.get_frame().set(**_BACKING)
    if part:
        axes.text(0.02, 0.02, part, color="white", bbox=_BACKING, transform=axes.transAxes)
