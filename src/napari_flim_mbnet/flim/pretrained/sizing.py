"""Find how thick the objects are, from what the network says of them at several zooms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.flim.network.architecture import (
    EMBEDDING_STRIDE,
    FOREGROUND,
    HEIGHT,
    THICKNESS,
)
from napari_flim_mbnet.flim.network.cpu_inference import Prediction
from napari_flim_mbnet.flim.network.flim_layer import FlimLayer
from napari_flim_mbnet.flim.pretrained.embedding import kernel_length, predict
from napari_flim_mbnet.flim.pretrained.windows import WindowedImage

THINNEST = 3.0
"""In image pixels. Smaller objects are enlarged no further."""

_STEPS = 4  # of thickness in an octave, so that a new click seldom changes the zoom
_LADDER = 5 * 2.0 ** np.arange(8)
_GLANCE = 64  # working pixels a side of a window at a click
_FIELD = 160  # and of one that looks for objects
_VOTE_WIDTH = 0.4  # octaves


class Votes(NamedTuple):
    octaves: np.ndarray
    """Each vote's log2 of the thickness in image pixels."""
    weights: np.ndarray

    def winner(self) -> float:
        """The thickness with the most weight near it."""
        choices = np.arange(np.log2(THINNEST), np.log2(_LADDER[-1]) + 1, 1 / 16)
        nearness = np.exp(-0.5 * np.square((self.octaves - choices[:, None]) / _VOTE_WIDTH))
        return float(2 ** choices[(nearness @ self.weights).argmax()])

    def median(self) -> float:
        order = np.argsort(self.octaves)
        totals = self.weights[order].cumsum()
        return float(2 ** self.octaves[order][totals.searchsorted(totals[-1] / 2)])


def rounded(thickness: float) -> float:
    steps = round(_STEPS * np.log2(thickness / THICKNESS))
    return max(THICKNESS * 2 ** (steps / _STEPS), THINNEST)


def unclicked_layer(image: WindowedImage) -> FlimLayer:
    kernels = np.zeros((0, kernel_length(len(image.planes))))
    return FlimLayer(kernels, np.zeros(0, bool), image.weights.sharpness)


def ladder(image: WindowedImage) -> list[float]:
    """The thicknesses that fit into the image, an octave apart."""
    return [step for step in _LADDER.tolist() if step <= max(min(image.planes.shape[1:]), 10) / 2]


def votes_at(
    clicks: Sequence[tuple[WindowedImage, np.ndarray]],
    thickness: float,
    layer: FlimLayer,
    *side: int,
) -> Votes:
    """One vote for the object under each click, seen as if it had this `thickness`."""

    def vote(click: tuple[WindowedImage, np.ndarray]) -> tuple[float, float]:
        image, point = click[0], click[0].working_points(click[1], thickness)
        window = image.around(point, thickness, *side)
        octaves, weights = _votes(predict(image.weights, layer, window), thickness)
        return octaves[window.cells(point)], weights[window.cells(point)]

    return Votes(*np.array(each(vote, clicks)).T)


def guess_from_clicks(clicks: Sequence[tuple[WindowedImage, np.ndarray]]) -> float:
    """From glances at every zoom, which need no kernels."""
    image = clicks[0][0]
    votes = [votes_at(clicks, step, unclicked_layer(image), _GLANCE) for step in ladder(image)]
    return Votes(*np.hstack(votes)).winner()


def votes_in(image: WindowedImage, thickness: float, layer: FlimLayer, count: int) -> Votes:
    """Of all that seems an object in `count` by `count` windows. More area adds little weight."""
    shares = (np.indices((count, count)).reshape(2, -1).T + 0.5) / count
    points = image.working_points(shares * image.planes.shape[1:], thickness)
    windows = each(lambda point: image.around(point, thickness, _FIELD), list(points))
    distinct = list({window.corner: window for window in windows}.values())
    votes = each(lambda window: _votes(predict(image.weights, layer, window), thickness), distinct)
    octaves, weights = np.hstack([np.reshape(vote, (2, -1)) for vote in votes])
    return Votes(octaves[weights > 0.05], weights[weights > 0.05] / np.sqrt(len(weights)))


def thickness_in(image: WindowedImage, layer: FlimLayer, usual: float | None) -> float:
    """Of the objects that are plainest to see: within two octaves of the `usual` one, if any."""
    steps = [max(usual * factor, THINNEST) for factor in (0.4, 1, 2.5)] if usual else ladder(image)
    votes = Votes(*np.hstack([votes_in(image, step, layer, 2) for step in steps]))
    return rounded(votes.winner()) if votes.weights.size else usual or THICKNESS


def _votes(prediction: Prediction, thickness: float) -> Votes:
    """For each place. It weighs much deep in a sure object whose size is sure and fits the zoom."""
    middles = slice(EMBEDDING_STRIDE // 2, None, EMBEDDING_STRIDE)
    foreground, height = expit(prediction.maps[[FOREGROUND, HEIGHT], middles, middles])
    offset, log_error = prediction.sizes
    fit = np.exp(-np.square(offset) / 2 - 2 * log_error.clip(-2.5, 2))
    return Votes(np.log2(thickness) + offset, foreground * height * fit)
