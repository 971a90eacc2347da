"""What the plugin notes on layers. napari imports this while it looks for readers and writers."""

from typing import Any

FILE = "flim-mbnet file"
"""The key of an image layer's metadata that holds its name and its `ImageFile`."""
GRID = "flim-mbnet grid"
"""The key of a result layer's metadata: its axes, pixel size and z step, or None for a part."""
SAMPLE = "flim-mbnet sample"
"""The key that marks the layers of File > Open Sample."""


def is_sample(layer: Any) -> bool:
    return SAMPLE in layer.metadata
