"""Reading windows, and searching a field with them."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from napari_flim_mbnet.classifier.boxes import around, centres, clip, extents, suppress, whole
from napari_flim_mbnet.classifier.framing import Framing
from napari_flim_mbnet.classifier.network import ClassifierNetwork
from napari_flim_mbnet.classifier.pyramid import Pyramid
from napari_flim_mbnet.classifier.size_prior import SizePrior
from napari_flim_mbnet.classifier.windows import network_input
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.settings.classifier import ClassifierSettings

_PIXELS = 2**18  # in the windows that are read at once
_STRIDE = 0.25  # of a window
_WORTH_A_LOOK = 0.1
_MOST_TILT = 0.9


class Finds(NamedTuple):
    boxes: np.ndarray
    tilts: np.ndarray
    probabilities: np.ndarray
    """(N, 1 + K), the artifact's first."""
    scores: np.ndarray
    """(N,) the probability that the box is an object's."""

    def at(self, rows: np.ndarray) -> "Finds":
        return Finds(*(part[rows] for part in self))

    @property
    def classes(self) -> np.ndarray:
        """(N,) the likeliest kind of object, from 0."""
        return self.probabilities[:, 1:].argmax(axis=1)


@dataclass(frozen=True)
class Detector:
    """A network in evaluation mode, and how it is pointed at an image."""

    network: ClassifierNetwork
    framing: Framing
    prior: SizePrior
    settings: ClassifierSettings

    @property
    def sizes(self) -> np.ndarray:
        """Those of the boxes that a search starts from."""
        return self.prior.ladder() if self.network.locates else np.unique(self.prior.usual)

    @torch.inference_mode()
    def judge(self, windows: Tensor, carefully: bool = False) -> np.ndarray:
        """(N, 6 + 1 + K): the ellipse, whether it is centred, and the classes' probabilities."""
        windows = network_input(windows, self.settings)
        views = list(product([False, True], repeat=3))
        answers = []
        for swap, *flips in views if carefully and self.settings.all_views else views[:1]:
            flipped = windows.flip([axis for axis, flip in enumerate(flips, 2) if flip])
            classes, centred, ellipse = self.network(flipped.mT if swap else flipped)
            y, x = (-1 if flip else 1 for flip in flips)
            ellipse = ellipse[:, [1, 0, 3, 2, 4]] if swap else ellipse
            parts = [ellipse * torch.tensor([y, x, 1, 1, y * x]), centred.sigmoid()[:, None]]
            answers.append(torch.cat([*parts, self.network.probabilities(classes)], dim=1))
        return torch.stack(answers).mean(dim=0).double().numpy()

    def look(
        self,
        pyramid: Pyramid,
        boxes: np.ndarray,
        carefully: bool = False,
        progress: Progress = silent,
    ) -> Finds:
        """What the window of each box shows, and the box that would fit it better."""
        windows, side = self.framing.windows(boxes, pyramid.shape), self.network.side
        outputs = self.network.head.out_features + 6 * (not self.network.locates)
        answers, chunk = np.empty((len(boxes), outputs)), _PIXELS // side**2
        for start in range(0, len(boxes), chunk):
            progress(start, len(boxes), "Looking at the image")
            rows = slice(start, start + chunk)
            answers[rows] = self.judge(
                torch.from_numpy(pyramid.cut(windows[rows], side)), carefully
            )
        offsets, logs, tilts, centred, classes = np.split(answers, [2, 4, 5, 6], axis=1)
        spans = extents(windows)
        fitted = around(centres(windows) + offsets * spans / 2, spans * np.exp(logs.clip(-3, 1)))
        if self.settings.use_size:
            classes = self.prior.weigh(boxes, classes)
        tilts = tilts[:, 0].clip(-_MOST_TILT, _MOST_TILT)
        return Finds(fitted, tilts, classes, centred[:, 0] * (1 - classes[:, 0]))

    def starts(self, shape: tuple[int, ...], within: np.ndarray | None = None) -> np.ndarray:
        """Square boxes of each size on a grid, so close that every object is near one.

        The grid is the whole image's. `within` is a box that their centres must lie in.
        """
        grids, ends = [], (whole(shape)[0] if within is None else within).reshape(2, 2)
        for size in self.sizes:
            step = max(_STRIDE * size * self.framing.context, 2)
            counts = np.ceil(np.divide(shape[-2:], step)).astype(int)
            first, last = np.ceil(ends * counts / shape[-2:] - 0.5).astype(int)
            cells = first + np.indices((last - first).clip(0)).reshape(2, -1).T
            grids.append(around((cells + 0.5) / counts * shape[-2:], size))
        return np.concatenate(grids)

    def search(self, pyramid: Pyramid, starts: np.ndarray, progress: Progress = silent) -> Finds:
        """Let promising boxes settle on their objects, and keep one for each, best first."""
        finds = self._best(self.look(pyramid, starts, progress=progress), pyramid.shape, False)
        if not self.network.locates:
            return self._best(finds, pyramid.shape)
        for carefully in (False, True):
            finds = self._best(self.look(pyramid, finds.boxes, carefully, progress), pyramid.shape)
        return finds

    def _best(self, finds: Finds, shape: tuple[int, ...], single: bool = True) -> Finds:
        likely = finds.scores > min(_WORTH_A_LOOK, self.settings.min_score)
        likely &= self.prior.allows(finds.boxes, finds.classes)
        # Less than this in the image is the mirror image of an object near the frame.
        likely &= (extents(clip(finds.boxes, shape)) > 0.4 * extents(finds.boxes)).all(axis=1)
        finds = finds.at(likely)
        if not single:
            return finds
        return finds.at(suppress(clip(finds.boxes, shape), finds.scores, finds.classes))
