"""The table of an image's objects.

To add a measure, compute one value for each object in `measures/`, and name its column here.
"""

from functools import cache

import numpy as np

from napari_flim_mbnet.analysis.frame import Frame
from napari_flim_mbnet.analysis.measures.background import background
from napari_flim_mbnet.analysis.measures.intensities import intensities
from napari_flim_mbnet.analysis.measures.moments import moments
from napari_flim_mbnet.analysis.measures.outlines import outline_measures
from napari_flim_mbnet.analysis.measures.rings import rings
from napari_flim_mbnet.analysis.object_runs import ObjectRuns
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.rle import NO_RUNS, T, bounds, pixel_counts

Columns = dict[str, np.ndarray]
"""A table without pandas, whose overhead would be a large part of a small image's time."""

_SQUARE = 0.01  # the most by which the sides of a square pixel differ


def time_columns(image: Image, t: np.ndarray) -> Columns:
    """The time points, and their minutes since the first, where the image has them."""
    if "T" not in image.axes:
        return {}
    return {"t": t} | ({"time_min": t * image.frame_interval / 60} if image.frame_interval else {})


def ratio(part: np.ndarray, whole: np.ndarray | float) -> np.ndarray:
    """NaN where the whole is 0."""
    return np.asarray(part / np.where(whole != 0, whole, np.nan))


class Measurer:
    """Measures objects in one image. It keeps what all of the image's tiles share."""

    def __init__(self, image: Image, frame: Frame | None = None) -> None:
        self.image, self._frame = image, frame or Frame(image.shape)
        self._axes = image.grid_axes.replace("T", "").lower()
        self._background = cache(lambda t: background(image.frame(t), self._frame.imaged))
        spacing = (image.z_step, *(image.pixel_size or (None, None)))[-len(self._axes) :]
        self._units = {"px": np.ones(len(self._axes))}
        if None not in spacing:
            self._units["um"] = np.array(spacing)

    def columns(self, objects: ObjectRuns, ring: int = 0) -> Columns:
        """Position, size, shape and raw intensity, with units in the names.

        `ymax`, `xmax` and `zmax` are one past the object's last pixel.
        """
        image, runs, count = self.image, objects.runs, len(objects.scores)
        space = slice(-len(self._axes), None)
        low, high = bounds(runs, count)
        sizes, centres, covariances = moments(runs, low)
        table = time_columns(image, low[:, T])
        table["label"] = np.arange(1, count + 1)
        table["class"] = np.asarray(objects.classes, str)
        table["score"] = objects.scores.astype(float).round(4)
        for suffix, values in (("", centres), ("min", low), ("max", high)):
            table |= zip([axis + suffix for axis in self._axes], values.T[space], strict=True)
        touching = (low[:, space] == 0) | (high[:, space] == image.grid[space])
        table["at_frame"] = touching.any(axis=1) | self._frame.beside_gaps(runs, count)
        table |= self._ellipses(sizes, covariances[:, space, space])

        found = intensities(runs, count, image)
        times, time_of = np.unique(low[:, T], return_inverse=True)
        backgrounds = np.reshape([*map(self._background, times)], (-1, image.channel_count))
        backgrounds = backgrounds[time_of].T
        for name, values in found._asdict().items():
            table |= self._by_channel(f"{name}_", values, "_raw")
        table |= self._by_channel("net_mean_", found.mean - backgrounds, "_raw")
        table |= self._outlines(runs, count)
        for kind in objects.part_kinds:
            table |= self._parts(objects, kind, backgrounds)
        if ring:
            around = NO_RUNS
            if objects.neighbours is not None:
                around = rings(runs, objects.neighbours, ring, image.shape)
            means = intensities(around, count, image).mean
            table |= self._by_channel("ring_mean_", means, "_raw")
            table |= self._ratios("ratio_to_ring_", found.mean, means, backgrounds)
        return table

    def _by_channel(self, prefix: str, values: np.ndarray, suffix: str = "") -> Columns:
        names = (prefix + channel + suffix for channel in self.image.channel_labels)
        return dict(zip(names, values, strict=True))

    def _size_name(self, unit: str) -> str:
        return f"area_{unit}2" if len(self._axes) == 2 else f"volume_{unit}3"

    def _ellipses(self, sizes: np.ndarray, covariances: np.ndarray) -> Columns:
        """The size, and the axes of the ellipse or ellipsoid with the same second moments."""
        table = {}
        for unit, steps in self._units.items():
            spreads = np.linalg.eigvalsh(covariances * np.outer(steps, steps))
            diameters = 2 * np.sqrt((len(steps) + 2) * spreads.clip(0))
            table[self._size_name(unit)] = sizes * steps.prod()
            table[f"length_{unit}"], table[f"width_{unit}"] = diameters[:, -1], diameters[:, 0]
        # A pixel's own extent is added, so that a line has a width.
        spreads = spreads + steps.min() ** 2 / 12
        table["aspect_ratio"] = np.sqrt(spreads[:, -1] / spreads[:, 0])
        return table

    def _outlines(self, runs: np.ndarray, count: int) -> Columns:
        pixel_size = self.image.pixel_size
        found = outline_measures(runs, count, pixel_size)
        table = {
            "perimeter_px": found.perimeter,
            "circularity": ratio(4 * np.pi * found.area, found.perimeter**2),
            "solidity": found.area / found.convex_area,
            "feret_px": found.feret,
        }
        if pixel_size:
            if abs(pixel_size[0] / pixel_size[1] - 1) <= _SQUARE:
                table["perimeter_um"] = found.perimeter * np.mean(pixel_size)
            table["feret_um"] = found.feret_um
        return table

    def _parts(
        self, objects: ObjectRuns, kind: tuple[int, ...], backgrounds: np.ndarray
    ) -> Columns:
        """Each part's size and means, and the ratios of each inner part to the outermost."""
        table, count, sizes, means = {}, len(objects.scores), {}, {}
        for index in kind:
            name, runs = objects.part_names[index], objects.part(index)
            sizes[name] = pixel_counts(runs, count)
            means[name] = intensities(runs, count, self.image).mean
            for unit, steps in self._units.items():
                table[f"{name}_{self._size_name(unit)}"] = sizes[name] * steps.prod()
            table |= self._by_channel(f"{name}_mean_", means[name], "_raw")
        outer, *inner = sizes
        for name in inner:
            prefix = f"ratio_{name}_to_{outer}_"
            table[prefix + "size"] = ratio(sizes[name], sizes[outer])
            table |= self._ratios(prefix, means[name], means[outer], backgrounds)
        return table

    def _ratios(
        self, prefix: str, inner: np.ndarray, outer: np.ndarray, backgrounds: np.ndarray
    ) -> Columns:
        """Of the means as they are, and after the background is taken from both."""
        net = ratio(inner - backgrounds, outer - backgrounds)
        return self._by_channel(prefix, ratio(inner, outer)) | self._by_channel(
            f"net_{prefix}", net
        )
