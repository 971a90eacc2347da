"""One time point of an image under a model: the objects of any window are those of the whole."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.classifier.blanks import without_blanks
from napari_flim_mbnet.classifier.boxes import boxes_of
from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import Array, as_slice
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.segmentation import Segmentation, renumbered
from napari_flim_mbnet.core.tiling import Halo, Tile
from napari_flim_mbnet.io.models import Model
from napari_flim_mbnet.pipeline.kinds import as_classifier, as_mbnet
from napari_flim_mbnet.pipeline.model_input import view, with_channels_of, zoom_to
from napari_flim_mbnet.preprocessing import domain_shift
from napari_flim_mbnet.preprocessing.resampling import labels_at, positions
from napari_flim_mbnet.stacks.slabs import StructureSize, grain, slabs, steadied
from napari_flim_mbnet.stacks.stitching import StackShape, stack
from napari_flim_mbnet.stacks.stored_markers import pins_in
from napari_flim_mbnet.stacks.voting import build_of, verify_stack

Window = tuple[range, range]
"""Rows and columns."""

_TILE_VOXELS = 2**23
_READ_WHOLE = 2**23  # values of a plane that is read at once, and not band by band
_STACK_CONTEXT = 12  # pixels around a section that its contrast and its saddles depend on


@dataclass(frozen=True)
class Pipeline:
    """What finds objects. `diameter` and `classifier` are as in `segment`."""

    model: Model
    diameter: float | None = None
    classifier: Model | None = None

    def __post_init__(self) -> None:
        if self.classifier:
            as_classifier(self.classifier, "checks objects")
        if self.diameter is not None:
            as_mbnet(self.model, "takes a diameter after training").halo(self.diameter)

    @property
    def class_names(self) -> tuple[str, ...]:
        return (self.classifier or self.model).class_names

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that the model's methods take beside their own."""
        return {} if self.diameter is None else {"diameter": self.diameter}


class FieldStatistics(NamedTuple):
    """All that a window needs to know of the whole field."""

    grain: StructureSize
    planes: dict[int, Any]
    """The model's statistics of each whole plane that it is run on."""


class Predictor:
    def __init__(
        self, pipeline: Pipeline, image: Image, t: int = 0, corrections: Corrections | None = None
    ) -> None:
        self.pipeline, self.image, self.t = pipeline, image, t
        self.corrections = corrections or Corrections()
        self._frame = with_channels_of(pipeline.model, image).frame(t)
        # A diameter says how large the objects are, so it takes the pixel size's place.
        self._zoom = zoom_to(
            None if pipeline.diameter else pipeline.model.trained_on.pixel_size, image
        )
        self._model_halo = pipeline.model.halo(**pipeline.options)

    @property
    def whole(self) -> Window:
        return range(self.image.shape[0]), range(self.image.shape[1])

    @property
    def halo(self) -> Halo | None:
        """In the image's own pixels, or None if the model takes only whole images."""
        checker = self.pipeline.classifier
        if self._model_halo is None or (checker and checker.halo() is None):
            return None
        _, context, size, side = np.ceil(np.divide(self._model_halo, min(self._zoom))).astype(int)
        side, depth = min(side, 2 * self._model_halo.side), self.image.length("Z")
        if depth > 1:
            context, side = context + _STACK_CONTEXT, min(side, np.sqrt(_TILE_VOXELS / depth))
            # Tiles would save nothing where one, with its margins, is as large as the field.
            if np.prod(self.image.shape) <= (side + 2 * (context + size)) ** 2:
                side = max(side, *self.image.shape)
        return Halo(1, int(context) + 2, int(size), int(side))

    @cached_property
    def _grain(self) -> StructureSize:
        return self.statistics.grain if "statistics" in vars(self) else grain(self._frame)

    @cached_property
    def _slabs(self) -> Image:
        return slabs(self._frame, self._grain)

    @cached_property
    def _build(self) -> StackShape:
        return build_of(self.pipeline.model, self._grain, min(self._zoom), self.pipeline.diameter)

    def _view(self, z: int) -> Array:
        return view(self._slabs.plane(z), self._zoom, self.pipeline.model.channels)

    @cached_property
    def statistics(self) -> FieldStatistics:
        """Another process may set them, so that they are taken once for all tiles."""
        return self._measure_statistics(silent)

    def _measure_statistics(self, progress: Progress) -> FieldStatistics:
        model, depth = self.pipeline.model, self.image.length("Z")
        if depth == 1:
            return FieldStatistics(
                StructureSize(), {0: model.statistics(self._view(0), **self.pipeline.options)}
            )
        found = {}
        for z in self._build.planes(depth):
            progress(z, depth, f"Measuring plane {z + 1}")
            planes = self._view(z)
            planes = planes[:] if planes.size <= _READ_WHOLE else planes
            found[z] = model.statistics(planes, **self.pipeline.options)
        steady = steadied(list(found.values()), self._build.thickness / self._build.stride)
        return FieldStatistics(self._grain, dict(zip(found, steady, strict=True)))

    def domain_shift(self) -> str:
        """How the image differs from all that the model learned from, or an empty string."""
        known = self.pipeline.model.trained_on.looks
        if not known:
            return ""
        return domain_shift.difference(
            known, domain_shift.look(self._view(self.image.length("Z") // 2))
        )

    def find(self, window: Window, progress: Progress = silent) -> Segmentation:
        """The (h, w) or (Z, h, w) objects of a window.

        Those that keep `halo.context` from its edges inside the image are the whole image's.
        """
        checker = self.pipeline.classifier
        if self.image.length("Z") > 1:
            found = self._find_in_stack(window, progress)
        else:
            found = self._find_in_plane(0, window, progress)
            if isinstance(checker, ClassifierModel):
                boxes = boxes_of(found.labels)
                found = checker.sort(found, self._classify(checker, window, 0, boxes, progress))
        corner = (self.t, 0, window[0].start, window[1].start)
        return self.corrections.apply(found, self._frame.grid_axes, corner)

    def _find_in_stack(self, window: Window, progress: Progress) -> Segmentation:
        model, checker, depth = (
            self.pipeline.model,
            self.pipeline.classifier,
            self.image.length("Z"),
        )
        if "statistics" not in vars(self):
            self.statistics = self._measure_statistics(progress)
        planes = []
        for z in self._build.planes(depth):
            progress(z, depth, f"Counting plane {z + 1}")
            planes.append(self._find_in_plane(z, window))

        def read(z: int) -> np.ndarray:
            progress(z, depth, f"Joining plane {z + 1}")
            return view(self._slabs.plane(z), channels=model.channels)[:, *map(as_slice, window)]

        found = stack(planes, read, depth, self._build, pins_in(self._frame, window, model))
        if not isinstance(checker, ClassifierModel):
            return found

        def classify(z: int, boxes: np.ndarray) -> np.ndarray:
            progress(z, depth, f"Checking plane {z + 1}")
            return self._classify(checker, window, z, boxes)

        return verify_stack(checker, found, classify, self._build.stride)

    def _find_in_plane(self, z: int, window: Window, progress: Progress = silent) -> Segmentation:
        model, planes = self.pipeline.model, self._view(z)
        period = self._model_halo.period if self._model_halo else 1
        rows, columns = own = tuple(
            range(
                int(part.start * zoom) // period * period, min(int(np.ceil(part.stop * zoom)), size)
            )
            for part, zoom, size in zip(window, self._zoom, planes.shape[1:], strict=True)
        )
        tile = None
        if window != self.whole or self.image.length("Z") > 1:
            tile = Tile((rows.start, columns.start), planes.shape[1:], self.statistics.planes[z])
        pixels = planes[:, as_slice(rows), as_slice(columns)]
        # Only a classifier takes long enough over one window to be worth cancelling.
        options = {"progress": progress} if model.kind == "classifier" else self.pipeline.options
        try:
            found = model.segment(pixels, tile=tile, **options)
        except InputError as error:
            raise InputError(f"{self.image.name}: {error}") from error
        if self._zoom != (1, 1) or own != window:
            found = self._carry_back(found, own, window)
        if model.kind == "classifier" and max(self._zoom) > 1:
            found = without_blanks(found, view(self._slabs.plane(z))[:, *map(as_slice, window)])
        return found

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

    def _classify(
        self,
        checker: ClassifierModel,
        window: Window,
        z: int,
        boxes: np.ndarray,
        progress: Progress = silent,
    ) -> np.ndarray:
        """For boxes in a window. The checker reads what it needs, so tiles need no wider margin."""
        image = slabs(with_channels_of(checker, self.image).frame(self.t), self._grain)
        zoom = zoom_to(checker.trained_on.pixel_size, self.image)
        boxes = (boxes + np.tile([part.start for part in window], 2)) * np.tile(zoom, 2)
        return checker.classify(view(image.plane(z), zoom, checker.channels), boxes, progress)
