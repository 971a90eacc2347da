"""Find how thick the objects are, from what the network says of them at several zooms."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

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
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.flim.pretrained.embedding import Embedded, predict
from napari_flim_mbnet.flim.pretrained.objects import candidates
from napari_flim_mbnet.flim.pretrained.windows import WindowedImage

THINNEST = 3.0
"""In image pixels. Smaller objects are enlarged no further."""

_LADDER = 3.5 * 2.5 ** np.arange(6)  # the thicknesses that are tried
_STEPS = 4  # of thickness in an octave, so that a new click seldom changes the zoom
_GLANCE = 64  # working pixels a side of a window at a click
_OBJECT_GLANCES, _BACKGROUND_GLANCES = 9, 6
_FIELD = 160  # working pixels a side of a window that looks for objects
_VOTE_WIDTH = 0.4  # octaves
_FINER = 0.3  # a colony looks like an object too, so of two good sizes the smaller one wins
_OWN_SIZE = 3  # an image has a size of its own if that gets so many times the common one's votes


class Votes(NamedTuple):
    octaves: np.ndarray
    """Each vote's log2 of the thickness in image pixels."""
    weights: np.ndarray

    def support(self, octaves: np.ndarray) -> np.ndarray:
        """The weight near each of some thicknesses."""
        distances = (self.octaves - octaves[..., None]) / _VOTE_WIDTH
        return np.exp(-np.square(distances) / 2) @ self.weights


def _agreed(voters: Sequence[Votes], finer: float = _FINER) -> float:
    """The thickness that all support best. So a cell's parts agree on the whole cell."""
    choices = np.arange(np.log2(THINNEST), np.log2(_LADDER[-1]) + 2, 1 / 16)
    supports = np.array([votes.support(choices) for votes in voters]).clip(0)
    supports += 0.02 * supports.max(axis=1, keepdims=True) + 1e-30
    merits = np.log2(supports).sum(axis=0) - finer * choices
    return rounded(2 ** choices[merits.argmax()])


def rounded(thickness: float) -> float:
    steps = round(_STEPS * np.log2(thickness / THICKNESS))
    return max(THICKNESS * 2 ** (steps / _STEPS), THINNEST)


def thicknesses_at(images: Sequence[WindowedImage], clicks: Sequence[Marker]) -> list[float]:
    """For each marked image. They are all the same, unless the images plainly differ."""
    objects = _some_of([click for click in clicks if click.label], _OBJECT_GLANCES)
    background = [click for click in clicks if not click.label]
    steps = _ladder(images[objects[0].image])
    ballots = np.array([_glance(images, objects, background, step) for step in steps])
    labels = np.array([click.label for click in objects])
    common = _agreed([Votes(*ballots[:, labels == n].reshape(-1, 2).T) for n in np.unique(labels)])
    thicknesses = [common] * len(images)
    for index in range(len(images)):
        is_own = [click.image == index for click in objects]
        if sum(is_own) > 1 and len(set(labels[is_own])) == 1 and len(images) > 1:
            votes = Votes(*ballots[:, is_own].reshape(-1, 2).T)
            local = _agreed([votes])
            for_local, for_common = votes.support(np.log2([local, common]))
            thicknesses[index] = local if for_local > _OWN_SIZE * for_common else common
    return thicknesses


def thickness_in(image: WindowedImage, layer: FlimLayer, usual: float | None) -> float:
    """Of the objects that are plainest to see: within two octaves of the `usual` one, if any."""
    if usual:
        steps = [max(usual * factor, THINNEST) for factor in (0.4, 1, 2.5)]
    else:  # without a click, the finest zooms would take noise for spots
        steps = _ladder(image)[2 if image.brightness.is_blank().all() else 1 :] or [THICKNESS]
    votes = Votes(*np.hstack([_survey(image, layer, step) for step in steps]))
    if not votes.weights.size:
        return usual or THICKNESS
    return max(_agreed([votes], finer=0), rounded(steps[0] / 1.5))


def _some_of(clicks: Sequence[Marker], count: int) -> list[Marker]:
    """As if at random, from each image and class in turn. A new click seldom changes it."""
    shuffled = sorted(clicks, key=lambda click: crc32(click.pixels.astype("<i8").tobytes()))
    turns: Counter[tuple[int, int]] = Counter()
    ranks = []
    for click in shuffled:
        turns[click.image, click.label] += 1
        ranks.append(turns[click.image, click.label])
    return [shuffled[index] for index in np.argsort(ranks, kind="stable")[:count]]


def _ladder(image: WindowedImage) -> list[float]:
    """The thicknesses that fit into the image."""
    return [step for step in _LADDER.tolist() if step <= max(min(image.planes.shape[1:]), 10) / 1.5]


def _glance(
    images: Sequence[WindowedImage],
    objects: Sequence[Marker],
    background: Sequence[Marker],
    thickness: float,
) -> list[tuple[float, float]]:
    """A vote for the object under each click, as the other clicks find it at this `thickness`.

    It counts against that size if a background click lies deep in the same object. So spots are
    told from the nucleus that holds them.
    """

    def look_at(click: Marker) -> tuple[Embedded, np.ndarray]:
        point = images[click.image].working_points(click.pixels[0], thickness)
        return images[click.image].around(point, thickness, _GLANCE), point

    views = each(look_at, [*objects, *_some_of(background, _BACKGROUND_GLANCES)])
    kernels = np.array([window.embeddings[:, *window.cells(point)] for window, point in views])
    numbers = np.arange(len(views))

    def vote(number: int) -> tuple[float, float]:
        (window, point), image = views[number], images[objects[number].image]
        others = (numbers != number) | (len(objects) == 1)
        layer = FlimLayer(kernels[others], numbers[others] < len(objects), image.weights.sharpness)
        prediction = predict(image.weights, layer, window)
        octaves, weights = _votes(prediction, thickness)
        points = [click.pixels[0] for click in background if click.image == objects[number].image]
        places = image.working_points(np.reshape(points, (-1, 2)), thickness) - window.corner
        sign = -1 if _share_an_object(prediction.maps, point - window.corner, places) else 1
        return octaves[window.cells(point)], sign * weights[window.cells(point)]

    return each(vote, range(len(objects)))


def _share_an_object(maps: np.ndarray, point: np.ndarray, others: np.ndarray) -> bool:
    others = others[((others >= 0) & (others < maps.shape[1:])).all(axis=1)]
    deep = others[maps[[FOREGROUND, HEIGHT]][:, *others.T].min(axis=0) > 0]
    if not len(deep):
        return False
    labels = candidates(maps)
    return bool(labels[*point] and labels[*point] in labels[*deep.T])


def _survey(image: WindowedImage, layer: FlimLayer, thickness: float) -> Votes:
    """The votes of all that seems an object in a window of each quarter of the image."""
    shares = (np.indices((2, 2)).reshape(2, -1).T + 0.5) / 2
    points = image.working_points(shares * image.planes.shape[1:] + image.corner, thickness)
    windows = each(lambda point: image.around(point, thickness, _FIELD), list(points))
    distinct = list({window.corner: window for window in windows}.values())
    votes = each(lambda window: _votes(predict(image.weights, layer, window), thickness), distinct)
    octaves, weights = np.hstack([np.reshape(vote, (2, -1)) for vote in votes])
    # A coarse zoom sees fewer places, and a fine one sees much debris. This lies between.
    weights = np.square(weights) / np.sqrt(len(weights)) * (weights > 0.2)
    return Votes(octaves[weights > 0], weights[weights > 0])


def _votes(prediction: Prediction, thickness: float) -> Votes:
    """For each place. It weighs much deep in a sure object whose size is sure and fits the zoom."""
    middles = slice(EMBEDDING_STRIDE // 2, None, EMBEDDING_STRIDE)
    foreground, height = expit(prediction.maps[[FOREGROUND, HEIGHT], middles, middles])
    offset, log_error = prediction.sizes
    fit = np.exp(-np.square(offset) / 2 - log_error.clip(-2.5, 2))
    return Votes(np.log2(thickness) + offset, foreground * height * fit)
