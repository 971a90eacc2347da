"""The default model: the pretrained network, with a FLIM layer whose kernels come from markers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from scipy import ndimage
from scipy.special import expit

from napari_flim_mbnet.compiled.interpolation import enlarge
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.markers import OBJECT
from napari_flim_mbnet.core.model import ObjectSizes, require
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.segmentation import Segmentation, renumbered
from napari_flim_mbnet.core.stored import StoredArray
from napari_flim_mbnet.core.tiling import Halo, Tile
from napari_flim_mbnet.core.uncertainty import image_uncertainty
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.model import FlimModel
from napari_flim_mbnet.flim.network.architecture import (
    EMBEDDING_STRIDE,
    FOREGROUND,
    HALO,
    THICKNESS,
)
from napari_flim_mbnet.flim.network.flim_layer import VOTES, FlimLayer
from napari_flim_mbnet.flim.network.weights import NetworkWeights, pretrained_weights
from napari_flim_mbnet.flim.outlining import redraw
from napari_flim_mbnet.flim.pretrained import objects, sizing
from napari_flim_mbnet.flim.pretrained.classes import ClassVoter
from napari_flim_mbnet.flim.pretrained.constraints import ClickConstraint, obey
from napari_flim_mbnet.flim.pretrained.embedding import kernel_length, predict
from napari_flim_mbnet.flim.pretrained.grid import WorkingGrid
from napari_flim_mbnet.flim.pretrained.inputs import Brightness, NetworkInput, measure_brightness
from napari_flim_mbnet.flim.pretrained.kernels import MOST_KERNELS
from napari_flim_mbnet.flim.pretrained.scoring import THRESHOLD, Scoring, sureness_of
from napari_flim_mbnet.flim.pretrained.windows import WindowedImage
from napari_flim_mbnet.instances.parts import divide
from napari_flim_mbnet.settings.flim import FlimSettings

_THICKEST = 4000  # image pixels
_TILE_SIDE = 1536  # working pixels
_MOST_TILE_SIDE = 4096  # image pixels
_SURE_SECTION = 0.35  # a score
_DIMMEST_PLANE = 1 / 3  # of a stack's contrast; a fainter plane is stretched no further


class PretrainedFlimModel(FlimModel):
    method: Literal["pretrained"] = "pretrained"
    weights: NetworkWeights
    inputs: NetworkInput
    kernels: StoredArray
    """(N, length) embeddings of marked places. The ready model `cells` has none."""
    kernel_labels: StoredArray
    """(N,) 0 is background, and classes count from 1."""
    thickness: float = Field(THICKNESS, ge=sizing.THINNEST, le=_THICKEST)
    """That of a typical marked object, in image pixels."""
    sizes_vary: bool = False
    """Whether it finds the objects' thickness anew in each image."""
    kinds: tuple[tuple[int, ...], ...] = ((0,),)
    """The classes, from 0, that make up each kind of object, the outermost first."""
    scoring: Scoring = Scoring()
    threshold: float = Field(THRESHOLD, ge=0, le=1)
    """The score that an object needs. At 0, even the faintest near misses are found."""
    constraints: tuple[ClickConstraint, ...] = ()

    takes_diameter: ClassVar[bool] = True

    @classmethod
    def unmarked(cls, channels: int = 3) -> Self:
        """The ready model `cells`, which finds what is plain to see."""
        return cls(
            settings=FlimSettings(),
            class_names=(OBJECT,),
            weights=pretrained_weights(),
            inputs=NetworkInput.plain(channels),
            kernels=np.zeros((0, kernel_length(channels)), np.float32),
            kernel_labels=np.zeros(0, int),
            sizes_vary=True,
        )

    def for_channels(self, channels: int) -> Self:
        if len(self.kernels) or channels == self.channels:
            return self
        kernels = np.zeros((0, kernel_length(channels)), np.float32)
        return self.model_copy(update={"inputs": NetworkInput.plain(channels), "kernels": kernels})

    def check(self) -> None:
        super().check()
        labels, classes = self.kernel_labels, len(self.class_names)
        require("channels", max(self.inputs.shown) < self.channels)
        require("channels", len(self.trained_on.channels) in (0, self.channels))
        require("kernels", labels.ndim == 1 and labels.dtype.kind == "i")
        require("kernels", self.kernels.shape == (len(labels), kernel_length(self.channels)))
        require("kernels", len(labels) <= MOST_KERNELS and np.all(np.abs(self.kernels) < 1e3))
        require("kernels", np.all((labels >= 0) & (labels <= classes)))
        require("classes", sorted(sum(self.kinds, ())) == list(range(classes)) and all(self.kinds))
        require("markers", all(click.label <= classes for click in self.constraints))

    @property
    def channels(self) -> int:
        return len(self.inputs.gains)

    @property
    def parameters(self) -> int:
        return self.kernels.size + sum(array.size for array in self.weights.arrays.values())

    @property
    def layer(self) -> FlimLayer:
        """It tells all classes together from the background."""
        return FlimLayer(self.kernels, self.kernel_labels > 0, self.weights.sharpness)

    def segment(
        self,
        planes: np.ndarray,
        diameter: float | None = None,
        *,
        tile: Tile | None = None,
        progress: Progress = silent,
    ) -> Segmentation:
        self.check_channels(planes)
        grid = WorkingGrid(planes, diameter or self.thickness, tile)
        window, embedded = grid.embed(self.weights, self.inputs)
        maps = grid.crop(predict(self.weights, self.layer, embedded).maps)
        labels = objects.candidates(maps)
        candidates = objects.WorkingObjects(labels, self.scoring.scores(sureness_of(labels, maps)))
        if self.threshold == 0:
            candidates = objects.with_faint_ones(candidates, maps)
        found = candidates.kept(candidates.scores >= self.threshold)
        clicks = [
            (grid.working_point(click.point), click.label)
            for click in self.constraints
            if click.is_in(planes, tile, self.thickness)
        ]
        found = obey(clicks, found, maps)
        voter = ClassVoter(self.kernels, self.kernel_labels, self.weights.sharpness, self.kinds)
        votes = voter.votes(embedded.embeddings)
        result = Segmentation(
            grid.labels_on_image(found.labels, maps[FOREGROUND]),
            voter.classes(found, votes, maps, clicks),
            found.scores,
            self.class_names,
            grid.on_image(expit(maps[None, FOREGROUND]), grid.factor)[0],
            grid.factor,
            image_uncertainty(candidates.scores),
        )
        result = renumbered(result) if grid.zoom > 1 else result
        if self.settings.refine:
            result = replace(result, labels=self._redrawn(result.labels, grid, maps, diameter))
        if all(len(kind) == 1 for kind in self.kinds):
            return result
        fine_votes = enlarge(votes, EMBEDDING_STRIDE, window.shape[1:])
        return divide(result, self.kinds, grid.on_image(fine_votes), grid.normalized(self.inputs))

    def _redrawn(
        self, labels: np.ndarray, grid: WorkingGrid, maps: np.ndarray, diameter: float | None
    ) -> np.ndarray:
        """By Dynamic Trees, on the image's own pixels."""
        radii = np.full(labels.max(), (diameter or self.thickness) / 2)
        odds = grid.on_image(maps[None, FOREGROUND])[0]
        return redraw(labels, odds, radii, grid.normalized(self.inputs), 1)

    def find_diameter(self, planes: Array) -> float | None:
        if not self.sizes_vary:
            return None
        image = WindowedImage(
            planes,
            (0, 0),
            measure_brightness(planes),
            self.inputs,
            self.weights,
            "",
            Memory(),
            lambda: None,
        )
        return sizing.thickness_in(image, self.layer, self.thickness if len(self.kernels) else None)

    def halo(self, diameter: float | None = None) -> Halo:
        thickness = diameter or self.thickness
        if not sizing.THINNEST <= thickness <= _THICKEST:
            raise InputError(
                f"The objects' diameter is {thickness:g} pixels, but it must lie between "
                f"{sizing.THINNEST:g} and {_THICKEST}. Correct it, or leave it out."
            )
        scale = thickness / THICKNESS
        return Halo(
            period=max(int(scale), 1),
            context=int((HALO + 2) * scale) + 2,
            size=int(2 * thickness),
            side=int(min(_TILE_SIDE * scale, _MOST_TILE_SIDE)),
        )

    def statistics(self, planes: Array, diameter: float | None = None) -> Brightness:
        return measure_brightness(planes)

    def pool_statistics(
        self, statistics: Sequence[Brightness], thickness: float
    ) -> list[Brightness]:
        """Dimming with depth is made up for, while the haze above an object stays faint."""
        contrasts = np.array([plane.contrast for plane in statistics])
        contrasts = ndimage.percentile_filter(contrasts, 75, (2 * round(max(thickness, 2)) + 1, 1))
        contrasts = ndimage.gaussian_filter1d(contrasts, thickness / 4, axis=0)
        contrasts = np.maximum(contrasts, _DIMMEST_PLANE * contrasts.max(axis=0))
        return [
            plane._replace(contrast=contrast)
            for plane, contrast in zip(statistics, contrasts, strict=True)
        ]

    def object_sizes(self, diameter: float | None = None) -> ObjectSizes:
        return ObjectSizes(
            [diameter or self.thickness], self.kinds, _SURE_SECTION, outlines_haze=True
        )

    def block_saliencies(self, planes: np.ndarray) -> Iterator[np.ndarray]:
        """The markers' vote in each embedding, from texture to whole objects, and then colour."""
        grid = WorkingGrid(planes, self.thickness, None)
        window, embedded = grid.embed(self.weights, self.inputs)
        votes = enlarge(self.layer(embedded.embeddings)[VOTES], EMBEDDING_STRIDE, window.shape[1:])
        yield from grid.on_image(votes.clip(0, 1))

    def describe(self, citation: int) -> str:
        network = f"a pretrained U-Net of {self.parameters - self.kernels.size:,} parameters"
        if self.weights.tuned:
            network += ", fine-tuned on outlined objects"
        if not len(self.kernels):
            return f"{network}, used without markers"
        encoder = "Bag of Feature Points" if self.settings.encoder == "bofp" else "Cluster"
        return (
            f"{network}, steered by Feature Learning from Image Markers (FLIM) [{citation}]: the "
            f"{encoder} encoder took {len(self.kernels)} kernels from marked places, without "
            "backpropagation"
        )
