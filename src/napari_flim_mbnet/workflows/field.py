"""One time point of an image under a model: the objects of any window are those of the whole."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import ndimage

from napari_flim_mbnet import looks
from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.image import Image
from napari_flim_mbnet.io.models import Model
from napari_flim_mbnet.lazy import Array, as_slice
from napari_flim_mbnet.magnification import labels_at, positions
from napari_flim_mbnet.objects.corrections import Corrections
from napari_flim_mbnet.objects.segmentation import Segmentation, renumbered
from napari_flim_mbnet.objects.stacking import stack
from napari_flim_mbnet.progress import Progress, silent
from napari_flim_mbnet.tiling import Reach, Tile
from napari_flim_mbnet.workflows.intake import view, with_channels_of, zoom_to
from napari_flim_mbnet.workflows.kinds import as_classifier, as_mbnet

Window = tuple[range, range]
"""Rows and columns."""


@dataclass(frozen=True)
class Recipe:
    """What finds objects. `diameter` and `classifier` are as in `segment`."""

    model: Model
    diameter: float | None = None
    classifier: Model | None = None

    def __post_init__(self) -> None:
        if self.classifier:
            as_classifier(self.classifier, "checks objects")
        if self.diameter is not None:
            as_mbnet(self.model, "takes a diameter after training").reach(self.diameter)

    @property
    def class_names(self) -> tuple[str, ...]:
        return (self.classifier or self.model).class_names

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that the model's methods take beside their own."""
        return {} if self.diameter is None else {"diameter": self.diameter}


class Field:
    def __init__(
        self, recipe: Recipe, image: Image, t: int = 0, corrections: Corrections | None = None
    ) -> None:
        self.recipe, self.image, self.t = recipe, image, t
        self.corrections = corrections or Corrections()
        self._frame = with_channels_of(recipe.model, image).frame(t)
        # A diameter says how large the objects are, so it takes the pixel size's place.
        self._zoom = zoom_to(None if recipe.diameter else recipe.model.trained_on.pixel_size, image)
        self._own_reach = recipe.model.reach(**recipe.options)

    @property
    def whole(self) -> Window:
        return range(self.image.shape[0]), range(self.image.shape[1])

    @property
    def reach(self) -> Reach | None:
        """In the image's own pixels, or None if the model takes only whole images."""
        if self._own_reach is None:
            return None
        _, context, size, side = np.ceil(np.divide(self._own_reach, min(self._zoom))).astype(int)
        return Reach(1, int(context) + 2, int(size), int(min(side, 2 * self._own_reach.side)))

    def _view(self, z: int) -> Array:
        return view(self._frame.plane(z), self._zoom, self.recipe.model.channels)

    @cached_property
    def surveys(self) -> list[Any]:
        """The model's statistics of each whole plane."""
        planes = map(self._view, range(self.image.length("Z")))
        return [self.recipe.model.survey(plane, **self.recipe.options) for plane in planes]

    def unlike(self) -> str:
        """How the image differs from all that the model learned from, or an empty string."""
        known = self.recipe.model.trained_on.looks
        return (
            looks.difference(known, looks.look(self._view(self.image.length("Z") // 2)))
            if known
            else ""
        )

    def find(self, window: Window, progress: Progress = silent) -> Segmentation:
        """The (h, w) or (Z, h, w) objects of a window.

        Those that keep `reach.context` from its edges inside the image are the whole image's.
        """
        depth, planes = self.image.length("Z"), []
        for z in range(depth):
            if depth > 1:
                progress(z, depth, f"Counting plane {z + 1}")
            planes.append(self._find_in_plane(z, window))
        size, step = self.image.pixel_size, self.image.z_step
        found = stack(planes, (step, *size) if size and step else None) if depth > 1 else planes[0]
        corner = (self.t, 0, window[0].start, window[1].start)
        return self.corrections.apply(found, self._frame.grid_axes, corner)

    def _find_in_plane(self, z: int, window: Window) -> Segmentation:
        model, planes = self.recipe.model, self._view(z)
        period = self._own_reach.period if self._own_reach else 1
        rows, columns = own = tuple(
            range(
                int(part.start * zoom) // period * period, min(int(np.ceil(part.stop * zoom)), size)
            )
            for part, zoom, size in zip(window, self._zoom, planes.shape[1:], strict=True)
        )
        tile = None
        if window != self.whole:
            tile = Tile((rows.start, columns.start), planes.shape[1:], self.surveys[z])
        pixels = planes[:, as_slice(rows), as_slice(columns)]
        try:
            found = model.segment(pixels, tile=tile, **self.recipe.options)
        except InputError as error:
            raise InputError(f"{self.image.name}: {error}") from error
        if self._zoom != (1, 1) or own != window:
            found = self._carry_back(found, own, window)
        checker = self.recipe.classifier
        return (
            self._verify(checker, z, window, found)
            if isinstance(checker, ClassifierModel)
            else found
        )

    def _carry_back(
        self, found: Segmentation, own: tuple[range, ...], window: Window
    ) -> Segmentation:
        """From the model's window to the one that was asked for."""
        if self._zoom == (1, 1):
            crop = tuple(slice(-len(part), None) for part in window)
            labels, saliency = found.labels[crop], found.saliency[crop]
        else:
            places = list(map(positions, window, self._zoom, (part.start for part in own)))
            labels = labels_at(found.labels, *places)
            steps, firsts = self._zoom, [axis[0] for axis in places]
            saliency = ndimage.affine_transform(
                found.saliency, steps, firsts, labels.shape, order=1, mode="nearest"
            )
        return renumbered(replace(found, labels=labels, coarse_saliency=saliency, factor=1))

    def _verify(
        self, checker: ClassifierModel, z: int, window: Window, found: Segmentation
    ) -> Segmentation:
        image = with_channels_of(checker, self.image).frame(self.t).plane(z)
        planes = view(image, channels=checker.channels)[:, *map(as_slice, window)]
        return checker.verify(planes, found)
