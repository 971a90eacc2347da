"""Fit the learned decoder to samples of the feature pyramid."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.flim.contour.learned_decoder import LearnedDecoder
from napari_flim_mbnet.flim.maps import Maps
from napari_flim_mbnet.settings.flim import FlimSettings

_LINEAR_SHARE = 0.5
_HIDDEN = 12
_DECAY, _LINEAR_DECAY = 0.007, 0.01
_STEPS = 40
_CHUNK = 256  # samples; BLAS multiplies such small matrices twice as fast, and in one thread


def sample(pyramid: Sequence[Maps], points: np.ndarray, settings: FlimSettings) -> np.ndarray:
    """(features, N): the pyramid at (N, 2) working pixels, bilinearly."""
    position, found = np.array(points, float, order="C"), []
    for index, level in enumerate(pyramid):
        found.append(np.empty((level.rows.shape[1], len(points)), np.float32))
        _sample(level.rows, level.width, position, found[-1])
        position = (position + 0.5) / settings.stride(index) - 0.5
    return np.concatenate(found)


@jit()
def _sample(rows: np.ndarray, width: int, points: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(points)):
        y, x = max(points[n, 0], 0.0), max(points[n, 1], 0.0)
        top, left = int(y), int(x)
        below, right, v, u = (
            min(top + 1, len(rows) - 1),
            min(left + 1, width - 1),
            y - top,
            x - left,
        )
        for c in range(len(out)):
            upper = rows[top, c, left] * (1 - u) + rows[top, c, right] * u
            out[c, n] = (
                upper * (1 - v) + (rows[below, c, left] * (1 - u) + rows[below, c, right] * u) * v
            )


def plain_features(pyramid: Sequence[Maps], channels: int) -> np.ndarray:
    """The numbers of `sample`'s features that are the image's colours, in the two finest blocks."""
    ends = np.cumsum([len(level.planes) for level in pyramid])
    return (ends[:2, None] + np.arange(-channels, -1)).ravel()


def fit_decoder(
    samples: np.ndarray, labels: np.ndarray, weights: np.ndarray, plain: np.ndarray, seed: int
) -> LearnedDecoder:
    """Fit to (features, N) samples, whose labels run from 0.

    The result blends a network on all features with a linear model on the `plain` ones, which
    cannot fit the texture of a few images and so steadies it.
    """
    mean, deviation = samples.mean(axis=1), samples.std(axis=1) + np.float32(0.02)
    scaled = (samples - mean[:, None]) / deviation[:, None]
    weights, random = (weights / weights.sum()).astype(np.float32), np.random.default_rng(seed)
    outputs = labels.max() + 1 if labels.max() > 1 else 1  # two labels share one logit
    sizes = list(pairwise((len(scaled), _HIDDEN, outputs)))
    start = [random.uniform(-1, 1, (b, a + 1)) * np.sqrt(6 / (a + b)) for a, b in sizes]
    first, second = _descend(start, scaled, labels, weights, _DECAY)
    linear, columns = np.zeros((outputs, len(scaled) + 1)), np.append(plain, -1)
    (linear[:, columns],) = _descend(
        [linear[:, columns]], scaled[plain], labels, weights, _LINEAR_DECAY
    )
    # The linear part is hidden units too: each logit is ReLU(x) - ReLU(-x).
    hidden, passing = np.vstack([first, linear, -linear]), _LINEAR_SHARE * np.eye(outputs)
    second = (1 - _LINEAR_SHARE) * second
    output = np.hstack([second[:, :-1], passing, -passing, second[:, -1:]])
    if outputs == 1:
        output = np.vstack([0 * output, output])
    unscaled = hidden[:, :-1] / deviation
    return LearnedDecoder(
        hidden_weights=unscaled.astype(np.float32),
        hidden_biases=(hidden[:, -1] - unscaled @ mean).astype(np.float32),
        output_weights=output[:, :-1].astype(np.float32),
        output_biases=output[:, -1].astype(np.float32),
    )


def _in_chunks(rows: np.ndarray) -> np.ndarray:
    """From (K, N) to (chunks, K, `_CHUNK`), filled up with zeros."""
    filled = np.zeros((len(rows), -(-rows.shape[1] // _CHUNK) * _CHUNK), np.float32)
    filled[:, : rows.shape[1]] = rows
    return np.ascontiguousarray(filled.reshape(len(rows), -1, _CHUNK).swapaxes(0, 1))


def _descend(
    start: list[np.ndarray],
    samples: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    decay: float,
) -> list[np.ndarray]:
    """Lower the weighted cross-entropy of dense layers with ReLU between them, by L-BFGS.

    Each layer is (outputs, inputs + 1), with the biases last.
    """
    ends = list(pairwise(np.cumsum([0, *(layer.size for layer in start)]).tolist()))
    decays = np.concatenate(
        [np.tile(np.append([decay] * (w.shape[1] - 1), 0), len(w)) for w in start]
    )
    outputs, classes = len(start[-1]), max(len(start[-1]), 2)
    wanted = _in_chunks((labels == np.arange(classes)[:, None]) * weights)
    shares, logits = wanted.sum(axis=1, keepdims=True), np.zeros_like(wanted)
    inputs = [np.ones((len(wanted), layer.shape[1], _CHUNK), np.float32) for layer in start]
    inputs[0][:, :-1] = _in_chunks(samples)

    def unpack(values: np.ndarray) -> list[np.ndarray]:
        return [values[a:b].reshape(w.shape) for (a, b), w in zip(ends, start, strict=True)]

    def loss_and_slope(values: np.ndarray) -> tuple[float, np.ndarray]:
        layers, slopes = unpack(values.astype(np.float32)), decays * values
        loss = slopes @ values / 2
        for index, layer in enumerate(layers[:-1]):
            np.maximum(layer @ inputs[index], 0, out=inputs[index + 1][:, :-1])
        logits[:, -outputs:] = layers[-1] @ inputs[-1]
        lowered = logits - logits.max(axis=1, keepdims=True)
        odds = np.exp(lowered)
        totals = odds.sum(axis=1, keepdims=True)
        loss += float((wanted * (np.log(totals) - lowered)).sum())
        error = (odds * (shares / totals) - wanted)[:, -outputs:]
        for index, slope in reversed(list(enumerate(unpack(slopes)))):
            slope += (error @ inputs[index].swapaxes(1, 2)).sum(axis=0)
            if index:
                error = np.einsum("oi,con->cin", layers[index][:, :-1], error)
                error *= inputs[index][:, :-1] > 0
        return loss, slopes

    values = np.concatenate([layer.ravel() for layer in start])
    options = {"maxiter": _STEPS, "gtol": 1e-4}
    return unpack(minimize(loss_and_slope, values, method="L-BFGS-B", jac=True, options=options).x)
