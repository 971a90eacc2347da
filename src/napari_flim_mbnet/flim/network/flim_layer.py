"""The FLIM layer: 1x1 kernels that are the embeddings of the marked places.

As in the paper's encoder, the embeddings are z-scored over the markers, and nothing is learned by
backpropagation. A kernel k responds to a place p with 1 / (1 + |k - p|²). For each embedding, the
layer reports the best response of an object kernel and of a background kernel, the mean over the
object kernels, and a vote. The vote is a kernel ridge regression, which is near 1 at the object
markers and near -1 at the background markers.
"""

from itertools import pairwise

import numpy as np

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.compiled.simd import (
    LANES,
    MOST_LANES,
    add,
    divide,
    full,
    load,
    maximum,
    multiply,
    multiply_add,
    repeat,
    store,
    subtract,
)
from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.flim.network.architecture import (
    EMBEDDING_LENGTH,
    EMBEDDINGS,
    PRIOR_MARKERS,
    PRIOR_VARIANCE,
    RESPONSES,
    RIDGE,
)

VOTES = slice(RESPONSES - 1, None, RESPONSES)
"""Among the responses."""


class FlimLayer:
    def __init__(self, kernels: np.ndarray, is_object: np.ndarray, sharpness: np.ndarray) -> None:
        """For (N, length) `kernels`. Without any, all responses are 0."""
        kernels, count = kernels.astype(np.float64), len(kernels)
        starts = [index * EMBEDDING_LENGTH for index in range(EMBEDDINGS)]
        self._spans = [slice(*ends) for ends in pairwise([*starts, kernels.shape[1]])]
        mean = kernels.sum(axis=0) / max(count, 1)
        squares = np.square(kernels - mean).sum(axis=0)
        variance = (squares + PRIOR_MARKERS * PRIOR_VARIANCE) / (count + PRIOR_MARKERS)
        shares = is_object / max(is_object.sum(), 1)
        self._banks = []
        for span, own_sharpness in zip(self._spans, sharpness, strict=True):
            scale = np.sqrt(own_sharpness / (len(variance[span]) * variance[span]))
            scored = (kernels[:, span] - mean[span]) * scale
            lengths = np.square(scored).sum(axis=1)
            similarity = 1 / (1 + lengths[:, None] + lengths - 2 * scored @ scored.T)
            votes = np.linalg.solve(similarity + RIDGE * np.eye(count), 2.0 * is_object - 1)
            roles = np.column_stack([is_object, ~is_object, shares, votes])
            bank = mean[span], scale, np.column_stack([-2 * scored, 1 + lengths]), roles
            self._banks.append([np.ascontiguousarray(array, np.float32) for array in bank])

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        """The (EMBEDDINGS * RESPONSES, ...) responses to (length, ...) embeddings."""
        places = embeddings[0].size
        lines = np.zeros((len(embeddings), places + -places % MOST_LANES), np.float32)
        lines[:, :places] = embeddings.reshape(len(embeddings), places)
        out = np.empty((EMBEDDINGS, RESPONSES, lines.shape[1]), np.float32)

        def respond(index: int) -> None:
            mean, scale, kernels, roles = self._banks[index]
            _respond(lines[self._spans[index]], mean, scale, kernels, roles, out[index])

        each(respond, range(EMBEDDINGS))
        return out[..., :places].reshape(-1, *embeddings.shape[1:])


@jit()
def _respond(
    places: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    kernels: np.ndarray,
    roles: np.ndarray,
    out: np.ndarray,
) -> None:
    """A row of `kernels` is -2 k and then 1 + |k|², so adding |p|² to it gives 1 + |k - p|²."""
    length, count = places.shape
    scored, zero = np.empty(length * LANES, np.float32), full(np.float32(0))
    for first in range(0, count, LANES):
        squares = zero
        for element in range(length):
            values = subtract(load(places, element * count + first), repeat(mean, element))
            values = multiply(values, repeat(scale, element))
            squares = multiply_add(values, values, squares)
            store(scored, element * LANES, values)
        best_object = best_background = object_mean = vote = zero
        for kernel in range(len(kernels)):
            row, role = kernel * (length + 1), kernel * 4
            total = add(squares, repeat(kernels, row + length))
            for element in range(length):
                values = load(scored, element * LANES)
                total = multiply_add(values, repeat(kernels, row + element), total)
            response = divide(full(np.float32(1)), total)
            best_object = maximum(best_object, multiply(response, repeat(roles, role)))
            best_background = maximum(best_background, multiply(response, repeat(roles, role + 1)))
            object_mean = multiply_add(response, repeat(roles, role + 2), object_mean)
            vote = multiply_add(response, repeat(roles, role + 3), vote)
        store(out, first, best_object)
        store(out, count + first, best_background)
        store(out, 2 * count + first, object_mean)
        store(out, 3 * count + first, vote)
