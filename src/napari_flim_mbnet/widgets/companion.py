"""Remember, for each image, the layer that holds its markers or its mask."""

from collections.abc import Callable
from typing import Any

from napari import layers

from napari_flim_mbnet.widgets.panel import Panel

Guess = Callable[[layers.Image, list[layers.Layer]], layers.Layer | None]


class Companion:
    """A chooser that shows the chosen image's companion layer, and pairs the two when changed."""

    def __init__(self, panel: Panel, wanted: Callable[[layers.Layer], bool], guess: Guess) -> None:
        self._images, self._guess = panel.image, guess
        self._pairs: dict[Any, Any] = {}  # by the `unique_id` of layers
        self.chooser = panel.layer_chooser(wanted, nullable=True)
        self.chooser.changed.connect(self.pair)
        panel.refreshed.connect(self.refresh)
        self.refresh()

    def of(self, image: layers.Image) -> layers.Layer | None:
        """The layer chosen for an image; else a guess; else the only one beside the only image."""
        found = {layer.unique_id: layer for layer in self.chooser.choices if layer is not None}
        if self._pairs.get(image.unique_id, False) in (None, *found):
            return found.get(self._pairs[image.unique_id])
        free = [layer for key, layer in found.items() if key not in self._pairs.values()]
        guessed = self._guess(image, free)
        if guessed is None and len(found) == len(self._images.choices) == len(free) == 1:
            self._pairs[image.unique_id] = free[0].unique_id
            return free[0]
        return guessed

    def pair(self, layer: layers.Layer | None) -> None:
        if self._images.value is not None:
            self._pairs[self._images.value.unique_id] = None if layer is None else layer.unique_id
            self.refresh()

    def refresh(self) -> None:
        present = {image.unique_id for image in self._images.choices}
        self._pairs = {image: layer for image, layer in self._pairs.items() if image in present}
        with self.chooser.changed.blocked():
            self.chooser.value = None if self._images.value is None else self.of(self._images.value)

    def all_pairs(self) -> list[tuple[layers.Image, layers.Layer]]:
        """Ordered by name, as the command orders the images of a folder."""
        images = sorted(self._images.choices, key=lambda image: image.name)
        return [(image, layer) for image in images if (layer := self.of(image)) is not None]


def named(free: list[layers.Layer], name: str) -> layers.Layer | None:
    """The last of the layers of that name, with or without napari's number for a second one."""
    matches = [layer for layer in free if name in (layer.name, layer.name.rpartition(" [")[0])]
    return matches[-1] if matches else None
