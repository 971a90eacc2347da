"""Find the objects' size in an image of another magnification than the training images.

At a wrong size the network still finds the foreground, but cuts it badly. So the size of what it
finds is a better guess than the one that it was given, and a few rounds settle on the true one.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.segmentation import Segmentation, at_frame, object_areas
from napari_flim_mbnet.preprocessing.domain_shift import detail_size, profile

_USUAL = 0.15  # octaves by which the detail may lie outside that of most training images
_DETAIL_PER_DIAMETER = 1 / 14  # in fields of round objects

_WINDOW, _WINDOWS = 9, 3  # the side of a sampled window in diameters, and windows along an axis
_LARGEST_WINDOW = 2048  # pixels a side
_ENOUGH, _FEWEST = 15, 4  # objects
_LEAST_COVER = 0.01  # of the windows; less may be the dust of an empty field
_MUCH_LARGER = 2  # times: the first guess where the detail is coarser
_MUCH_SMALLER = 3  # times: the first guess where finer detail shows no object at all
_ROUNDS = 5
_SETTLED = 1.15  # the ratio of two rounds' sizes
_OTHER_SIZE = 1.4  # the ratio to the training size from which on the image is rescaled
_SURE = 0.88  # a mean score that the grain of an image, taken for small objects, does not reach
_RATIOS = (1 / 6, 12)

Segmenter = Callable[[slice, slice, float], Segmentation]
"""The objects in some rows and columns of the image, given their diameter."""


class _Finds(NamedTuple):
    diameter: float
    """Half of the foreground lies in larger objects, so specks and fragments have little say."""
    score: float
    """The mean over the foreground."""


def find_other_diameter(
    planes: Array, trained: float, profiles: Sequence[Sequence[float]], segment: Segmenter
) -> float | None:
    """The diameter of the objects in (C, H, W) planes, or None if the `trained` one will do.

    Only an image whose detail is unlike that in the training `profiles` is searched.
    """
    direction = _change_of_detail(planes, trained, profiles)
    if not direction:
        return None
    guess = trained * _MUCH_LARGER if direction > 0 else trained
    finds = _try(planes, guess, segment)
    if finds is None and direction < 0:
        guess = max(trained / _MUCH_SMALLER, 1)
        finds = _try(planes, guess, segment)
    for _ in range(_ROUNDS):
        if finds is None or not _RATIOS[0] < finds.diameter / trained < _RATIOS[1]:
            return None
        if abs(np.log(finds.diameter / guess)) < np.log(_SETTLED):
            is_other_size = direction * np.log(finds.diameter / trained) > np.log(_OTHER_SIZE)
            return finds.diameter if is_other_size and finds.score > _SURE else None
        guess = finds.diameter
        finds = _try(planes, guess, segment)
    return None


def _change_of_detail(planes: Array, trained: float, profiles: Sequence[Sequence[float]]) -> int:
    """1 if the detail is coarser than in training, -1 if it is finer, and else 0."""
    known = [size for size in map(detail_size, profiles) if size is not None]
    if not known:
        return 0
    finest, coarsest = np.quantile(known, [0.1, 0.9]) + np.array([-_USUAL, _USUAL])
    # The measure saturates on large objects, so their images are thinned, and judged by a rule.
    factor = int(trained * _DETAIL_PER_DIAMETER / 2)
    if factor > 1:
        rows, columns = next(_windows(planes.shape[1:], _LARGEST_WINDOW))
        planes = planes[:, rows, columns][:, ::factor, ::factor]
        expected = np.log2(trained * _DETAIL_PER_DIAMETER / factor)
        finest, coarsest = expected - 3 * _USUAL, expected + 2 * _USUAL
    size = detail_size(profile(planes))
    return 0 if size is None else int(size > coarsest) - int(size < finest)


def _try(planes: Array, guess: float, segment: Segmenter) -> _Finds | None:
    """What the network finds in a few windows, given a diameter. None if that is too little."""
    areas: list[int] = []
    scores: list[float] = []
    covered = seen = 0
    for rows, columns in _windows(planes.shape[1:], min(int(_WINDOW * guess), _LARGEST_WINDOW)):
        found = segment(rows, columns, guess)
        uncut = ~at_frame(found.labels)
        areas += object_areas(found.labels)[uncut].tolist()
        scores += found.scores[uncut].tolist()
        covered += int(np.count_nonzero(found.labels))
        seen += found.labels.size
        # Specks, which a window of background may give, are not enough however many they are.
        if len(areas) >= _ENOUGH and sum(areas) >= _FEWEST * guess**2:
            break
    if len(areas) < _FEWEST or covered < _LEAST_COVER * seen:
        return None
    area = np.quantile(areas, 0.5, weights=areas, method="inverted_cdf")
    return _Finds(float(2 * np.sqrt(area / np.pi)), float(np.average(scores, weights=areas)))


def _windows(shape: tuple[int, ...], side: int) -> Iterator[tuple[slice, slice]]:
    """Windows that are spread over an (H, W) image, from the middle outwards."""
    starts = []
    for size in shape:
        count = int(np.clip(round(size / side), 1, _WINDOWS))
        middles = (np.arange(count) + 0.5) * size / count
        middles = middles[np.argsort(np.abs(middles - size / 2), kind="stable")]
        starts.append((middles - side / 2).clip(0, max(size - side, 0)).astype(int))
    for top, left in product(*starts):
        yield slice(top, top + side), slice(left, left + side)
