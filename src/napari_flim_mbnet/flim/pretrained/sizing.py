"""Find how thick the objects are, from what the network says of them at several zooms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.flim.network.architecture import (
    EMBEDDING_STRIDE,
    FOREGROUND,
    HEIGHT,
    THICKNESS,
)
from napari_flim_mbnet.flim.network.cpu_inference import Prediction
from napari_flim_mbnet.flim.network.flim_layer import FlimLayer
from napari_flim_mbnet.flim.pretrained.embedding import kernel_length, predict
from napari_flim_mbnet.flim.pretrained.objects import candidates
from napari_flim_mbnet.flim.pretrained.windows import SIDE, WindowedImage

THINNEST = 3.0
"""In image pixels. Smaller objects are enlarged no further."""

_STEPS = 4  # of thickness in an octave, so that a new click seldom changes the zoom
_LADDER = 3.5 * 2.5 ** np.arange(6)
_GLANCE = 64  # working pixels a side of a window at a click
_GLANCES = 9  # clicks that get one
_FIELD = 160  # and of one that looks for objects
_VOTE_WIDTH = 0.4  # octaves


class SizedClick(NamedTuple):
    image: WindowedImage
    point: np.ndarray
    """Of a click on an object."""
    background: np.ndarray
    """(N, 2) the image's clicks on the background."""


class Votes(NamedTuple):
    octaves: np.ndarray
    """Each vote's log2 of the thickness in image pixels."""
    weights: np.ndarray

    def winner(self) -> float:
        """The thickness with the most weight near it."""
        choices = np.arange(np.log2(THINNEST), np.log2(_LADDER[-1]) + 2, 1 / 16)
        nearness = np.exp(-0.5 * np.square((self.octaves - choices[:, None]) / _VOTE_WIDTH))
        return float(2 ** choices[(nearness @ self.weights).argmax()])

    def median(self) -> float:
        order = np.argsort(self.octaves)
        totals = self.weights[order].clip(0).cumsum()
        return float(2 ** self.octaves[order][totals.searchsorted(totals[-1] / 2)])


def rounded(thickness: float) -> float:
    steps = round(_STEPS * np.log2(thickness / THICKNESS))
    return max(THICKNESS * 2 ** (steps / _STEPS), THINNEST)


def unclicked_layer(image: WindowedImage) -> FlimLayer:
    kernels = np.zeros((0, kernel_length(len(image.planes))))
    return FlimLayer(kernels, np.zeros(0, bool), image.weights.sharpness)


def ladder(image: WindowedImage) -> list[float]:
    """The thicknesses that fit into the image, from the thinnest on."""
    return [step for step in _LADDER.tolist() if step <= max(min(image.planes.shape[1:]), 10) / 2]


def votes_at(
    clicks: Sequence[SizedClick], thickness: float, layer: FlimLayer, side: int = SIDE
) -> Votes:
    """One vote for the object under each click, seen as if it had this `thickness`.

    It counts against that size if a background click lies deep in the same object. So spots are
    told from the nucleus that holds them.
    """

    def vote(click: SizedClick) -> tuple[float, float]:
        image = click.image
        point = image.working_points(click.point, thickness)
        window = image.around(point, thickness, side)
        prediction = predict(image.weights, layer, window)
        octaves, weights = _votes(prediction, thickness)
        background = image.working_points(click.background, thickness) - window.corner
        sign = -1 if _share_an_object(prediction.maps, point - window.corner, background) else 1
        return octaves[window.cells(point)], sign * weights[window.cells(point)]

    return Votes(*np.array(each(vote, clicks)).T)


def _share_an_object(maps: np.ndarray, point: np.ndarray, others: np.ndarray) -> bool:
    others = others[((others >= 0) & (others < maps.shape[1:])).all(axis=1)]
    deep = others[maps[[FOREGROUND, HEIGHT]][:, *others.T].min(axis=0) > 0]
    if not len(deep):
        return False
    labels = candidates(maps)
    return bool(labels[*point] and labels[*point] in labels[*deep.T])


def guess_from_clicks(clicks: Sequence[SizedClick]) -> float:
    """From glances at every zoom, which need no kernels."""
    image, glanced = clicks[0].image, evenly(clicks, _GLANCES)
    votes = [votes_at(glanced, step, unclicked_layer(image), _GLANCE) for step in ladder(image)]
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
