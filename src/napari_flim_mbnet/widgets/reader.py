"""File > Open, for the formats whose metadata napari does not read itself."""

from collections.abc import Callable
from typing import Any

from napari_flim_mbnet.widgets.layers.metadata import FILE


def get_reader(path: str | list[str]) -> Callable[[str], list[Any]] | None:
    return _read if isinstance(path, str) else None


def _read(path: str) -> list[Any]:
    from napari_flim_mbnet.io.folders import find_images
    from napari_flim_mbnet.widgets.layers.display import layer_data

    return [
        layer
        for name, file in find_images(path).items()
        for layer in layer_data(file.read(), name, metadata={FILE: (name, file)})
    ]
