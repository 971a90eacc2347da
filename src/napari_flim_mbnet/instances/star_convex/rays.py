"""The best closed path through a fan of rays: the merit of each step, and dynamic programming.

Arrays over (ray, step) have `PITCH` places a ray, so that their loops run on vectors.
"""

import numpy as np

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.instances.star_convex.ray_simd import (
    BARRED,
    PITCH,
    SPAN,
    STEPS,
    STIFFNESS,
    advance,
    sample_ray,
)

RAYS = 32
RADII = np.pad(np.geomspace(0.4, 2.1, STEPS + 2), (0, PITCH - STEPS - 2), "edge").astype("f4")
"""Of the samples, in expected radii. Step `k` lies at sample `k + 1`."""

_LEAD = RAYS // 4
_TURNS = RAYS + 2 * _LEAD
_HALF_EDGE = np.float32(0.15)  # the levelled contrast that earns half of an edge's score
_FRAME_EDGE = 0.35  # the score of running along the image's frame
_STEP = np.arange(PITCH)
_SHARPNESS = 1 / np.roll(RADII, -1)
# A step compares the mean likeness of up to four samples within it and beyond it.
_WITHIN = (0.25 / np.minimum(_STEP + 1, 4)).astype("f4")
_BEYOND = (0.25 / np.clip(STEPS - _STEP, 1, 4)).astype("f4")
_BARS = (BARRED * (_STEP >= STEPS)).astype("f4")


def make_room(depth: int) -> tuple[np.ndarray, ...]:
    """What `best_loop` works in, for pixels that have a likeness and `depth` - 1 channels."""
    weights = np.zeros(-(-depth // SPAN) * SPAN, np.float32)
    weights[1:depth] = 1 / (depth - 1)
    shares, sampled, merits = np.zeros((3, (2 * RAYS + 4) * PITCH), np.float32)
    places, moves = np.empty((2, _TURNS * PITCH), np.int32)
    return sampled, merits, places, shares, moves, weights


@jit(fastmath=True, error_model="numpy")
def best_loop(
    pixels: np.ndarray,
    strides: tuple[int, int],
    origin: int,
    frame: np.ndarray,
    rays: np.ndarray,
    room: tuple,
    path: np.ndarray,
) -> None:
    """Write the step on each of the (2, `RAYS` + 1) rays to `path`. The last is their centre.

    Each of the flat `pixels` has a likeness and then the channels. The centre and the `frame` (top,
    left, bottom, right) count from the pixel at `origin`, so that no rounding depends on a tile.
    """
    sampled, merits, places, shares, moves, weights = room
    top, left, bottom, right = frame[0], frame[1], frame[2], frame[3]
    y0, x0 = rays[0, RAYS], rays[1, RAYS]
    for ray in range(RAYS):
        down, across = rays[0, ray], rays[1, ray]
        for k in range(PITCH):
            y = min(max(y0 + down * RADII[k], top), bottom)
            x = min(max(x0 + across * RADII[k], left), right)
            row, column = np.floor(y), np.floor(x)
            place = np.int32(row) * strides[0] + np.int32(column) * strides[1]
            places[ray * PITCH + k] = place + origin
            shares[2 * ray * PITCH + k], shares[(2 * ray + 1) * PITCH + k] = y - row, x - column
        for k in range(PITCH):
            sampled[2 * ray * PITCH + k] = 0
    for first in range(len(weights) - SPAN, -1, -SPAN):  # the likeness comes last, and so stays
        source, span_weights = pixels[first:], weights[first:]
        for ray in range(RAYS):
            at = 2 * ray * PITCH
            sample_ray(
                source, strides, places[ray * PITCH :], shares[at:], span_weights, sampled[at:]
            )  # type: ignore[call-arg]
    for ray in range(RAYS):
        for k in range(PITCH):
            at = 2 * ray * PITCH + k
            edge = np.sqrt(sampled[at]) * _SHARPNESS[k]
            within = beyond = np.float32(0)
            for other in range(4):  # the places before the first sample and after the last are 0
                within += sampled[at + PITCH - 3 + other]
                beyond += sampled[at + PITCH + 2 + other]
            contrast = within * _WITHIN[k] - beyond * _BEYOND[k]
            merits[ray * PITCH + k] = edge / (edge + _HALF_EDGE) + contrast + _BARS[k]
    for ray in range(RAYS):
        k = STEPS + 1
        while k:
            y, x = y0 + rays[0, ray] * RADII[k - 1], x0 + rays[1, ray] * RADII[k - 1]
            if max(top - y, y - bottom, left - x, x - right) <= 0.5:
                break
            k -= 1
        if k <= STEPS:
            merits[ray * PITCH + max(k - 1, 0)] = _FRAME_EDGE

    # The path runs in before the first ray and on after the last, which closes it without a search
    # over its start.
    totals = merits[RAYS * PITCH :]
    for k in range(PITCH):
        totals[k] = _BARS[k]
    for turn in range(_TURNS):
        advance(totals, merits[(turn + RAYS - _LEAD) % RAYS * PITCH :], moves[turn * PITCH :])  # type: ignore[call-arg]
    step = 0
    for k in range(STEPS):
        step = k if totals[k] > totals[step] else step
    for turn in range(_TURNS - 1, _LEAD - 1, -1):
        path[(turn - _LEAD) % RAYS] = step
        step = min(max(step + moves[np.uintp(turn * PITCH + step)], 0), STEPS - 1)


@jit(fastmath=True, error_model="numpy")
def support(room: tuple, path: np.ndarray) -> float:
    """Of the last path. It should stand out from other radii, and enclose what is like objects."""
    sampled, merits, score = room[0], room[1], 0.0
    for ray in range(RAYS):
        step, usual, inside = path[ray], np.float32(0), np.float32(0)
        for k in range(PITCH):
            usual += merits[ray * PITCH + k] if k < STEPS else np.float32(0)
            inside += sampled[(2 * ray + 1) * PITCH + k] if k <= step else np.float32(0)
        bend = step - path[ray - 1]
        score += merits[ray * PITCH + step] - STIFFNESS * bend * bend / 2
        score += 0.2 * inside / (step + 1) - 0.4 * usual / STEPS
    return score / RAYS
