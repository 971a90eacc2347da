"""The evidence as a bounded number of windows on the working grid, and its folds.

The working grid is cut into blocks, and each block with evidence belongs to one fold. An outline
belongs to the block of its middle. So a fold can be held out whole, also from a single image.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from skimage.segmentation import expand_labels

from napari_flim_mbnet.analysis.corrections import Corrections
from napari_flim_mbnet.core.lazy import Array, as_slice
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.core.rle import bounds, paint
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.network.architecture import THICKNESS
from napari_flim_mbnet.flim.patches import Marker, clicks_of
from napari_flim_mbnet.flim.pretrained.embedding import resized
from napari_flim_mbnet.flim.pretrained.inputs import Brightness
from napari_flim_mbnet.flim.pretrained.learning import survey
from napari_flim_mbnet.flim.tuning.evidence import are_objects, shuffled_order
from napari_flim_mbnet.instances.upsampling import labels_at

FOLDS = 5
NO_FOLD = -1
RIM = 2.5
"""Working pixels around an outline that are known to lie outside it."""

_BLOCK, _BLOCKS_ACROSS, _MARGIN = 64, 4, 32
_SIDE = _BLOCK * _BLOCKS_ACROSS
_MOST_PIXELS = 2_500_000  # working pixels in all windows


class TrainingPlane(NamedTuple):
    """One plane with evidence. In all of them, the objects have the same thickness."""

    planes: Array
    """Raw (C, H, W)."""
    name: Hashable
    """What stands for the planes in a `Memory`."""
    corrections: Corrections
    zoom: tuple[float, float]
    """From the pixels of the corrections to those of the planes."""


class EvidenceWindow(NamedTuple):
    """All maps are (h, w), on the working grid."""

    plane: int
    corner: np.ndarray
    pixels: np.ndarray
    """Raw (C, h, w)."""
    brightness: Brightness
    core: np.ndarray
    """False in the margin, which belongs to the neighbouring windows."""
    outlines: np.ndarray
    """The labels of the user's objects."""
    owned: np.ndarray
    """The labels of those whose middle lies in the core."""
    refused: np.ndarray
    """Whether the user said that no object is there."""
    clicks: np.ndarray
    """(N, 3) row, column, and 1 for an object or 0 for background."""
    folds: np.ndarray
    complete: bool


class Windows:
    def __init__(
        self,
        planes: Sequence[TrainingPlane],
        markers: Sequence[Marker],
        thickness: float,
        memory: Memory,
        progress: Progress,
    ) -> None:
        self._planes, self._markers, self._thickness = planes, markers, thickness
        self._memory, self._zoom = memory, THICKNESS / thickness
        self._shapes = [np.array(resized(p.planes, thickness).shape[1:]) for p in planes]
        self._middles = [self._middles_of(index) for index in range(len(planes))]
        clicks = [click for marker in markers for click in clicks_of(marker)]
        self._clicks = np.array(
            [(c.image, *self._working(c)[0], c.label > 0) for c in clicks], int
        ).reshape(-1, 4)
        squares = self._chosen_squares()
        self._folds = self._dealt(squares)
        self.all = []
        for done, (plane, row, column) in enumerate(squares):
            progress(done, len(squares), "Reading the evidence")
            self.all.append(self._window(plane, np.array([row, column]) * _SIDE))

    def markers_without(self, fold: int) -> list[Marker]:
        """What is left of the markers when a fold is held out."""
        left = []
        for marker in self._markers:
            points, held_out = self._working(marker), np.zeros(len(marker.pixels), bool)
            for window in self.all:
                if window.plane == marker.image:
                    inside = _lie_in(points - window.corner, window.core.shape)
                    held_out[inside] |= window.folds[*(points[inside] - window.corner).T] == fold
            if not held_out.all():
                left.append(marker._replace(pixels=marker.pixels[~held_out]))
        return left

    def _working(self, marker: Marker) -> np.ndarray:
        points = ((marker.pixels + 0.5) * self._zoom).astype(int)
        return np.minimum(points, self._shapes[marker.image] - 1)

    def _middles_of(self, index: int) -> np.ndarray:
        """(patches, 2) working pixels."""
        plane = self._planes[index]
        low, high = bounds(plane.corrections.runs, len(plane.corrections.classes))
        middles = ((low + high)[:, 2:] / 2 * plane.zoom * self._zoom).astype(int)
        return np.minimum(middles, self._shapes[index] - 1)

    def _places(self, objects_only: bool) -> np.ndarray:
        """The (N, 3) plane, row and column of the outlines, or of all evidence."""
        places = [self._clicks[: 0 if objects_only else None, :3]]
        for index, (plane, middles) in enumerate(zip(self._planes, self._middles, strict=True)):
            chosen = middles[are_objects(plane.corrections.classes)] if objects_only else middles
            places.append(np.insert(chosen, 0, index, axis=1))
        return np.concatenate(places)

    def _chosen_squares(self) -> list[list[int]]:
        """The plane, row and column of each window's core. Single corrections come first."""
        squares = np.unique(self._places(objects_only=False) // (1, _SIDE, _SIDE), axis=0)
        squares = squares[shuffled_order(squares)]
        complete = np.array([plane.corrections.complete for plane in self._planes])[squares[:, 0]]
        # Each kind takes turns with the other, so that neither crowds the other out.
        turns = np.where(complete, complete.cumsum(), (~complete).cumsum())
        squares = squares[np.argsort(turns, kind="stable")]
        left = np.array(self._shapes)[squares[:, 0]] - squares[:, 1:] * _SIDE
        areas = (np.minimum(left, _SIDE) + _MARGIN).prod(axis=1)
        return sorted(squares[areas.cumsum() <= _MOST_PIXELS].tolist())

    def _dealt(self, squares: list[list[int]]) -> dict[tuple[int, ...], int]:
        """Each block's fold. Those with outlines are shared out evenly, and so are the rest."""

        def blocks_of(places: np.ndarray) -> set[tuple[int, ...]]:
            blocks = np.unique(places // (1, _BLOCK, _BLOCK), axis=0)
            owners = (blocks // (1, _BLOCKS_ACROSS, _BLOCKS_ACROSS)).tolist()
            return {
                tuple(b)
                for b, square in zip(blocks.tolist(), owners, strict=True)
                if square in squares
            }

        outlined, others = blocks_of(self._places(True)), blocks_of(self._places(False))
        for plane, row, column in squares:
            if self._planes[plane].corrections.complete:
                starts = np.array([row, column]) * _SIDE
                stops = np.minimum(starts + _SIDE, self._shapes[plane])
                places = np.mgrid[*map(slice, starts, stops, (_BLOCK, _BLOCK))].reshape(2, -1).T
                others |= blocks_of(np.insert(places, 0, plane, axis=1))
        folds = {}
        for blocks in (sorted(outlined), sorted(others - outlined)):
            order = shuffled_order(np.array(blocks).reshape(-1, 3))
            for rank, index in enumerate(order.tolist()):
                folds[blocks[index]] = rank * FOLDS // len(blocks)
        return folds

    def _window(self, index: int, start: np.ndarray) -> EvidenceWindow:
        plane, thickness = self._planes[index], self._thickness
        corner = np.maximum(start - _MARGIN, 0)
        rows, columns = map(range, corner, np.minimum(start + _SIDE + _MARGIN, self._shapes[index]))
        repair, brightness = self._memory.recall(
            (plane.name, thickness), partial(survey, plane.planes, thickness)
        )
        working = resized(repair.filled(plane.planes), thickness)
        core = np.zeros((len(rows), len(columns)), bool)
        core[*map(slice, start - corner, start - corner + _SIDE)] = True

        patches = self._patches_in(plane, rows, columns)
        is_object, middles = are_objects(plane.corrections.classes), self._middles[index]
        outlines = patches * np.append(False, is_object)[patches]
        owned = np.flatnonzero(is_object & _lie_in(middles - start, (_SIDE, _SIDE))) + 1

        clicks = self._clicks[self._clicks[:, 0] == index, 1:] - (*corner, 0)
        return EvidenceWindow(
            index,
            corner,
            working[:, as_slice(rows), as_slice(columns)],
            brightness,
            core,
            outlines,
            np.intersect1d(owned, outlines),
            (patches > 0) & (outlines == 0),
            clicks[_lie_in(clicks[:, :2], core.shape)],
            self._fold_map(index, patches, rows, columns),
            plane.corrections.complete,
        )

    def _patches_in(self, plane: TrainingPlane, rows: range, columns: range) -> np.ndarray:
        spans, positions = [], []
        for wanted, zoom in zip((rows, columns), np.multiply(plane.zoom, self._zoom), strict=True):
            step = max(int(0.5 / zoom), 1)
            spans.append(range(int(wanted.start / zoom), round(wanted.stop / zoom), step))
            positions.append(((np.array(wanted) + 0.5) / zoom - 0.5 - spans[-1].start) / step)
        painted = paint(plane.corrections.runs, (range(1), range(1), *spans))[0, 0]
        return labels_at(painted, *positions)

    def _fold_map(self, index: int, patches: np.ndarray, rows: range, columns: range) -> np.ndarray:
        """A pixel has the fold of the patch that it lies in or beside, or else of its block."""

        def fold_of(row: int, column: int) -> int:
            return self._folds.get((index, row, column), NO_FOLD)

        fold_at = np.vectorize(fold_of, otypes=[np.int8])
        down, across = (np.array(span) // _BLOCK for span in (rows, columns))
        by_block = fold_at(np.unique(down)[:, None], np.unique(across))
        folds = by_block[np.ix_(down - down[0], across - across[0])]
        widened = expand_labels(patches, RIM)
        present, which = np.unique(widened[widened > 0], return_inverse=True)
        folds[widened > 0] = fold_at(*(self._middles[index][present - 1] // _BLOCK).T)[which]
        return folds


def _lie_in(points: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    return np.asarray(((points >= 0) & (points < shape)).all(axis=1))
