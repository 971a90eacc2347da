"""File > Open, for the formats whose metadata napari does not read itself."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

FILE = "flim-mbnet file"
"""The key of a layer's metadata that holds its `ImageFile`."""


def get_reader(path: str | list[str]) -> Callable[[str], list[Any]] | None:
    plain_folder = isinstance(path, str) and Path(path).is_dir() and Path(path).suffix != ".zarr"
    return _read if isinstance(path, str) and not plain_folder else None


def _read(path: str) -> list[Any]:
    from napari_flim_mbnet.io.folders import find_images
    from napari_flim_mbnet.widgets.layers.display import layer_data

    return [
        layer
        for name, file in find_images(path).items()
        for layer in layer_data(file.read(), name, metadata={FILE: (name, file)})
    ]
