"""Tell when an image is unlike those that a model learned from.

An image's profile is a few traits, taken along some rows and columns, in which gain and offset
cancel, and then the raw median and contrast. Models store profiles, as `trained_on.looks`, so a
change of meaning must change their length.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from napari_flim_mbnet.core.lazy import Array

_SIDE, _PIXELS = 384, 24_000  # of each of up to four windows, and of the lines in all
_LAGS = 2 ** np.arange(2, 7)  # finer detail tells of the focus, not of what is there
_BIN = 8


class _Traits(NamedTuple):
    ground: float
    """Where the background lies, from the darkest value at 0 to the brightest at 1."""
    red: float
    """How much of the contrast lies in each of three channels. In grey, each has 1."""
    green: float
    blue: float
    hues: float
    """The contrast of colours beside that one, over the contrast in brightness."""
    clipped: float
    """The share of pixels at a channel's highest value. It weighs less if they are background."""
    noise: float
    """Log2 of the noise over the contrast."""
    blur: float
    """Log2 of the curvature over eight pixels against that over two. It is 4 if all is smooth."""
    size: float
    """Log2 of the distance over which the brightness changes."""


_TOLERANCE = np.array(_Traits(0.3, 0.27, 0.27, 0.3, 0.25, 0.08, 1.0, 0.6, 0.4))
"""Set on the training images of seven sets, by `benchmarks/domain_shift.py --split train`."""
_ALL_TOGETHER = 1.4  # the length of all gaps, in tolerances, that counts as much as one whole gap
_QUIET = -5.0  # less noise than this is as good as none


def profile(planes: Array) -> tuple[float, ...]:
    """A few numbers that describe (C, H, W) raw planes, read from a bounded sample of them.

    There are none for an empty field or a tiny image, of which nothing can be told.
    """
    if min(planes.shape[1:]) < 8 * _BIN:
        return ()
    lines = _lines(planes)
    lowest, highest = lines.min(), lines.max(axis=(1, 2), keepdims=True)
    span = highest.max() - lowest
    if not span:
        return ()
    at_highest = (lines == highest).mean(axis=(1, 2))
    lines -= lowest
    lines /= span
    grey = lines.mean(axis=0)
    # Binned, the lines show what is in the image, with little of its noise.
    binned = lines.reshape(*lines.shape[:2], -1, _BIN) @ np.full(_BIN, 1 / _BIN, np.float32)
    coarse = binned.mean(axis=0)
    low, middle, high = _ranks(coarse, 0.002, 0.5, 0.998)
    if low == high or _is_empty(lines, grey, coarse):
        return ()
    unrest = np.abs(np.diff(coarse))
    unrest = unrest[:, 1:] + unrest[:, :-1]
    (calm,) = _ranks(coarse[:, 1:-1][unrest <= _ranks(unrest, 0.25)], 0.5)
    ground = np.clip(((middle + calm) / 2 - low) / (high - low), 0, 1)
    found = _Traits(
        ground,
        *_colours(binned),
        at_highest[at_highest < 1].max(initial=0) * (1.2 - ground),
        np.log2(max(_noise(grey, 1, 0.25) / (high - low), 2**_QUIET)),
        _blur(grey),
        _size(grey),
    )
    raw = lowest + span * middle, span * (high - low)
    return tuple(float(f"{value:.4g}") for value in (*found, *raw))


def detail_size(numbers: Sequence[float]) -> float | None:
    """Log2 of the size of the detail in a profile, or None if that is of an empty field."""
    return _Traits(*numbers[:-2]).size if len(numbers) == len(_TOLERANCE) + 2 else None


def _lines(planes: Array) -> np.ndarray:
    """(C, N, length) rows and columns from a few windows."""
    side = min(*planes.shape[1:], _SIDE) // _BIN * _BIN
    starts = []
    for size in planes.shape[1:]:
        middles = np.array([1, 3] if size > 1.25 * side else [2]) * size // 4
        starts.append((middles - side // 2).clip(0, size - side))
    windows = [planes[:, y : y + side, x : x + side] for y in starts[0] for x in starts[1]]
    step = max(2 * len(windows) * side**2 // _PIXELS, 1)
    both_ways = [turned for window in windows for turned in (window, window.swapaxes(1, 2))]
    lines = np.concatenate([window[:, step // 2 :: step] for window in both_ways], axis=1)
    return lines.astype(np.float32, "C")


def _ranks(values: np.ndarray, *shares: float) -> np.ndarray:
    """Quantiles by the lower rank, which stored profiles rest on."""
    return np.sort(values, axis=None)[(np.array(shares) * values.size).astype(int)]


def _bend(lines: np.ndarray, lag: int) -> np.ndarray:
    """Second differences, which uneven light hardly changes."""
    return lines[:, : -2 * lag] + lines[:, 2 * lag :] - 2 * lines[:, lag:-lag]


def _power(values: np.ndarray) -> float:
    return float(np.vdot(values, values)) / values.size


def _noise(grey: np.ndarray, lag: int, share: float) -> float:
    """The deviation of normal noise that would give the calmest `share` of the lines' bends."""
    some = _bend(grey, lag)[:, ::9]  # an odd step, so as not to fall in with JPEG's blocks
    return _ranks(np.abs(some), share)[0] / (ndtri(0.5 + share / 2) * 6**0.5)


def _is_empty(lines: np.ndarray, grey: np.ndarray, coarse: np.ndarray) -> bool:
    """Whether next to nothing stands out from the noise.

    Cameras blend neighbouring pixels' noise. Compression leaves of it only blotches, a few grey
    values deep.
    """
    steps = np.diff(np.unique(lines[0, ::2, ::_BIN]))
    floor = max(5 * _noise(grey, 3, 0.75), 8 * steps.min(initial=1))
    return _ranks(np.abs(_bend(coarse, 2)), 0.99)[0] <= floor


def _colours(binned: np.ndarray) -> tuple[float, float, float, float]:
    """Any other number of channels than three is no colour, and each may have its own gain."""
    if len(binned) != 3:
        return 1, 1, 1, 0
    covariance = np.cov(binned.reshape(3, -1))
    red, green, blue = slopes = covariance.mean(axis=1) / covariance.mean()
    rest = np.mean(np.diag(covariance) / covariance.mean() - slopes**2)
    return red, green, blue, max(rest, 0) ** 0.5


def _blur(grey: np.ndarray) -> float:
    # Noise adds the same at every lag. Where it drowns the fine detail, the image counts as sharp.
    finest, fine, wide = (_power(_bend(grey, lag)) for lag in (1, 2, 8))
    detail = max(fine - finest, 0) + 0.1 * finest + 1e-9
    return np.log2(max((wide - finest) / detail, 1)) / 2


def _size(grey: np.ndarray) -> float:
    lags = _LAGS[: _LAGS.searchsorted(grey.shape[1])]
    changes = [_power(grey[:, lag:] - grey[:, :-lag]) for lag in lags]
    gains = np.diff(np.maximum.accumulate(changes)) + 1e-9
    return np.average(np.arange(len(gains)), weights=gains)


def difference(profiles: Sequence[Sequence[float]], other: Sequence[float]) -> str:
    """In a few words, how an image differs from the most similar training image, if by much."""
    length = len(_TOLERANCE) + 2
    known = np.array([numbers for numbers in profiles if len(numbers) == length])
    if not len(known) or len(other) != length or _is_bare(known, *other[-2:]):
        return ""
    # A few images show only a part of what is usual.
    gaps = (np.array(other) - known)[:, :-2] / (_TOLERANCE * (1 + 1 / len(known)))
    # Less of a fault is no fault.
    faults = [_Traits._fields.index(name) for name in ("clipped", "noise", "blur")]
    gaps[:, faults] = gaps[:, faults].clip(0)
    distances = np.maximum(np.abs(gaps).max(axis=1), np.linalg.norm(gaps, axis=1) / _ALL_TOGETHER)
    if distances.min() <= 1:
        return ""
    return ", ".join(_words(_Traits(*gaps[distances.argmin()]))) or "overall appearance"


def _is_bare(known: np.ndarray, median: float, contrast: float) -> bool:
    """Whether it is the usual bright background with only dust, which ratios would magnify."""
    grounds, *_, medians, contrasts = known.T
    alike = (grounds > 0.5) & (np.abs(median - medians) < contrasts / 2)
    return bool(np.any(alike & (contrast < 0.3 * contrasts)))


def _words(gap: _Traits) -> list[str]:
    """Noise shifts the measures of detail, and blur that of size, so only the cause is named."""
    found = {
        "brighter background or inverted contrast": gap.ground > 1,
        "darker background or inverted contrast": gap.ground < -1,
        "other colours or stain": np.abs([gap.red, gap.green, gap.blue, gap.hues]).max() > 1,
        "saturated": gap.clipped > 1,
    }
    details = {
        "much noisier": gap.noise > 1,
        "out of focus or more magnified": gap.blur > 1,
        "finer detail, as at a lower magnification": gap.size < -1,
        "coarser detail, as at a higher magnification": gap.size > 1,
    }
    changes = [words for words, holds in found.items() if holds]
    causes = [words for words, holds in details.items() if holds]
    return changes + causes[:1]
