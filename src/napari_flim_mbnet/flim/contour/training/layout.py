"""Carry the markers and the grown objects from their images onto sheets."""

from collections.abc import Sequence

import numpy as np

from napari_flim_mbnet.flim.contour.inputs import Inputs
from napari_flim_mbnet.flim.contour.training.cached_image import CachedImage
from napari_flim_mbnet.flim.contour.training.click_to_mask import Grown
from napari_flim_mbnet.flim.contour.training.clicks import Click, some_of_each
from napari_flim_mbnet.flim.contour.training.mosaic import PatchMosaic
from napari_flim_mbnet.flim.patches import Marker

_MOST_WINDOWS = 48  # for the clicks of a label, over all images
_CONTEXT = 10  # working pixels of a window past an object's surroundings
_MOST_PIXELS = 20_000  # of a stroke


class Layout:
    """The sheets of windows around the clicks, and the `markers`, `clicks` and `grown` on them.

    It is given those in working pixels, and `radius` is that of the largest kind of object. Of very
    many clicks in large images, only some get a window.
    """

    def __init__(
        self,
        pictures: Sequence[CachedImage],
        inputs: Inputs,
        markers: Sequence[Marker],
        clicks: Sequence[Click],
        grown: Sequence[Grown],
        radius: float,
    ) -> None:
        # A window is centred on its object, so that all clicks on that object meet in it.
        self._middles = {
            (g.click.image, *g.click.point): g.click.point
            + np.rint(g.polygon.mean(axis=0) - g.click.point).clip(-radius, radius).astype(int)
            for g in grown
        }
        reaches = [np.abs(g.polygon - self._middle(g.click)).max() + 0.7 * g.radius for g in grown]
        side = 2 * int(np.clip(np.quantile(reaches, 0.8), 2 * radius, 4 * radius) + _CONTEXT)
        chosen = sorted(some_of_each(clicks, _MOST_WINDOWS), key=lambda click: -click.label)
        self.sheets = []
        for index, picture in enumerate(pictures):
            in_image = [click for click in chosen if click.image == index]
            in_image = in_image or [next(click for click in clicks if click.image == index)]
            middles = np.empty((0, 2), int)
            for click in in_image:
                middle, whole = self._middle(click), picture.shape_at(inputs.factor)
                slack = radius * (0.7 if click.label else 1.7)
                if not (np.abs(middles - middle).max(axis=1) <= slack).any():
                    middles = np.vstack([middles, middle.clip(0, whole - 1)])
            self.sheets.append(PatchMosaic.of(picture, inputs, middles, side))
        self.clicks = [moved for click in clicks for moved, _, _ in self._move(click)]
        self.grown = [
            g._replace(
                click=click, polygon=(g.polygon + shift).clip(frame[:2] - 0.5, frame[2:] - 0.5)
            )
            for g in grown
            for click, shift, frame in self._move(g.click)
        ]
        self.markers = []
        for marker in markers:
            sheet, pixels = self.sheets[marker.image], marker.thinned(_MOST_PIXELS).pixels
            moved, held = sheet.place(pixels, sheet.nearest(pixels))
            if held.any():
                self.markers.append(marker._replace(pixels=moved[held]))

    def _middle(self, click: Click) -> np.ndarray:
        return self._middles.get((click.image, *click.point), click.point)

    def _move(self, click: Click) -> list[tuple[Click, np.ndarray, np.ndarray]]:
        """The click on its sheet, and its window's shift and frame, if it has a window."""
        sheet = self.sheets[click.image]
        (window,) = windows = sheet.nearest(self._middle(click)[None])
        (point,), (held,) = sheet.place(click.point[None], windows)
        return [(click._replace(point=point), sheet.shifts[window], sheet.frames[window])] * int(
            held
        )
