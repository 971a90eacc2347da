"""The stages from one time point of an image to its objects, for every kind of model.

1. Prepare: the model's channels, repaired, at the model's pixel size (`preprocessing`).
2. Predict, and 3. find the instances, in each plane (`Model.segment`).
4. Stitch z: join the objects of a stack's planes (`stacks`).
5. Classify: drop the artifacts, and give the rest a class (`classifier`).
6. Correct: lay the user's objects over the model's (`analysis.corrections`).

The last stage, measure, takes the objects of a whole tile or image (`analysis`).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.classifier.boxes import boxes_of
from napari_flim_mbnet.classifier.model import ClassifierModel
from napari_flim_mbnet.compiled.interpolation import sample
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.lazy import Array, ArrayWindow, as_slice
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.segmentation import Segmentation, renumbered
from napari_flim_mbnet.core.tiling import Halo, Tile
from napari_flim_mbnet.instances.upsampling import labels_at
from napari_flim_mbnet.pipeline.kinds import as_classifier
from napari_flim_mbnet.pipeline.model_input import resampled, view, with_channels_of, zoom_to
from napari_flim_mbnet.pipeline.stated_size import with_checked_pixel_size
from napari_flim_mbnet.preprocessing import domain_shift
from napari_flim_mbnet.preprocessing.channels import Planes, refuse_mixed_stains
from napari_flim_mbnet.preprocessing.imaged_area import ImagedArea
from napari_flim_mbnet.preprocessing.repair import Repair, within
from napari_flim_mbnet.preprocessing.resampling import positions
from napari_flim_mbnet.stacks.shape import StackShape
from napari_flim_mbnet.stacks.slabs import StructureSize, slabs, structure_size
from napari_flim_mbnet.stacks.stitching import stitch
from napari_flim_mbnet.stacks.stored_markers import constraints_in
from napari_flim_mbnet.stacks.voting import vote

Window = tuple[range, range]
"""Rows and columns."""

_TILE_VOXELS = 2**23
_READ_WHOLE = 2**23  # values of a plane that is read at once, and not band by band
_LEAST_WINDOW = 32  # pixels a side
_STACK_CONTEXT = 12  # pixels around a section that its contrast and its saddles depend on
_RESAMPLING_CONTEXT = 2  # pixels


@dataclass(frozen=True)
class Pipeline:
    """What finds objects. `diameter` and `classifier` are as in `segment`."""

    model: Model
    diameter: float | None = None
    classifier: Model | None = None

    def __post_init__(self) -> None:
        if self.classifier:
            as_classifier(self.classifier)
        if self.diameter is not None:
            if not self.model.takes_diameter:
                raise InputError(
                    f"This {self.model.kind} model has learned its objects' size, so it takes no "
                    "diameter after training. Leave it out, or use an MBnet."
                )
            self.model.halo(self.diameter)  # it refuses one that it cannot use

    @property
    def class_names(self) -> tuple[str, ...]:
        return (self.classifier or self.model).class_names

    @property
    def part_kinds(self) -> tuple[tuple[int, ...], ...]:
        """As `Parts.kinds`."""
        kinds = self.model.object_sizes(self.diameter).kinds or ()
        return tuple(tuple(kind) for kind in kinds if len(kind) > 1)

    @property
    def options(self) -> dict[str, Any]:
        """What the user chose beside the models."""
        return {} if self.diameter is None else {"diameter": self.diameter}


class FieldStatistics(NamedTuple):
    """All that a window needs to know of the whole field."""

    structure_size: StructureSize
    repair: Repair | None
    diameter: float | None
    planes: dict[int, Any]
    """The model's statistics of each whole plane that it is run on."""


class Predictor:
    """A pipeline on one time point. The objects of any window are those of the whole field."""

    def __init__(
        self, pipeline: Pipeline, image: Image, t: int = 0, corrections: Corrections | None = None
    ) -> None:
        if not pipeline.diameter:
            image = with_checked_pixel_size(pipeline.model, image)
        self.pipeline, self.image, self.t = pipeline, image, t
        self.corrections = corrections or Corrections()
        self._frame = with_channels_of(pipeline.model, image).frame(t)
        self._model = pipeline.model.for_channels(len(self._frame.seen))
        self._depth = image.length("Z")
        self._statistics: FieldStatistics | None = None
        # A diameter says how large the objects are, so it takes the pixel size's place.
        pixel_size = None if pipeline.diameter else self._model.trained_on.pixel_size
        self._zoom = zoom_to(pixel_size, image)

    def find(self, window: Window, progress: Progress = silent) -> Segmentation:
        """The (h, w) or (Z, h, w) objects of a window.

        Those that keep `halo.context` from its edges inside the image are the whole image's.
        """
        if self._depth == 1:
            found = self._segment_plane(0, window, progress)
        else:
            found = self._stitch(self._segment_planes(window, progress), window, progress)
        if self.pipeline.classifier:
            found = self._classify(as_classifier(self.pipeline.classifier), found, window, progress)
        return replace(self._correct(found, window), imaged=self.imaged)

    @property
    def imaged(self) -> ImagedArea | None:
        """Where objects are looked for, if that is not everywhere."""
        return self.repair.area if self.repair and self._has_gaps else None

    @property
    def whole(self) -> Window:
        return range(self.image.shape[0]), range(self.image.shape[1])

    @cached_property
    def diameter(self) -> float | None:
        """The user's, or else the one that the model finds in this field, in the model's pixels."""
        if self._statistics:
            return self._statistics.diameter
        middle = self._repaired(self._frame.plane(self._depth // 2))
        return self.pipeline.diameter or self._model.find_diameter(middle)

    @cached_property
    def repair(self) -> Repair | None:
        """None for the published methods, which take an image as it is.

        A stack's middle plane stands for all.
        """
        if self._statistics:
            return self._statistics.repair
        if self._model.halo(self.pipeline.diameter) is None:
            return None
        middle = self._frame.plane(self._depth // 2)
        if (len(middle.seen), self._model.channels) == (3, 1):
            refuse_mixed_stains(middle)
        diameters = self._model.object_sizes(self.pipeline.diameter).diameters
        object_size = max(diameters) / min(self._zoom)
        return Repair.of(Planes(middle, self._model.channels), object_size)

    @property
    def halo(self) -> Halo | None:
        """In the image's own pixels, or None if the pipeline takes only whole images."""
        model_halo, classifier = self._model_halo, self.pipeline.classifier
        if model_halo is None or (classifier and classifier.halo() is None):
            return None
        _, context, size, side = np.ceil(np.divide(model_halo, min(self._zoom))).astype(int)
        side = min(side, 2 * model_halo.side)
        if self._depth > 1:
            context += _STACK_CONTEXT
            side = min(side, np.sqrt(_TILE_VOXELS / self._depth))
            # Tiles would save nothing where one, with its margins, is as large as the field.
            if np.prod(self.image.shape) <= (side + 2 * (context + size)) ** 2:
                side = max(side, *self.image.shape)
        return Halo(1, int(context) + _RESAMPLING_CONTEXT, int(size), int(side))

    @property
    def statistics(self) -> FieldStatistics:
        """They are taken on first use. Set them to take them once for several processes."""
        return self._statistics or self._take_statistics(silent)

    @statistics.setter
    def statistics(self, statistics: FieldStatistics) -> None:
        self._statistics = statistics

    def domain_shift(self) -> str:
        """How the image differs from all that the model learned from, or an empty string."""
        known = self._model.trained_on.looks
        if not known:
            return ""
        middle = self._depth // 2
        ratio = max(self._model.object_sizes().diameters) / self.diameter if self.diameter else 1

        def shift_of(planes: Array) -> str:
            at_trained_size = resampled(planes, (ratio, ratio))
            return domain_shift.difference(known, domain_shift.profile(at_trained_size))

        shift = shift_of(self._prepare(middle))
        if shift and self._has_gaps:  # the training images may have had the same ones
            raw = view(self._slabs.plane(middle), self._zoom, self._model.channels)
            return shift if shift_of(raw) else ""
        return shift

    @property
    def _has_gaps(self) -> bool:
        """Whether a part of the field was not imaged."""
        return bool(self.repair and not self.repair.area.is_whole)

    @cached_property
    def _model_halo(self) -> Halo | None:
        return self._model.halo(self.diameter)

    @cached_property
    def _structure_size(self) -> StructureSize:
        return self._statistics.structure_size if self._statistics else structure_size(self._frame)

    @cached_property
    def _slabs(self) -> Image:
        return slabs(self._frame, self._structure_size)

    @cached_property
    def _stack_shape(self) -> StackShape:
        sizes = self._model.object_sizes(self.diameter)
        diameters = np.divide(sizes.diameters, min(self._zoom)).tolist()
        return StackShape(
            self._structure_size.thickness_at(min(diameters)),
            max(diameters),
            sizes.kinds or [[index] for index in range(len(self._model.class_names))],
            sizes.sure_score,
            sizes.outlines_haze,
        )

    def _prepare(self, z: int, masked: bool = False) -> Array:
        """The (C, H, W) planes that the model sees, or takes statistics from if `masked`.

        They are still unread, and a border of padding is cut off.
        """
        return self._repaired(self._slabs.plane(z), masked)

    def _repaired(self, plane: Image, masked: bool = False) -> Array:
        planes: Array = Planes(plane, self._model.channels)
        if self.repair:
            planes = self.repair.masked(planes) if masked else self.repair.filled(planes)
            planes = self.repair.in_box(planes)
        return resampled(planes, self._zoom)

    def _take_statistics(self, progress: Progress) -> FieldStatistics:
        if self._depth == 1:
            planes = {0: self._model.statistics(self._prepare(0, masked=True), self.diameter)}
        else:
            planes = self._stack_statistics(progress)
        self._statistics = FieldStatistics(self._structure_size, self.repair, self.diameter, planes)
        return self._statistics

    def _stack_statistics(self, progress: Progress) -> dict[int, Any]:
        shape, statistics = self._stack_shape, []
        chosen = shape.planes(self._depth)
        for z in chosen:
            progress(z, self._depth, f"Measuring plane {z + 1}")
            planes = self._prepare(z, masked=True)
            if planes.size <= _READ_WHOLE:
                planes = planes[:]
            statistics.append(self._model.statistics(planes, self.diameter))
        pooled = self._model.pool_statistics(statistics, shape.thickness / shape.stride)
        return dict(zip(chosen, pooled, strict=True))

    def _segment_plane(self, z: int, window: Window, progress: Progress = silent) -> Segmentation:
        area = self.repair.area if self.repair else None
        if area is None or area.is_whole:
            return self._predict(z, window, self.whole, progress)
        rows, columns = map(_overlap_or_nearest, window, area.box)
        found = self._predict(z, (rows, columns), area.box, progress)
        imaged = area.mask(Planes(self._frame.plane(z), self._model.channels), *window)
        corner = rows.start - window[0].start, columns.start - window[1].start
        return within(found, imaged, corner)

    def _predict(
        self, z: int, window: Window, box: tuple[range, ...], progress: Progress
    ) -> Segmentation:
        """The objects of a window in the `box` of the image that the model sees."""
        planes = self._prepare(z)
        in_box = _counted_from(box[0], window[0]), _counted_from(box[1], window[1])
        rows, columns = model_window = self._model_window(in_box, planes.shape[1:])
        tile = None
        if window != self.whole or self._depth > 1 or self._has_gaps:
            tile = Tile((rows.start, columns.start), planes.shape[1:], self.statistics.planes[z])
        pixels = planes[:, as_slice(rows), as_slice(columns)]
        try:
            found = self._model.segment(pixels, self.diameter, tile=tile, progress=progress)
        except InputError as error:
            raise InputError(f"{self.image.name}: {error}") from error
        if self._zoom != (1, 1) or model_window != in_box:
            found = self._carry_back(found, model_window, in_box)
        if max(self._zoom) > 1:
            inside = (slice(None), *map(as_slice, window))
            own_pixels = ArrayWindow(view(self._slabs.plane(z)), inside)
            found = self._model.drop_enlarged_noise(found, own_pixels)
        return found

    def _model_window(self, window: Window, shape: tuple[int, ...]) -> Window:
        """The model's pixels that cover a window, from a corner on the model's own grid."""
        period = self._model_halo.period if self._model_halo else 1
        spans = []
        for span, zoom, size in zip(window, self._zoom, shape, strict=True):
            start = int(span.start * zoom) // period * period
            stop = min(int(np.ceil(span.stop * zoom)), size)
            spans.append(range(start, stop))
        return spans[0], spans[1]

    def _carry_back(
        self, found: Segmentation, model_window: Window, window: Window
    ) -> Segmentation:
        """From the model's window to the one that was asked for."""
        parts = found.parts
        if self._zoom == (1, 1):
            crop = tuple(slice(-len(span), None) for span in window)
            labels, saliency = found.labels[crop], found.saliency[crop]
            parts = parts and parts._replace(labels=parts.labels[crop])
        else:
            places = list(map(positions, window, self._zoom, (span.start for span in model_window)))
            labels = labels_at(found.labels, *places)
            if parts:
                part_labels = labels_at(parts.labels.astype(np.int32), *places)
                parts = parts._replace(labels=part_labels.astype(np.uint8))
            saliency = sample(found.saliency[None], *places)[0]
        found = replace(found, labels=labels, coarse_saliency=saliency, factor=1, parts=parts)
        return renumbered(found)

    def _segment_planes(self, window: Window, progress: Progress) -> list[Segmentation]:
        if not self._statistics:
            self._take_statistics(progress)
        planes = []
        for z in self._stack_shape.planes(self._depth):
            progress(z, self._depth, f"Counting plane {z + 1}")
            planes.append(self._segment_plane(z, window))
        return planes

    def _stitch(
        self, planes: list[Segmentation], window: Window, progress: Progress
    ) -> Segmentation:
        def read(z: int) -> np.ndarray:
            progress(z, self._depth, f"Joining plane {z + 1}")
            plane = view(self._slabs.plane(z), channels=self._model.channels)
            return plane[:, *map(as_slice, window)]

        constraints = constraints_in(self._frame, window, self._model)
        return stitch(planes, read, self._depth, self._stack_shape, constraints)

    def _classify(
        self, classifier: ClassifierModel, found: Segmentation, window: Window, progress: Progress
    ) -> Segmentation:
        """The classifier reads what it needs from the image, so tiles need no wider margin."""
        frame = with_channels_of(classifier, self.image).frame(self.t)
        zoom = zoom_to(classifier.trained_on.pixel_size, self.image)
        corner = [span.start for span in window]

        def classify(z: int, labels: np.ndarray, within: Progress = silent) -> np.ndarray:
            planes = view(slabs(frame, self._structure_size).plane(z), zoom, classifier.channels)
            boxes = (boxes_of(labels) + np.tile(corner, 2)) * np.tile(zoom, 2)
            return classifier.classify(planes, boxes, within)

        def classify_sections(z: int, labels: np.ndarray) -> np.ndarray:
            progress(z, self._depth, f"Checking plane {z + 1}")
            return classify(z, labels)

        if self._depth == 1:
            probabilities = classify(0, found.labels, progress)
        else:
            stride = self._stack_shape.stride
            probabilities = vote(found, classify_sections, len(classifier.verdicts), stride)
        return classifier.sort(found, probabilities)

    def _correct(self, found: Segmentation, window: Window) -> Segmentation:
        corner = (self.t, 0, window[0].start, window[1].start)
        return self.corrections.apply(found, self._frame.grid_axes, corner)


def _overlap_or_nearest(span: range, box: range) -> range:
    """The part of a span that lies in a box, widened into the box if that is next to nothing."""
    start = max(min(span.start, box.stop - _LEAST_WINDOW), box.start)
    stop = min(max(span.stop, box.start + _LEAST_WINDOW), box.stop)
    return range(start, stop)


def _counted_from(box: range, span: range) -> range:
    return range(span.start - box.start, span.stop - box.start)
