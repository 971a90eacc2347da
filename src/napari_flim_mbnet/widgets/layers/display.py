"""Show an image as layers: in colour, or one for each channel, and as a pyramid if it has one."""

from itertools import product
from typing import Any

import dask.array
import numpy as np
from napari.types import LayerDataTuple

from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import bands

_COLOURMAPS = ("cyan", "magenta", "yellow", "green", "red", "blue")
_MOST_SHOWN = 8  # channels; a layer takes napari a while to make
_CHUNK = 1024
_GLANCE = 512  # pixels a side of the windows that set the contrast


def _arranged(data: Any, image: Image) -> Any:
    if not isinstance(data, np.ndarray):
        chunks = tuple({"Y": _CHUNK, "X": _CHUNK, "S": -1}.get(axis, 1) for axis in image.axes)
        empty = np.empty((0,) * len(chunks), data.dtype)
        data = dask.array.from_array(data, chunks, name=False, fancy=False, meta=empty)
    axes = image.axes.replace("S", "C").replace("Q", "")
    data = data[tuple(0 if axis == "Q" else slice(None) for axis in image.axes)]
    if "C" not in axes:
        data, axes = data[..., None], f"{axes}C"
    return data.transpose([axes.index(axis) for axis in f"{image.grid_axes}C"])


def lazy_levels(image: Image) -> list[Any]:
    """Each level of the pyramid, with the grid's axes and then the channels."""
    return [_arranged(data, image) for data in (image.data, *image.levels)]


def _limits(values: np.ndarray) -> tuple[float, float]:
    finite = values[np.isfinite(values)].astype(float)
    low, high = np.quantile(finite, [0, 0.999]) if finite.size else (0, 1)
    return low, high if high > low else low + 1


def layer_data(image: Image, name: str, **style: Any) -> list[LayerDataTuple]:
    levels = lazy_levels(image)
    spacing = {"Z": image.z_step} | dict(zip("YX", image.pixel_size or (), strict=False))
    sizes = [spacing.get(axis) if image.pixel_size else None for axis in image.grid_axes]
    style |= {
        "scale": [size or 1 for size in sizes],
        "units": ["um" if size else "pixel" for size in sizes],
        "axis_labels": list(image.grid_axes.lower()),
        "multiscale": len(levels) > 1,
    }
    middle = levels[-1][(0,) * ("T" in image.axes)]
    middle = middle[len(middle) // 2] if "Z" in image.axes else middle
    starts = product(*(bands(size, _GLANCE, 4) for size in middle.shape[:2]))
    parts = (middle[y : y + _GLANCE : 4, x : x + _GLANCE : 4] for y, x in starts)
    sample = np.concatenate([np.asarray(part).reshape(-1, part.shape[-1]) for part in parts])

    def layer(channels: int | slice, **more: Any) -> LayerDataTuple:
        data = [level[..., channels] for level in levels]
        plain = sample.dtype == np.uint8
        limits = (0, 255) if plain else _limits(sample[:, channels])
        options = style | more | {"contrast_limits": limits}
        return LayerDataTuple((data if len(data) > 1 else data[0], options, "image"))

    if image.channel_count == 1:
        return [layer(0, name=name, rgb=False)]
    if "S" in image.axes and image.channel_count == 3:
        return [layer(slice(3), name=name, rgb=True)]
    labels = image.channel_labels
    shown = sorted(list(dict.fromkeys([*image.chosen, *range(len(labels))]))[:_MOST_SHOWN])
    return [
        layer(
            index,
            name=f"{name} {labels[index]}",
            rgb=False,
            colormap=_COLOURMAPS[place % len(_COLOURMAPS)],
            blending="additive",
        )
        for place, index in enumerate(shown)
    ]
