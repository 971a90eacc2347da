"""Show an image as layers: in colour, or one for each channel, and as a pyramid if it has one."""

from itertools import product
from typing import Any

import dask.array
import numpy as np

from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import bands, evenly

LayerData = tuple[Any, dict[str, Any], str]
"""A layer's pixels, arguments and type."""

_COLOURMAPS = ("cyan", "magenta", "yellow", "green", "red", "blue")
_MOST_SHOWN = 8  # channels; a layer takes napari a while to make
_CHUNK = 1024
_MOST_PLANES = 16  # that are compared to find one with something in it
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


def _sample(plane: Any) -> np.ndarray:
    """(N, C) pixels from all over a lazy (Y, X, C) plane."""
    starts = product(*(bands(size, _GLANCE, 4) for size in plane.shape[:2]))
    windows = (plane[y : y + _GLANCE : 4, x : x + _GLANCE : 4] for y, x in starts)
    return np.concatenate([np.asarray(part).reshape(-1, part.shape[-1]) for part in windows])


def _first_stack(image: Image) -> Any:
    """The (Z, Y, X, C) planes of the first time point, at the pyramid's smallest level."""
    level = lazy_levels(image)[-1]
    frame = level[0] if "T" in image.axes else level
    return frame if "Z" in image.axes else frame[None]


def fullest_plane(image: Image) -> int:
    """The plane of a stack whose pixels vary most, which is one with something in it."""
    if image.length("Z") == 1:
        return 0
    stack = _first_stack(image)
    planes = evenly(range(len(stack)), _MOST_PLANES)
    best = max(planes, key=lambda z: _sample(stack[z])[:, list(image.seen)].std(axis=0).sum())
    return int(best * image.length("Z") // len(stack))


def _calibration(image: Image, in_micrometres: bool) -> dict[str, list[Any]]:
    """A layer's scale and units. In pixels, the scale still gives the right proportions."""
    height, width = image.pixel_size or (None, None)
    steps = {"Z": image.z_step, "Y": height, "X": width} if width else {}
    unit, divisor = ("um", 1) if in_micrometres else ("pixel", width or 1)
    sizes = [steps.get(axis) for axis in image.grid_axes]
    return {
        "scale": [size / divisor if size else 1 for size in sizes],
        "units": [unit if size else "pixel" for size in sizes],
    }


def layer_data(
    image: Image, name: str, in_micrometres: bool = True, plane: int | None = None, **style: Any
) -> list[LayerData]:
    """The contrast is set for `plane`, by default the middle one."""
    levels, stack = lazy_levels(image), _first_stack(image)
    style |= _calibration(image, in_micrometres)
    style |= {"axis_labels": list(image.grid_axes.lower()), "multiscale": len(levels) > 1}
    depth = image.length("Z")
    sample = _sample(stack[(depth // 2 if plane is None else plane) * len(stack) // depth])

    def layer(channels: int | slice, **more: Any) -> LayerData:
        data = [level[..., channels] for level in levels]
        limits = (0, 255) if sample.dtype == np.uint8 else _limits(sample[:, channels])
        options = style | more | {"contrast_limits": limits}
        return data if len(data) > 1 else data[0], options, "image"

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
