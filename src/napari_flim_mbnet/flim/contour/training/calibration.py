"""Choose from the clicks how images are levelled."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from napari_flim_mbnet.flim.contour.inputs import Inputs
from napari_flim_mbnet.flim.contour.training.cached_image import CachedImage
from napari_flim_mbnet.flim.contour.training.clicks import Click
from napari_flim_mbnet.preprocessing.normalization import Normalizer

_CLEAR = 0.06  # the most that a levelled pixel of clear background strays from 0
_LEAST_CLEAR = 0.15  # the share of clear background that its colour can be measured from
_VIVID = 0.35  # the levelled difference in hue between objects and background


def find_polarity(pictures: Sequence[CachedImage], clicks: Sequence[Click]) -> Literal[-1, 1]:
    """1 if the objects, and whatever else stands out, are brighter than the ground, else -1."""

    def divide(picture: CachedImage) -> float:
        grey = picture.overview[:, ::2, ::2].mean(axis=0)
        low, ground, high = np.quantile(grey, [0.01, 0.5, 0.99])
        return 2 * ground - (low + high) / 2

    divides = [p.recall("divide", lambda p=p: divide(p)) for p in pictures]  # type: ignore[misc]
    greys = [_colour(pictures, c, 1).mean() - divides[c.image] for c in clicks if c.label]
    return 1 if np.sign(greys).sum() > 0 else -1


def _colour(pictures: Sequence[CachedImage], click: Click, factor: int) -> np.ndarray:
    """The raw (C, 1, 1) working pixel under a click."""
    picture, (y, x) = pictures[click.image], click.point // factor
    return picture.recall(
        ("colour", factor, y, x), lambda: picture.shrunk(factor)[:, y : y + 1, x : x + 1].copy()
    )


def learn_inputs(
    pictures: Sequence[CachedImage], clicks: Sequence[Click], factor: int, polarity: Literal[-1, 1]
) -> Inputs:
    """Where debris covers the field, a white balance takes out the debris's colour, by another
    amount in each image. That is a poor trade for objects with a vivid colour of their own."""
    found = [picture.statistics(polarity, factor) for picture in pictures]
    exposure = Normalizer.typical_of(found, polarity)
    balanced = Inputs(factor=factor, exposure=exposure, white_balance=True)
    if polarity > 0:
        return balanced
    levellings = [exposure.levelling_for(statistics) for statistics in found]

    def clear(index: int) -> float:
        picture, levelling = pictures[index], levellings[index]
        image = picture.overview if picture.is_slide else picture.shrunk(factor)
        return float(np.mean(np.abs(levelling.apply(image[:])).max(axis=0) < _CLEAR))

    shares = [p.recall(("clear", balanced), lambda k=k: clear(k)) for k, p in enumerate(pictures)]  # type: ignore[misc]
    if np.mean(shares) > _LEAST_CLEAR:
        return balanced
    colours: tuple[list, list] = [], []
    for click in clicks:
        place = click.point // factor, pictures[click.image].shape_at(factor).tolist()
        colour = levellings[click.image].apply(_colour(pictures, click, factor), *place)
        colours[click.label > 0].append(colour.ravel())
    step = np.median(colours[1], axis=0) - np.median(colours[0], axis=0)
    vivid = np.linalg.norm(step - step.mean()) > _VIVID
    return Inputs(factor=factor, exposure=exposure, white_balance=not vivid)
