"""Markers as single places, and how like their colours other pixels are."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.flim.patches import Marker

_MOST_COLOURS = 32  # of each label
_CHUNK = 512  # pixels whose sums stay in the cache


class Click(NamedTuple):
    """A marked place. A long stroke is several."""

    image: int
    point: np.ndarray
    label: int
    """0 is background, and classes count from 1."""


Labelled = TypeVar("Labelled", Click, Marker)


def some_of_each(marks: Sequence[Labelled], most: int = _MOST_COLOURS) -> list[Labelled]:
    """A bounded, evenly spread choice among the clicks or markers of each label."""
    chosen = []
    for label in sorted({mark.label for mark in marks}):
        of_class = [mark for mark in marks if mark.label == label]
        chosen += of_class[:: -(-len(of_class) // most)]
    return chosen


def class_shares(pixels: np.ndarray, colours: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For (C, ...) pixels, each label's (labels, ...) share of the nearby (N, C) colours."""
    centred = colours - colours.mean(axis=0)
    covariance = centred.T @ centred / len(colours)
    covariance += np.eye(len(covariance)) * (0.02 * np.trace(covariance) + 1e-9)
    whiten = np.linalg.cholesky(np.linalg.inv(covariance))
    white = np.dot(whiten.T.astype(np.float32), pixels.reshape(len(whiten), -1))
    votes = np.zeros((labels.max() + 1, white.shape[1]), np.float32)
    weights = (1 / np.bincount(labels)[labels]).astype(np.float32)
    _vote(white, (colours @ whiten).astype(np.float32, order="C"), labels, weights, votes)
    votes /= votes.sum(axis=0).clip(1e-37)
    return votes.reshape(len(votes), *pixels.shape[1:])


@jit(error_model="numpy")
def _vote(
    pixels: np.ndarray,
    colours: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    votes: np.ndarray,
) -> None:
    squares = np.empty(_CHUNK, np.float32)
    for start in range(0, pixels.shape[1], _CHUNK):
        count = min(_CHUNK, pixels.shape[1] - start)
        for index in range(len(colours)):
            for channel in range(len(pixels)):
                line, value = pixels[channel, start:], colours[index, channel]
                for n in range(count):
                    before = squares[n] if channel else np.float32(0.05)
                    squares[n] = before + (line[n] - value) * (line[n] - value)
            line, weight = votes[labels[index], start:], weights[index]
            for n in range(count):
                line[n] += weight / (squares[n] * squares[n])
