"""Between the axes and pixels of an image, and those of the layer that shows it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari import layers
from napari.utils.transforms import Affine
from scipy import ndimage

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.project.results import View

ORIGIN = (0, 0, 0, 0)


def full_resolution(layer: layers.Layer) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


@dataclass(frozen=True)
class LayerGeometry:
    """Places are (t, z, y, x)."""

    image: Image
    layer: layers.Image
    """The image's, or that of its first channel."""
    axes: str
    """A letter for each dimension of the layer."""

    @property
    def ndim(self) -> int:
        return len(self.axes)

    def to_layer(self, array: np.ndarray) -> np.ndarray:
        """Give an array with the axes of the image's grid those of the layer."""
        grid = self.image.grid_axes
        array = array.transpose([grid.index(axis) for axis in self.axes if axis in grid])
        return array[tuple(slice(None) if axis in grid else None for axis in self.axes)]

    def to_grid(self, array: np.ndarray) -> np.ndarray:
        grid = self.image.grid_axes
        kept = [axis for axis in self.axes if axis in grid]
        array = array.max(axis=tuple(i for i, axis in enumerate(self.axes) if axis not in grid))
        return array.transpose([kept.index(axis) for axis in grid])

    def coordinates(self, places: np.ndarray) -> np.ndarray:
        """The (N, ndim) layer coordinates of some places."""
        padded = np.pad(np.asarray(places, float), ((0, 0), (0, 1)))
        return padded[:, ["TZYX".find(axis) for axis in self.axes]]

    def places(self, coordinates: np.ndarray) -> np.ndarray:
        padded = np.pad(np.asarray(coordinates, float), ((0, 0), (0, 1)))
        return padded[:, [self.axes.find(axis) for axis in "TZYX"]]

    def pixels(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The whole places of those coordinates that lie in the image, and which ones do."""
        places = np.floor(self.places(coordinates) + 0.5)
        inside = ((places >= 0) & (places < [self.image.length(a) for a in "TZYX"])).all(axis=1)
        return places[inside].astype(np.int32), inside

    def placement(self, corner: tuple[int, ...] = ORIGIN) -> dict[str, Any]:
        """The arguments that lay a layer, whose first pixel is at `corner`, over the image."""
        style = {
            name: getattr(self.layer, name) for name in ("scale", "translate", "rotate", "shear")
        }
        start, scale = self.coordinates(np.array([corner]))[0], np.array(self.layer.scale)
        if (channels := self.axes.find("C")) >= 0:  # one plane of results spans the whole slider
            start[channels] = (self.image.length("C") - 1) / 2
            scale[channels] *= self.image.length("C")
        style |= {"translate": Affine(**style)(start), "scale": scale}
        return style | {"units": self.layer.units, "affine": self.layer.affine.affine_matrix}

    def flat_placement(self, step: Any = 1, start: Any = 0) -> dict[str, Any]:
        """The same for a 2D layer, which shows in every plane. Its pixels span `step`."""
        corners = (np.array([[0, 0], [1, 0], [0, 1]]) + 0.5) * step - 0.5 + start
        coordinates = self.coordinates(np.pad(corners, ((0, 0), (2, 0))))
        origin, *ends = (np.array(self.layer.data_to_world(point)[-2:]) for point in coordinates)
        affine = np.eye(3)
        affine[:2] = np.column_stack([*(ends - origin), origin])
        return {"affine": affine, "units": self.layer.units[-2:]}

    def world(self, place: np.ndarray) -> np.ndarray:
        """The viewer's coordinates of one place."""
        return np.array(self.layer.data_to_world(self.coordinates(place[None])[0]))

    @property
    def world_pixel_size(self) -> float:
        """The width of a pixel in the viewer's coordinates."""
        step = self.world(np.array([0, 0, 0, 1])) - self.world(np.zeros(4))
        return float(np.linalg.norm(step))

    def place_at(self, world: Any) -> np.ndarray:
        return self.places(np.array([self.layer.world_to_data(world)]))[0]

    def view(self, point: Any) -> View:
        """What is on the screen, with the viewer's sliders at `point`."""
        corners = self.layer.corner_pixels + np.array([[0], [1]])
        if self.layer.multiscale:
            corners = corners * self.layer.downsample_factors[self.layer.data_level]
        first, last = self.places(corners).astype(int)[:, 2:].clip(0, self.image.shape)
        ends = [self.image.length(axis) - 1 for axis in "TZ"]
        t, z = np.rint(self.place_at(point)[:2]).clip(0, ends).astype(int).tolist()
        return View(t, z, range(first[0], last[0]), range(first[1], last[1]))

    def mapping(self, other: layers.Layer) -> tuple[np.ndarray, np.ndarray]:
        """The matrix and offset that take another layer's coordinates to ours, as on the screen."""
        if other.ndim < len(self.image.grid):
            raise InputError(
                f"{other.name} has {other.ndim} dimensions, but {self.image.name} has the axes "
                f"{self.image.grid_axes}. Choose the layer that belongs to this image."
            )
        # Each layer's world is in that layer's own units.
        pairs = zip(other.units[::-1], self.layer.units[::-1], strict=False)
        ratios = [(1 * a).m_as(b) if a.is_compatible_with(b) else 1 for a, b in pairs][::-1]
        corners = np.vstack([np.zeros(other.ndim), np.eye(other.ndim)])
        worlds = np.array([other.data_to_world(c) for c in corners])[:, -len(ratios) :] * ratios
        worlds = np.pad(worlds, ((0, 0), (self.ndim - len(ratios), 0)))
        origin, *steps = (np.array(self.layer.world_to_data(world)) for world in worlds)
        return (np.array(steps) - origin).T, origin

    def labels_of(self, other: layers.Labels) -> np.ndarray:
        """Another layer's labels, on the pixels of the image's grid that they cover."""
        painted = np.asarray(full_resolution(other), np.int64)
        matrix, offset = self.mapping(other)
        points = np.argwhere(painted)
        places, inside = self.pixels(points @ matrix.T + offset)
        if not inside.all():
            raise InputError(
                f"{other.name} has labels outside {self.image.name}. "
                "Erase them, or choose the layer that belongs to this image."
            )
        grid = self.image.grid_axes
        grid_dimensions = [self.axes.index(axis) for axis in grid]
        inverse = np.linalg.pinv(matrix[grid_dimensions])
        start = -inverse @ offset[grid_dimensions]
        labels = ndimage.affine_transform(
            painted, inverse, start, self.image.grid, order=0, mode="grid-constant"
        )
        # A thin stroke on a finer grid is not lost.
        labels[*places[:, ["TZYX".index(axis) for axis in grid]].T] = painted[*points.T]
        return labels
